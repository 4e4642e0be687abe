"""Stops slurmctld, and has it start again in another release. It can be cut short anywhere: the
state files tell how far it came."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from ....config.catalog.slurm_releases import SlurmRelease
from ....contracts import items
from ... import paths
from ...commands import CommandError, NoAnswerError, run
from ...host.database_upgrade import REPLACED
from ...host.instance import Host
from ...host.slurm_links import SLURMCTLD, release_in_use, use_slurm
from ...slurm.client import Slurm
from ...units import state_of
from ..apply.activate import start_services
from ..apply.partitions import paused
from ..peers import stand_backups_aside
from . import restored_jobs, state_files


def present_release() -> SlurmRelease | None:
    """None for a cluster that has never run. A slurmctld in charge may have saved nothing yet."""
    return release_in_use(SLURMCTLD) if paths.ACTIVE.exists() else state_files.written_by()


def use_own_release(release: SlurmRelease) -> None:
    """For a controller that is new, stands by, or was cut short."""
    if release_in_use(SLURMCTLD) != release and state_of("slurmctld") != "inactive":
        _stop()
        if (state_files.written_by() or release) > release:
            raise NoAnswerError("slurmctld has converted its state meanwhile")
    use_slurm(release)


def switched(
    host: Host, former: SlurmRelease, wanted: SlurmRelease
) -> AbstractContextManager[None]:
    """Around the start of slurmctld."""
    if wanted == former:
        return nullcontext()
    return _upgraded(host, former, wanted) if wanted > former else _restored(former, wanted)


@contextmanager
def _upgraded(host: Host, former: SlurmRelease, wanted: SlurmRelease) -> Iterator[None]:
    """If the start fails with the state unconverted, the former release runs again."""
    state_files.start_copy(backup := state_files.backup_folder(wanted))
    with ExitStack() as pause:
        if paths.ACTIVE.exists():
            pause.enter_context(paused(Slurm()))
        try:
            _stop_all()
            if state_files.written_by() == former:
                state_files.finish_copy(backup)
                restored_jobs.keep_partition_states(backup)
                _note_backup(host, former, wanted)
            use_slurm(wanted)
            yield
        except (CommandError, OSError) as error:
            if isinstance(error, NoAnswerError):
                raise
            raise CommandError(f"{error}\n{_go_back(former, wanted)}") from None


def _note_backup(host: Host, former: SlurmRelease, wanted: SlurmRelease) -> None:
    backup: items.SlurmBackup = {
        "version": former.version,
        "upgraded_to": wanted.version,
        "time": time.time(),
    }
    host.table.put(*items.SLURM_BACKUP, backup)


def follow_state() -> None:
    """After a failed start. Another try in the new release could still convert the state."""
    if state_files.written_by() not in (None, release_in_use(SLURMCTLD)):
        _stop()  # It may convert it even now.
        use_slurm(state_files.written_by() or release_in_use(SLURMCTLD))


def _go_back(former: SlurmRelease, wanted: SlurmRelease) -> str:
    follow_state()
    with suppress(CommandError):
        start_services()
    if release_in_use(SLURMCTLD) == former:
        return f"Slurm's state is not converted, and the controllers stay at {former.version}."
    name = state_files.backup_folder(wanted).name
    return f"Slurm's state is converted. To go back, run `slurmtide restore FILE slurm {name}`."


@contextmanager
def _restored(former: SlurmRelease, wanted: SlurmRelease) -> Iterator[None]:
    """slurmctld then starts with its partitions down as they were at the backup."""
    backup, replaced = state_files.backup_folder(former), state_files.BACKUPS / REPLACED
    if restored_jobs.has_note(backup):  # An earlier try has begun to put it back.
        _stop_all()
    else:
        state_files.start_copy(replaced)
        live = restored_jobs.live_jobs()
        _stop_all()
        state_files.finish_copy(replaced)
        restored_jobs.write_note(backup, live)
    use_slurm(wanted)  # First, as this release cannot harm the other's files.
    state_files.put_back(backup)
    yield


def _stop_all() -> None:
    """A backup then waits half a minute for the primary, before it takes over."""
    _stop()
    stand_backups_aside()


def _stop() -> None:
    run(["systemctl", "stop", "slurmctld"], timeout=600)
