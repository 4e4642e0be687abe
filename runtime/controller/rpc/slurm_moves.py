"""Changes Slurm's release with no change of the stack: for a restore, and an upgrade after one.

It stands in for the stack's two resources. It marks the settings in force as desired again, with
that release, waits for every host, and rolls back if one rejects them.
"""

from ....config.catalog.slurm_releases import RELEASES
from ....contracts import items
from ....contracts.commands import MoveSlurmCommand
from ....errors import BadInputError, SlurmtideError
from ...host.instance import Host


def move_slurm(command: MoveSlurmCommand) -> str:
    """Nothing, while a host is still at work."""
    host, revision = Host.this(), command.request
    move: items.SlurmMove | None = host.table.get(*items.SLURM_MOVE)
    if not move or move["request"] != revision:
        raise BadInputError("Run `slurmtide restore FILE slurm BACKUP` on one workstation.")
    if (version := move["version"]) not in RELEASES:
        raise BadInputError(f"The cluster's slurmtide knows no Slurm {version}.")
    key = host.table.get(*items.APPLIED)["key"]
    if host.table.get(*items.DESIRED)["revision"] != revision:
        desired: items.Desired = {"key": key, "revision": revision, "slurm": version}
        host.table.put(*items.DESIRED, desired)
    names = host.fetch_settings(key).config.static_host_names()
    results = {name: host.table.get(*items.result_key(name)) or {} for name in names}
    results = {name: each for name, each in results.items() if each.get("revision") == revision}
    for name, result in results.items():
        if result["status"] != "applied":
            back: items.Desired = {"key": key, "revision": f"{revision}-back", "is_rollback": True}
            host.table.put(*items.DESIRED, back)
            raise SlurmtideError(f"{name} could not move to Slurm {version}: {result['reason']}")
    return f"The cluster runs Slurm {version}.\n" if len(results) == len(names) else ""
