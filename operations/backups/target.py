"""What can be backed up: a file system, or the accounting database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from ...config.model import Config
from ...contracts.names import parameter_name
from ...errors import SlurmtideError
from ...waiting import wait_until
from ..aws.account import aws_errors
from ..cluster.deployment import Deployment
from ..progress import Confirm

ACCOUNTING, SLURM = "accounting", "slurm"
AVAILABLE = "available"

_Result = TypeVar("_Result")


@dataclass(frozen=True, slots=True)
class Backup:
    name: str
    id: str
    time: datetime
    kind: str  # manual, automatic, upgrade, or replaced: what a restore has kept.
    state: str = AVAILABLE
    expires: datetime | None = None


class Restorable(ABC):
    def __init__(self, deployment: Deployment, config: Config, name: str) -> None:
        self.deployment, self.config, self.name = deployment, config, name
        self.account = deployment.account

    @abstractmethod
    def backups(self) -> list[Backup]:
        """Also those that have outlived it."""

    @abstractmethod
    def restore(self, backup: Backup, paths: Sequence[str], confirm: Confirm) -> str:
        """Returns what the admin is told. `paths` are relative to the file system's top."""

    def published(self, *path: str) -> str | None:
        """A value of the data stack, if that is there and has it."""
        name = parameter_name(self.config.name, *path)
        with aws_errors(f"read the parameter {name}"):
            return self.account.parameters(name).get(name)

    def required(self, *path: str) -> str:
        if not (value := self.published(*path)):
            raise SlurmtideError(
                f"{self.name} is not deployed, or by an earlier release. Run `slurmtide deploy`."
            )
        return value


class Target(Restorable):
    """One of which `backup` can take another."""

    @abstractmethod
    def start_backup(self) -> str:
        """Returns what `finished_backup` takes. One that is under way is not started again."""

    @abstractmethod
    def finished_backup(self, started: str) -> str | None:
        """The backup's id, once it is whole."""


def poll(check: Callable[[], _Result | None]) -> _Result:
    """With no time limit, as AWS takes hours for a large file system, and says when it fails."""
    result = wait_until(check, 20, 0.5) or wait_until(check, pause=10)
    assert result
    return result
