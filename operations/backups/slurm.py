"""The backup that an upgrade of Slurm takes of its state and its database."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ...contracts import items
from ...contracts.names import slurm_backup_name
from ...errors import BadInputError, SlurmtideError
from ..cluster.slurm_moves import move_slurm
from ..progress import Confirm
from .target import Backup, Restorable


class SlurmUpgrade(Restorable):
    def _item(self) -> items.SlurmBackup | None:
        return self.deployment.table.get(*items.SLURM_BACKUP) if self.published("table") else None

    def backups(self) -> list[Backup]:
        if not (item := self._item()):
            return []
        time = datetime.fromtimestamp(item["time"], UTC)
        return [Backup(self.name, slurm_backup_name(item["upgraded_to"]), time, "upgrade")]

    def restore(self, backup: Backup, paths: Sequence[str], confirm: Confirm) -> str:
        if paths or not (item := self._item()):
            raise BadInputError("--path is for a file system. Leave it out.")
        if (stack := self.deployment.cluster_stack) and stack.status.endswith("IN_PROGRESS"):
            raise SlurmtideError(f"{stack.name} is {stack.status}. Try again when that has ended.")
        confirm(
            f"This takes {self.config.name} back to Slurm {item['version']}, with its jobs and "
            f"records as they were at {backup.time:%Y-%m-%d %H:%M} UTC. Jobs that were submitted "
            "since are gone, and those that have ended since are held. Nodes of the later release "
            "end.\nGo on?"
        )
        said = move_slurm(self.deployment, item["version"])
        return f"{said} Put that in slurm.version, or the next deploy upgrades again."
