"""What the controller or accounting holds on a job, and the status that follows from it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from .ids import JobId
from .status import JobStatus, State, state_of
from .submission import Submission

_OUR_NOTE = "slurmtide: "
# An array has the first of these that any of its tasks has.
_PRECEDENCE = (
    *(State.RUNNING, State.PENDING, State.HELD),
    *(State.FAILED, State.TIMEOUT, State.CANCELLED, State.UNKNOWN, State.COMPLETED),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """Describes a plain job, one task of an array, or all its tasks that have not started."""

    number: int
    raw_number: int  # A task gets its own when it starts.
    indices: Sequence[int] = ()
    shared: bool = False
    cut_short: bool = False  # There are more indices, above these.
    slurm_state: str
    held: bool = False
    exit_code: int | None = None
    signal: int | None = None
    reason: str = ""
    comment: str = ""
    admin_comment: str = ""
    restarts: int = 0
    name: str = ""
    user: str = ""
    nodes: str = ""
    directory: str = ""
    stdout: str | None = None  # A pattern. Empty is Slurm's default, and None is not known.
    stderr: str | None = None


class Transport(Protocol):
    """A way to talk to Slurm. Each call may return more jobs than it was asked for."""

    def submit(self, submission: Submission) -> JobId: ...

    def queued(self, numbers: Sequence[int] | None, cluster: str | None) -> list[Record]:
        """With no numbers, at least the caller's own jobs."""
        ...

    def accounted(self, numbers: Sequence[int], cluster: str | None) -> list[Record] | None:
        """Oldest first. None if the cluster has no accounting."""
        ...

    def cancel(self, jobs: Sequence[str], cluster: str | None) -> None: ...


def status_of(record: Record, job: JobId) -> JobStatus:
    stdout = _path(record, job, record.stdout)
    status = JobStatus(
        id=str(job),
        state=state_of(record.slurm_state, held=record.held),
        slurm_state=record.slurm_state,
        reason="" if record.reason == "None" else record.reason,
        restarts=record.restarts,
        stdout=stdout,
        stderr=_path(record, job, record.stderr) if record.stderr else stdout,
    )
    if status.is_live:
        note = record.admin_comment.partition(_OUR_NOTE)[2].removesuffix(" [no-requeue]")
        return replace(status, explanation=note)
    # Slurm says 0 also for a job that was cancelled before it began, or lost with its node.
    exited = not record.signal and (record.exit_code or status.state is State.COMPLETED)
    exit_code = record.exit_code if exited else None
    return replace(status, exit_code=exit_code, signal=record.signal or None)


def unknown(job: JobId, reason: str) -> JobStatus:
    return JobStatus(id=str(job), state=State.UNKNOWN, reason=reason)


def folded(job: JobId, tasks: Mapping[int, JobStatus], *, has_all: bool) -> JobStatus:
    tasks = dict(sorted(tasks.items()))
    leading = min(tasks.values(), key=lambda task: _PRECEDENCE.index(task.state))
    if leading.state is State.COMPLETED and not has_all:
        leading = unknown(job, "Slurm may have forgotten other tasks of this array.")
    restarts = sum(task.restarts for task in tasks.values())
    return replace(leading, id=str(job), stdout=None, stderr=None, restarts=restarts, tasks=tasks)


def _path(record: Record, job: JobId, pattern: str | None) -> str | None:
    """None if the name depends on something that is not settled yet."""
    if pattern is None:
        return None
    pattern = pattern or ("slurm-%A_%a.out" if record.indices else "slurm-%j.out")
    path = _expanded(pattern, record, job.task)
    return path if not path or path.startswith("/") else f"{record.directory.rstrip('/')}/{path}"


def _expanded(pattern: str, record: Record, task: int | None) -> str | None:
    if "\\" in pattern:  # This turns Slurm's patterns off.
        return re.sub(r"\\(\\?)", r"\1", pattern)
    task = record.indices[0] if task is None and record.indices else task
    host = re.match(r"([\w.-]+)(?:\[(\d+))?", record.nodes if " " not in record.nodes else "")
    values = {
        "%": "%",
        "A": record.number,
        "a": task,
        "b": None if task is None else task % 10,
        "j": None if record.shared else record.raw_number,
        "N": host and host[1] + (host[2] or ""),
        "n": 0,
        "r": record.restarts,
        "s": "batch",
        "t": 0,
        "u": record.user or None,
        "x": record.name,
    }
    parts = re.split(r"%(\d*)(.)", pattern)
    path = parts[0]
    for width, letter, rest in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if (value := values.get(letter)) is None:
            return None
        digits = min(int(width or 0), 10) if isinstance(value, int) else 0
        path += str(value).zfill(digits) + rest
    return path
