"""Mounts EFS file systems by address, so that DNS cannot hold up a boot."""

import time
from collections.abc import Mapping
from pathlib import Path

from .. import files
from ..commands import CommandError, run

_FSTAB = Path("/etc/fstab")
_OPTIONS = "nfsvers=4.1,rsize=1048576,wsize=1048576,hard,timeo=600,retrans=2,noresvport,_netdev"
# A new mount target or security group rule can take a minute or two to work.
_PATIENCE = 180


def mount_all(addresses: Mapping[Path, str]) -> None:
    in_order = sorted(addresses.items())  # parents first
    lines = [f"{address}:/ {path} nfs4 {_OPTIONS},noauto 0 0" for path, address in in_order]
    wanted = {tuple(line.split()[:2]) for line in lines}
    for source, path, *_ in map(str.split, reversed(files.own_lines(_FSTAB))):
        if (source, path) not in wanted and _is_mounted(Path(path)):
            # Its server may be gone already, so nothing here may ask it anything.
            run(["umount", "--lazy", "--no-canonicalize", path])
    files.set_own_lines(_FSTAB, lines)
    deadline = time.monotonic() + _PATIENCE
    for path, _ in in_order:
        path.mkdir(parents=True, exist_ok=True)
        while not _is_mounted(path):
            try:
                run(["mount", path], timeout=30)
            except CommandError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(3)


def _is_mounted(path: Path) -> bool:
    # Not Path.is_mount: it asks the server, and hangs when that is away.
    table = Path("/proc/self/mounts").read_text().splitlines()
    mounted = {line.split()[1] for line in table}
    return str(path) in mounted or str(path.resolve()) in mounted
