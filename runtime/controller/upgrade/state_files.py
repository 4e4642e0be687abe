"""slurmctld's state files: which release has written them, and their backup."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from ....config.catalog.slurm_releases import RELEASES, SlurmRelease
from ....contracts.names import slurm_backup_name
from ... import paths
from ...commands import CommandError, run

STATE = paths.SLURM_STATE / "state"
BACKUPS = paths.SLURM_STATE / "state-backups"

_HEADER = b"\0\0\0\x11PROTOCOL_VERSION\0"
_JOBS = "job_state"
# Ours, which a restore must not turn back: no job id may come twice, and no cost be forgotten.
_KEPT = (paths.NEXT_JOB_ID.name, paths.ENDED_JOBS.name)
_TIME_TO_WRITE_A_JOB = 60
_TIME_TO_COPY = 3600


def written_by() -> SlurmRelease | None:
    """slurmctld converts each file as it next saves it, and one is enough to bar the way back."""
    numbers = [0]
    for file in STATE.glob("*_state"):
        with suppress(FileNotFoundError), file.open("rb") as content:
            if content.read(len(_HEADER)) == _HEADER:
                numbers += content.read(1)
    if not (number := max(numbers)):
        return None
    if release := next((row for row in RELEASES.values() if row.protocol == number), None):
        return release
    raise CommandError(
        f"{STATE} is of a release of Slurm that this slurmtide does not know. Deploy a newer one."
    )


def backup_folder(upgraded_to: SlurmRelease) -> Path:
    return BACKUPS / slurm_backup_name(upgraded_to.version)


def start_copy(target: Path) -> None:
    """While slurmctld runs. A job's script and environment never change, and are most of it."""
    shutil.rmtree(draft := _draft_of(target), ignore_errors=True)
    BACKUPS.mkdir(mode=0o700, exist_ok=True)
    for folder in STATE.glob("hash.*"):
        with suppress(CommandError, FileNotFoundError):  # A job has ended meanwhile.
            settled = time.time() - _TIME_TO_WRITE_A_JOB
            jobs = [job for job in folder.iterdir() if job.stat().st_mtime < settled]
            _copy(jobs, draft / folder.name)


def finish_copy(target: Path) -> None:
    """When slurmctld has stopped."""
    _copy_jobs(STATE, draft := _draft_of(target))
    _copy([file for file in STATE.iterdir() if not file.name.startswith("hash.")], draft)
    run(["sync", "--file-system", draft], timeout=_TIME_TO_COPY)
    shutil.rmtree(target, ignore_errors=True)
    draft.rename(target)


def put_back(backup: Path) -> None:
    """The jobs' file goes last. So until all is done, the state counts as the later release's."""
    _copy_jobs(backup, STATE)
    for file in STATE.iterdir():
        if file.is_file() and file.name not in (*_KEPT, _JOBS):
            file.unlink()
    own = [file for file in backup.iterdir() if not file.name.startswith("hash.")]
    _copy([file for file in own if file.name not in (*_KEPT, _JOBS)], STATE)
    _copy([backup / _JOBS], draft := STATE / "putting-back")
    run(["sync", "--file-system", STATE], timeout=_TIME_TO_COPY)
    (draft / _JOBS).replace(STATE / _JOBS)
    draft.rmdir()


def _draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name}")


def _copy_jobs(source: Path, target: Path) -> None:
    for folder in source.glob("hash.*"):
        there = target / folder.name
        have = {*os.listdir(there)} if there.exists() else set()
        _copy([job for job in folder.iterdir() if job.name not in have], there)


def _copy(sources: list[Path], folder: Path) -> None:
    run(["install", "--directory", "--owner=slurm", "--group=slurm", "--mode=700", folder])
    command = ["xargs", "--null", "--no-run-if-empty", "--max-procs=16", "--max-args=200"]
    command += ["cp", "--archive", "--no-preserve=links", f"--target-directory={folder}"]
    run(command, stdin="\0".join(map(str, sources)), timeout=_TIME_TO_COPY)
