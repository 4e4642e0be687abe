"""The jobs on this node, as its own processes show them. Nothing here asks a controller."""

import os
import re
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .. import paths
from ..commands import run

_TITLE = re.compile(rb"slurmstepd: \[(\d+)\.(\w+)")
_LONGEST_PROLOG = 3600


@dataclass(frozen=True, slots=True)
class Step:
    pid: int
    job: str
    name: str  # A number, `batch`, `interactive`, or `extern`, which lasts as long as the job.
    has_processes: bool


def steps() -> list[Step]:
    daemons, parents = [], set()
    for pid, name, state, parent in _processes():
        if name == "slurmstepd":
            daemons.append(pid)
        if state != "Z":
            parents.add(parent)
    titles = ((pid, _title(pid)) for pid in daemons)
    return [Step(int(pid), t[1].decode(), t[2].decode(), pid in parents) for pid, t in titles if t]


def _processes() -> Iterator[tuple[str, str, str, str]]:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):  # It has just ended.
            head, _, tail = stat.read_text(errors="replace").rpartition(") ")
            pid, _, name = head.partition(" (")
            state, parent = tail.split()[:2]
            yield pid, name, state, parent


def _title(pid: str) -> re.Match[bytes] | None:
    """A user can give a process any name, so only root's count."""
    with suppress(OSError):
        if b"\nUid:\t0\t" in Path("/proc", pid, "status").read_bytes():
            return _TITLE.match(Path("/proc", pid, "cmdline").read_bytes())
    return None


def runs_a_job() -> bool:
    """slurmstepd outlives its job while it cannot report, and the extern step's only sleeps."""
    return any(step.has_processes and step.name != "extern" for step in steps())


def power_off() -> None:
    """The launch template turns this into a termination. Even with --force, systemd would wait
    90 s for a slurmstepd that is still trying to report."""
    for step in steps():
        with suppress(ProcessLookupError):
            os.kill(step.pid, signal.SIGKILL)
    run(["systemctl", "poweroff", "--force"])


def users_with_jobs() -> set[int]:
    uids = set()
    for job in {step.job for step in steps()}:
        with suppress(OSError, ValueError):
            uids.add(int((paths.JOB_USERS / job).read_text()))
    return uids


def forget_ended_jobs() -> None:
    here = {step.job for step in steps()}
    for note in paths.JOB_USERS.glob("*"):
        if note.name not in here and note.stat().st_mtime < time.time() - _LONGEST_PROLOG:
            note.unlink()
