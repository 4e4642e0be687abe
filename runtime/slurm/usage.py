"""Who has held which nodes, and when: from squeue, and from Slurm's log of ended jobs."""

import pwd
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from sys import intern
from typing import NamedTuple
from urllib.parse import unquote

from .job_details import tres_amounts
from .parsing import FIELD_END, JOB_END, epoch, job_state

USAGE_FIELDS = (
    "JobID",
    "JobArrayID",
    "State",
    "NodeList",
    "Partition",
    "RestartCnt",
    "SubmitTime",
    "StartTime",
    "EndTime",
    "tres-alloc",
    "UserName",
    "Account",
)

_LONGEST_ACCOUNT = 64
_LOGGED_FIELDS = 9


class Size(NamedTuple):
    cpus: float
    memory_mib: float
    gpus: float


class Usage(NamedTuple):
    """A job at one moment. `end` is only its time limit until it has ended."""

    id: str
    handle: str
    state: str
    nodes: str
    queue: str
    restarts: int
    submitted: float
    start: float
    end: float
    size: Size
    user: str
    account: str


@lru_cache(maxsize=4096)
def _size(tres: str) -> Size:
    found = tres_amounts(tres)
    return Size(found.get("cpu", 0), found.get("mem", 0), found.get("gres/gpu", 0))


def parse_usage(text: str) -> Iterator[Usage]:
    """From squeue, with USAGE_FIELDS. Without accounting, an account is any text."""
    for record in text.split(f"{JOB_END}\n")[:-1]:
        fields = record.split(FIELD_END, len(USAGE_FIELDS) - 1)
        if len(fields) == len(USAGE_FIELDS):
            id_, handle, state, nodes, queue, *numbers, tres, user, account = fields
            restarts, submitted, start, end = map(epoch, numbers)
            yield Usage(
                id_,
                id_ if handle == id_ else handle,
                job_state(state),
                intern(nodes),
                intern(queue),
                int(restarts),
                submitted,
                start,
                end,
                _size(tres),
                intern(user),
                "" if account == "(null)" else account[:_LONGEST_ACCOUNT],
            )


def parse_logged(line: str) -> Usage | None:
    """A line of `resources/controller/jobcomp.lua.j2`. None for a job that never began."""
    fields = line.removesuffix("\n").split(" ", _LOGGED_FIELDS)
    if len(fields) != _LOGGED_FIELDS:
        return None
    id_, handle, nodes, queue, start, end, tres, user, account = map(unquote, fields)
    if not (id_.isdecimal() and nodes and 0 < epoch(start) <= epoch(end)):
        return None
    times, account = (epoch(start), epoch(end)), account[:_LONGEST_ACCOUNT]
    nodes, queue = intern(nodes), intern(queue)
    return Usage(
        id_, handle, "", nodes, queue, 0, 0, *times, _size(tres), intern(_name_of(user)), account
    )


def _name_of(user: str) -> str:
    """Slurm has the uid at hand, and seldom the name."""
    with suppress(KeyError, OverflowError, ValueError):
        return pwd.getpwuid(int(user)).pw_name
    return user
