"""Keeps a restore of Slurm's state from running again the jobs that have ended since its backup.

The backup has its partitions down. These notes come back with it, and go when their work is done.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from ... import files
from ...commands import CommandError
from ...slurm.client import Slurm
from ..apply.partitions import PAUSED_STATES, end_forgotten_pause
from .state_files import STATE

_PARTITIONS, _LIVE_JOBS = "slurmtide-paused-partitions.json", "slurmtide-live-jobs"


def keep_partition_states(backup: Path) -> None:
    if PAUSED_STATES.exists():
        shutil.copy(PAUSED_STATES, backup / _PARTITIONS)


def live_jobs() -> list[str]:
    with suppress(CommandError):
        return sorted(_ids())
    return []


def has_note(backup: Path) -> bool:
    return (backup / _LIVE_JOBS).exists()


def write_note(backup: Path, live: list[str]) -> None:
    files.write(backup / _LIVE_JOBS, json.dumps(live))


def hold_ended_jobs() -> None:
    """All, if slurmctld could not be asked. A hold on a running job counts when it is requeued."""
    if not (note := STATE / _LIVE_JOBS).exists():
        return
    Slurm().hold(_ids().difference(json.loads(note.read_text())))
    with suppress(FileNotFoundError):
        (STATE / _PARTITIONS).replace(PAUSED_STATES)
    end_forgotten_pause(Slurm())
    note.unlink()


def _ids() -> set[str]:
    """Each task of an array by itself."""
    return {handle for (handle,) in Slurm().rows(["JobArrayID"], "--array")}
