"""Makes sure that slurmctld remembers this node's registration, and which instance has made it.

It saves that up to five seconds late. After a crash in between it would wait for the node until
boot_timeout, as it has lost the address, and slurmd sees no cause to register again.
"""

import re
import socket
import time
from contextlib import suppress

from .. import files, paths
from ..commands import CommandError, run
from .jobs import power_off, runs_a_job

_PAUSE = 10
_INSTANCE = paths.RUN / "instance"  # In scontrol's words.


def announce_instance(instance_id: str, instance_type: str) -> None:
    """Slurm 26.05 drops these from the registration of a node that is powering up. Every node
    tells them again, as the controller's release may have changed during its boot."""
    files.write(_INSTANCE, f"InstanceId={instance_id} InstanceType={instance_type}")
    with suppress(CommandError):  # `main` tries again.
        _tell(_INSTANCE.read_text())


def _tell(instance: str) -> None:
    argv = ["scontrol", "update", f"NodeName={socket.gethostname()}", *instance.split()]
    run(argv, timeout=_PAUSE, env=paths.NODES_SLURM)


def main() -> None:
    while True:
        time.sleep(_PAUSE)
        with suppress(CommandError):
            node = run(["scontrol", "show", "node", socket.gethostname()], env=paths.NODES_SLURM)
            if "POWERING_UP" not in node:
                if re.search(r" InstanceId=| State=\S*POWER\w+_DOWN", node):
                    return
                _tell(_INSTANCE.read_text())
            elif runs_a_job():  # Slurm would launch it again beside itself, and then hold it.
                print("slurmtide: Slurm has forgotten this node's job, which starts afresh")
                power_off()
            else:
                run(["systemctl", "reload", "slurmd"])


if __name__ == "__main__":
    main()
