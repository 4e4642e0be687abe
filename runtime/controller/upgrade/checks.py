"""What must hold before the controllers change their release of Slurm, or its settings."""

import re
from contextlib import suppress

from ....config.catalog.slurm_releases import RELEASES, SlurmRelease
from ....contracts import items
from ... import paths
from ...commands import CommandError
from ...slurm.runner import run_slurm
from ..apply.activate import check_syntax
from . import state_files


def check_move(before: items.Applied | None, former: SlurmRelease, wanted: SlurmRelease) -> None:
    if before and "slurm" not in before:  # A rollback would bring a release that cannot go on.
        raise CommandError("Deploy this release of slurmtide first, and then raise slurm.version.")
    if wanted < former and not (folder := state_files.backup_folder(former)).exists():
        raise CommandError(f"{folder} has been deleted, so Slurm stays at {former.version}.")


def check_for_older_nodes(slurm_conf: str, release: SlurmRelease) -> None:
    """They get the same file, and so do the commands in their jobs."""
    said = ""
    if release > min(RELEASES.values()) and paths.ACTIVE.exists():
        with suppress(CommandError):
            states = "--states=allocated,completing,idle,mixed"
            lines = run_slurm(
                ["sinfo", "--all", "-h", "--responding", states, "-OVersion: ,StateComplete:"]
            )
            said = "\n".join(line for line in lines.splitlines() if "powered_down" not in line)
    for older in RELEASES.values():
        if older < release and re.search(rf"(?m)^{re.escape(older.version)}", said):
            try:
                check_syntax(slurm_conf, older)
            except CommandError as error:
                raise CommandError(
                    f"{error}\nSome nodes still run Slurm {older.version}. Add what only "
                    f"{release.version} knows when `sinfo -o %v` shows none."
                ) from None
