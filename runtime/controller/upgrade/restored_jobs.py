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
from ...slurm.runner import run_slurm
from ..apply.partitions import PAUSED_STATES, end_forgotten_pause
from .state_files import STATE

_PARTITIONS, _LIVE_JOBS = "slurmtide-paused-partitions.json", "slurmtide-live-jobs"


def keep_partition_states(backup: Path) -> None:
    if PAUSED_STATES.exists():
        shutil.copy(PAUSED_STATES, backup / _PARTITIONS)


def live_jobs() -> list[str] | None:
    with suppress(CommandError):
        return sorted(_ids())
    return None


def has_note(backup: Path) -> bool:
    return (backup / _LIVE_JOBS).exists()


def write_note(backup: Path, live: list[str] | None) -> None:
    files.write(backup / _LIVE_JOBS, json.dumps(live))


def hold_ended_jobs() -> None:
    """If slurmctld could not be asked, all that wait are held."""
    if not (note := STATE / _LIVE_JOBS).exists():
        return
    live: list[str] | None = json.loads(note.read_text())
    Slurm().hold(_ids("--states=PENDING").difference(live or ()))
    for job in () if live is None else _ids("--states=RUNNING,CONFIGURING").difference(live):
        with suppress(CommandError):  # It cannot be requeued, and so ends with its node.
            run_slurm(["scontrol", "requeuehold", job])
    with suppress(FileNotFoundError):
        (STATE / _PARTITIONS).replace(PAUSED_STATES)
    end_forgotten_pause(Slurm())
    note.unlink()


def _ids(*options: str) -> set[str]:
    """Each task of an array by itself."""
    return {handle for (handle,) in Slurm().rows(["JobArrayID"], "--array", *options)}
