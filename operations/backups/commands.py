"""Finds what a NAME stands for, and takes, lists or restores its backups."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

from ...config.errors import quoted, suggestion
from ...config.model import Config, FileSystem
from ...errors import BadInputError, SlurmtideError
from ..aws.account import Account, aws_errors
from ..cluster.deployment import Deployment
from ..progress import Confirm, say, waiting
from .accounting import Aurora, EmbeddedDatabase
from .efs import Efs
from .fsx import Fsx
from .slurm import SlurmUpgrade
from .target import ACCOUNTING, AVAILABLE, SLURM, Backup, Restorable, Target, poll

_MOST_PATHS = 5  # AWS Backup's API reference takes no more.
_AGAIN = "Run the same command again."

_Kind = type[Target] | str
"""A class, or the reason why there are no backups."""


def _kind_of_storage(fs: FileSystem) -> _Kind:
    if not fs.is_new:
        return f"the cluster does not own it. Back it up where {fs.id or fs.source} is managed."
    if fs.s3 or fs.deployment == "scratch-2":
        return "FSx has no backups of Lustre with S3 links, nor of scratch-2."
    return Efs if fs.type == "efs" else Fsx


def _kind_of_accounting(config: Config) -> _Kind:
    if config.has_embedded_database or config.has_aurora:
        return Aurora if config.has_aurora else EmbeddedDatabase
    if config.accounting and config.accounting.has_slurmdbd:
        return "the cluster does not own its database. Back it up where that is managed."
    return "the cluster has no database."


def _kinds(config: Config, name: str | None) -> list[tuple[str, _Kind]]:
    """A storage entry may be called `accounting` too. The name then stands for both."""
    kinds = [(each, _kind_of_storage(fs)) for each, fs in sorted(config.storage.items())]
    kinds.append((ACCOUNTING, _kind_of_accounting(config)))
    if name is None:
        return kinds
    if not (named := [pair for pair in kinds if pair[0] == name]):
        names = [each for each, _ in kinds]
        hint = suggestion(name, names, f"It has: {', '.join(names)}.")
        raise BadInputError(f"The file has no storage {quoted(name)}. {hint}")
    if all(isinstance(kind, str) for _, kind in named):
        raise BadInputError(f"{name} has no backups here, as {named[0][1]}")
    return named


def _targets(config: Config, name: str | None) -> list[Target]:
    kinds, deployment = _kinds(config, name), Deployment(Account(config.region), config.name)
    return [kind(deployment, config, each) for each, kind in kinds if not isinstance(kind, str)]


def back_up(config: Config, name: str | None) -> Iterator[tuple[str, str]]:
    """Yields each name with its new backup. They run side by side, and one failure stops none."""
    for each, kind in _kinds(config, name):
        if isinstance(kind, str):
            say(f"{each} is left out, as {kind}")
    started, failures = {}, []
    for target in _targets(config, name):
        try:
            with aws_errors("start its backup"):
                started[target] = target.start_backup()
        except SlurmtideError as error:
            failures.append(f"{target.name}: {error}")
    for target, job in started.items():
        try:
            with waiting(f"Backing up {target.name}"), aws_errors("follow its backup", _AGAIN):
                made = poll(partial(target.finished_backup, job))
        except SlurmtideError as error:
            failures.append(f"{target.name}: {error}")
        else:
            yield target.name, made
    if failures:
        raise SlurmtideError("\n".join(failures))


def _restorables(config: Config, name: str | None) -> list[Restorable]:
    """A storage entry may be called `slurm` too."""
    own = SlurmUpgrade(Deployment(Account(config.region), config.name), config, SLURM)
    if name == SLURM and SLURM not in config.storage:
        return [own]
    return [*_targets(config, name), *([own] if name in (None, SLURM) else [])]


def _backups_of(target: Restorable) -> list[Backup]:
    with aws_errors(f"list the backups of {target.name}"):
        return sorted(target.backups(), key=lambda backup: backup.time, reverse=True)


def list_backups(config: Config) -> list[Backup]:
    """By name, the newest first."""
    return [backup for target in _restorables(config, None) for backup in _backups_of(target)]


def restore(config: Config, name: str, id_: str, paths: Sequence[str], confirm: Confirm) -> str:
    if name != SLURM:
        _kinds(config, name)
    inner_paths = _within_mount(config.storage.get(name), paths)
    found = {
        b.id: (target, b) for target in _restorables(config, name) for b in _backups_of(target)
    }
    if id_ not in found:
        raise BadInputError(f"{name} has no backup {quoted(id_)}. `slurmtide backups` lists them.")
    target, backup = found[id_]
    if backup.state != AVAILABLE:
        raise SlurmtideError(f"{id_} is {backup.state}. Take one that is {AVAILABLE}.")
    with aws_errors(f"restore {name}"):
        return target.restore(backup, inner_paths, confirm)


def _within_mount(fs: FileSystem | None, paths: Sequence[str]) -> list[str]:
    if not paths:
        return []
    if not fs:
        raise BadInputError("--path is for a file system. Leave it out.")
    if len(paths) > _MOST_PATHS:
        raise BadInputError(f"A restore takes {_MOST_PATHS} paths. Name a folder that holds them.")
    inner = []
    for path in map(PurePosixPath, paths):
        if ".." in path.parts or PurePosixPath(fs.mount) not in path.parents:
            example = f"{fs.mount}/FOLDER/FILE"
            raise BadInputError(
                f"--path takes a whole path, as in {example}, not {quoted(str(path))}."
            )
        inner.append(str(path.relative_to(fs.mount)))
    return inner
