"""The text of scontrol and squeue. Their JSON takes twenty times as long at 50,000 nodes."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from sys import intern
from typing import Generic, TypeVar

from .nodelists import expand
from .state import Job, Node, Reservation

JOB_FIELDS = (
    "JobID",
    "JobArrayID",
    "State",
    "NodeList",
    "Partition",
    "BatchFlag",
    "Requeue",
    "RestartCnt",
    "SubmitTime",
    "EligibleTime",
    "StartTime",
    "UserID",
    "ReqNodes",
    "ExcNodes",
    "Reason",
    "admin_comment",
)
# `run_slurm` sees to it that no field holds one.
FIELD_END, JOB_END = "\x1f", "\x1e"

# OS and Reason hold blanks, and unset fields are left out, so the line cannot be split.
# Each pattern is sought after the one before. One long pattern would take twice the time.
_NAME = re.compile(r"NodeName=(\S+) ")
_STATE = re.compile(r" State=(\S+) (?:(?:ThreadsPerCore=\S+ TmpDisk=\S+ )?Weight=(\d+))?")
_BOOT_TIME = re.compile(r"BootTime=(\S+) ")
_LAST_BUSY = re.compile(r"LastBusyTime=(\S+)")
_PARTITIONS = re.compile(r" Partitions=(\S+) +$")
_SIGNED_REASON = re.compile(r" Reason=(.*?) \[([^\s@]+)@(\d+)\]", re.DOTALL)
_BARE_REASON = re.compile(r" Reason=(.*?)()()(?= Comment=| Extra=| InstanceId=|\s*$)", re.DOTALL)
_INSTANCE = re.compile(r".* InstanceId=(i-\w+)", re.DOTALL)
_RESERVATION = re.compile(
    r"^ReservationName=(.*?) StartTime=.*? Nodes=(\S*) .*? PartitionName=(\S+) Flags=(\S*)",
    re.MULTILINE,
)

T = TypeVar("T")


class Memo(Generic[T]):
    """What the records of the last answer were read as. Few change from one answer to the next.

    It keeps their hashes, as their text would be megabytes. Python's hash has 64 bits and a key.
    """

    def __init__(self) -> None:
        self._last: dict[int, T] = {}

    def read(self, records: Iterable[str], parse: Callable[[str], T | None]) -> list[T]:
        last, new, found = self._last, {}, []
        for record in records:
            if value := last.get(key := hash(record)) or parse(record):
                new[key] = value
                found.append(value)
        self._last = new
        return found


def job_state(text: str) -> str:
    """squeue has a word of its own for a job that waits after an expedited requeue."""
    return "PENDING" if text == "EXPEDITING" else intern(text)


def epoch(text: str) -> float:
    return int(text) if text.isdecimal() else 0


@cache
def _state(text: str) -> tuple[str, frozenset[str]]:
    state, *flags = text.split("+")
    return state.rstrip("*"), frozenset(flags)


@lru_cache(maxsize=4096)
def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(","))


def parse_nodes(text: str, memo: Memo[Node] | None = None) -> dict[str, Node]:
    """From `scontrol --oneliner show nodes`. A line that cannot be read leaves its node unknown."""
    return {node.name: node for node in (memo or Memo()).read(_node_lines(text), _node)}


def _node_lines(text: str) -> Iterator[str]:
    """A reason may hold line breaks."""
    start = 0
    while (end := text.find("\nNodeName=", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _node(line: str) -> Node | None:
    if not (
        (name := _NAME.match(line))
        and (state := _STATE.search(line, name.end()))
        and (boot_time := _BOOT_TIME.search(line, state.end()))
        and (last_busy := _LAST_BUSY.search(line, boot_time.end()))
    ):
        return None
    partitions, rest = _PARTITIONS.search(line, state.end(), boot_time.start()), last_busy.end()
    reason = instance = None
    if " Reason=" in line:
        reason = _SIGNED_REASON.search(line, rest) or _BARE_REASON.search(line, rest)
    if " InstanceId=" in line:
        instance = _INSTANCE.match(line, reason.end() if reason else rest)
    return Node(
        intern(name[1]),
        *_state(state[1]),
        _names(partitions[1]) if partitions else (),
        reason[1] if reason else "",
        reason[2] if reason else "",
        intern(instance[1]) if instance else "",
        epoch(boot_time[1]),
        epoch(last_busy[1]),
        int(state[2]) if state[2] else None,
        epoch(reason[3]) if reason else 0,
    )


def parse_partition_states(text: str) -> dict[str, str]:
    return dict(re.findall(r"^PartitionName=(\S+) .* State=(\w+)", text, re.MULTILINE))


def parse_settings(text: str) -> dict[str, dict[str, str]]:
    """Of each line, by its first value. For what has no blank in any value."""
    lines = (re.findall(r"(\w+)=(\S*)", line) for line in text.splitlines())
    return {pairs[0][1]: dict(pairs) for pairs in lines if pairs}


def parse_reservations(text: str) -> tuple[Reservation, ...]:
    """One of all nodes, or of all of a partition's, follows those as they change."""
    return tuple(
        Reservation(
            name,
            "" if nodes == "(null)" or {"ALL_NODES", "PART_NODES"} & {*_names(flags)} else nodes,
            "" if partition == "(null)" else partition,
        )
        for name, nodes, partition, flags in _RESERVATION.findall(text)
    )


def parse_messages_under_way(text: str) -> int:
    """From sdiag."""
    return sum(map(int, re.findall(r"^Agent (?:queue size|count): *(\d+)", text, re.MULTILINE)))


def parse_jobs(text: str, memo: Memo[Job] | None = None) -> tuple[Job, ...]:
    """From squeue, with JOB_FIELDS. Raises ValueError for a record that is cut short."""
    *records, rest = text.split(f"{JOB_END}\n")
    if rest.strip():
        raise ValueError(f"squeue's answer ends in mid-record: {rest[-80:]!r}")
    return tuple((memo or Memo()).read(records, _job))


def _job(record: str) -> Job:
    fields = record.split(FIELD_END, len(JOB_FIELDS) - 1)
    id_, handle, state, nodes, partitions, batch, requeue, restarts, *rest = fields
    submit, eligible, start, uid, required, excluded, reason, comment = rest
    return Job(
        id_,
        id_ if handle == id_ else handle.partition("_[")[0],
        job_state(state),
        expand(nodes),
        _names(partitions),
        batch != "0",
        requeue != "0",
        int(restarts),
        epoch(submit),
        epoch(eligible),
        epoch(start),
        intern(reason),
        "" if comment == "(null)" else comment,
        intern(uid),
        f"{required},{excluded}".strip(","),
        "_[" in handle,
    )
