"""Ends a compute node that has lost all controllers, since no manager is left to do it."""

import socket
import time

from ...contracts.names import SLURMCTLD_PORT
from .. import paths
from ..settings import settings_in_force
from .jobs import power_off, runs_a_job

# Before it has the settings, a node knows neither its controllers nor the configured time.
_LONGEST_WITHOUT_SETTINGS = 3600


def main() -> None:
    last_needed = time.monotonic()
    while True:
        timeout, pause, addresses = _LONGEST_WITHOUT_SETTINGS, 5, []
        if paths.SETTINGS.exists():
            settings = settings_in_force()
            timeout = settings.config.health.controller_loss
            pause = min(60, timeout / 5)
            addresses = [host.address for host in settings.resources.controllers]
        if any(map(_answers, addresses)):
            last_needed = time.monotonic()
        elif time.monotonic() - last_needed > timeout and not runs_a_job():
            print(f"slurmtide: no controller for {timeout:g} s and no job left, so powering off")
            power_off()
            return
        time.sleep(pause)


def _answers(address: str) -> bool:
    try:
        socket.create_connection((address, SLURMCTLD_PORT), timeout=5).close()
    except OSError:
        return False
    return True


if __name__ == "__main__":
    main()
