"""Joins a cluster to a slurmdbd, also one that has run without, or with another."""

import re

from ....config.catalog.slurm_releases import SlurmRelease
from ....contracts import items
from ....waiting import retry
from ... import paths
from ...commands import CommandError, run
from ...host.instance import Host
from ...settings import Settings
from .activate import staged

# slurmctld dies if this file has another id than slurmdbd. With no file, it takes slurmdbd's.
CLUSTER_ID = paths.SLURM_STATE / "state/clustername"

_TIMEOUT = 30  # A new security group rule takes some seconds to work.


def is_new_slurmdbd(before: Settings | None, after: Settings) -> bool:
    """One that has been joined may be away: slurmctld then keeps the records until it is back."""
    old, new = before and before.resources, after.resources
    is_same = old and (old.slurmdbd, old.database) == (new.slurmdbd, new.database)
    return bool(new.slurmdbd) and not is_same


def has_applied(host: Host, other: str, key: str) -> bool:
    desired = host.table.get(*items.DESIRED) or {}
    result = host.table.get(*items.result_key(other)) or {}
    expected = (key, result.get("revision"), result.get("status"))
    return (desired.get("key"), desired.get("revision"), "applied") == expected


def order_slurmdbd(host: Host, former: SlurmRelease, wanted: SlurmRelease) -> None:
    """Tells the accounting host that this controller is ready for that release."""
    order: items.SlurmdbdOrder = {
        "revision": host.table.get(*items.DESIRED)["revision"],
        "former": former.version,
        "wanted": wanted.version,
    }
    host.table.put(*items.SLURMDBD_ORDER, order)


def reach_slurmdbd(settings: Settings, slurm_conf: str) -> None:
    """slurmctld would wait for it for ever, and serve nobody meanwhile."""
    slurmdbd, argv = settings.resources.slurmdbd, ["sacctmgr", "show", "config"]
    version = settings.config.slurm.release.version
    assert slurmdbd
    try:
        with staged(slurm_conf) as env:
            said = retry(lambda: run(argv, timeout=20, env=env), CommandError, _TIMEOUT, 0.2)
    except CommandError as error:
        raise CommandError(
            f"slurmdbd at {slurmdbd.host}:{slurmdbd.port} does not answer. Check that it runs, "
            f"lets this cluster in, has the same munge key, and is of Slurm {version} or later. "
            f"{error}"
        ) from None
    if (found := re.search(r"(?m)^SLURMDBD_VERSION += (\S+)", said)) and found[1] < version:
        raise CommandError(
            f"slurmdbd at {slurmdbd.host} is of Slurm {found[1]}, and serves no later release. "
            f"Upgrade it to {version} first."
        )


def rows_of(program: str, *arguments: str) -> list[list[str]]:
    """Runs sacct or sacctmgr."""
    argv = [program, "--noheader", "--parsable2", *arguments]
    text = run(argv, timeout=30, env=paths.OWN_SLURM)
    return [line.split("|") for line in text.splitlines() if line]
