"""What the planner can decide. An action's claims keep other actions off the same things."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

from ...config.model import PoolId
from ..slurm.state import Job
from .records import Intent, Record

# Held while nodes are being disabled, so that no job is hurried back onto them.
AVAILABILITY = "availability"


@dataclass(frozen=True, slots=True)
class Save:
    record: Record
    note: str = ""


@dataclass(frozen=True, slots=True)
class Forget:
    record: Record
    note: str = ""


@dataclass(frozen=True, slots=True)
class Launch:
    intent: Intent
    replay: bool = False

    @property
    def claims(self) -> tuple[str, ...]:
        return (self.intent.id,)

    @property
    def region(self) -> str:
        return self.intent.request.region


@dataclass(frozen=True, slots=True)
class _OnInstance:
    instance_id: str
    region: str

    @property
    def claims(self) -> tuple[str, ...]:
        return (self.instance_id,)


@dataclass(frozen=True, slots=True)
class Terminate(_OnInstance):
    is_young: bool  # EC2 may deny knowing a young instance that does exist.


@dataclass(frozen=True, slots=True)
class Stop(_OnInstance):
    pass


@dataclass(frozen=True, slots=True)
class Start(_OnInstance):
    pass


@dataclass(frozen=True, slots=True)
class KeepConsole(_OnInstance):
    node: str


@dataclass(frozen=True, slots=True)
class SetState:
    """Drain, idle, resume, power_up or power_down."""

    node: str
    state: str
    reason: str | None = None

    @property
    def claims(self) -> tuple[str, ...]:
        return (self.node,)


@dataclass(frozen=True, slots=True)
class Disable:
    """Keep Slurm from giving jobs to these powered-down nodes."""

    reasons: tuple[tuple[str, str], ...]

    @property
    def claims(self) -> tuple[str, ...]:
        return (AVAILABILITY, *(node for node, _ in self.reasons))


@dataclass(frozen=True, slots=True)
class SetWeight:
    nodes: tuple[str, ...]
    weight: int

    @property
    def claims(self) -> tuple[str, ...]:
        return (f"the weight of {self.nodes[0]}",)


@dataclass(frozen=True, slots=True)
class SetIdleTimer:
    """Takes a pool's dynamic nodes off Slurm's idle timer, or puts them back on it."""

    pool: PoolId
    nodes: str
    is_on: bool

    @property
    def claims(self) -> tuple[str, ...]:
        return (f"the idle timer of {self.pool}",)

    def __str__(self) -> str:
        return f"{self.claims[0]} is {'on' if self.is_on else 'off'}"


@dataclass(frozen=True, slots=True)
class _OnJob:
    handle: str

    @property
    def claims(self) -> tuple[str, ...]:
        return (self.handle,)


@dataclass(frozen=True, slots=True)
class UpdateJob(_OnJob):
    comment: str
    may_requeue: bool | None = None
    is_rest_of_array: bool = False


@dataclass(frozen=True, slots=True)
class FailNodes:
    """Mark the jobs, then take the nodes down and off, which requeues the jobs."""

    reasons: tuple[tuple[str, str], ...]
    power_down: tuple[str, ...]
    jobs: tuple[UpdateJob, ...]
    unnamed: tuple[str, ...]  # The jobs' nodes that have no address yet.

    @property
    def claims(self) -> tuple[str, ...]:
        return (*(node for node, _ in self.reasons), *(job.handle for job in self.jobs))


@dataclass(frozen=True, slots=True)
class Hurry:
    """Cancel the two minutes for which Slurm holds back a requeued job."""

    handles: tuple[str, ...]

    @property
    def claims(self) -> tuple[str, ...]:
        return (AVAILABILITY, *self.handles)


@dataclass(frozen=True, slots=True)
class HoldJob(_OnJob):
    pass


@dataclass(frozen=True, slots=True)
class Requeue:
    job: UpdateJob

    @property
    def claims(self) -> tuple[str, ...]:
        return self.job.claims


@dataclass(frozen=True, slots=True)
class Signal:
    claims: ClassVar[tuple[str, ...]] = ()
    job: Job
    name: str


@dataclass(frozen=True, slots=True)
class SetNames:
    addresses: tuple[tuple[str, str], ...]

    @property
    def claims(self) -> tuple[str, ...]:
        return (PeriodicTask.NAMES,)


class Listed(StrEnum):
    INSTANCES = "instances"
    CHECKS = "status checks"
    OFFERINGS = "instance types"


@dataclass(frozen=True, slots=True)
class Listing:
    """Each region has its own, so that an outage in one blocks no other."""

    what: Listed
    region: str
    types: tuple[str, ...] = ()  # Whose zones are asked for.
    ids: tuple[str, ...] = ()  # The instances to list, if not all.

    @property
    def claims(self) -> tuple[str, ...]:
        return (str(self),)

    def __str__(self) -> str:
        return f"{self.what} in {self.region}"


class PeriodicTask(StrEnum):
    """Regular work. Each is its own claim, so one of a kind runs at a time."""

    BOOT_FAILURES = "boot failures"
    HEALTH = "the nodes' health"
    EVENTS = "events"
    NAMES = "DNS records"
    LEASE = "the lease"
    RECORDS = "the table"
    COST = "the cost records"
    PRICES = "the prices"

    @property
    def claims(self) -> tuple[str, ...]:
        return (self,)


Effect = (
    Launch | Terminate | Stop | Start | KeepConsole | SetState | Disable | UpdateJob | FailNodes
    | Hurry | HoldJob | Requeue | Signal | SetNames | SetWeight | SetIdleTimer | Listing
    | PeriodicTask
)  # fmt: skip
InRegion = Launch | _OnInstance
Action = Save | Forget | Effect


def grouped(pairs: Iterable[tuple[Any, str]]) -> Iterable[tuple[Any, list[str]]]:
    """Names that share a key, so that one call serves them all."""
    groups = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return groups.items()
