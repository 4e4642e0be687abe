"""What the manager keeps in the table: that which neither Slurm nor EC2 knows."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from typing import Any, ClassVar, get_args

from ...config.catalog.slurm_releases import FIRST
from ...config.model import Market, Pool, PoolId
from ...contracts.items import BINDING
from ..aws.instances import FleetRequest, Offering
from ..aws.launch_errors import Kind
from ..slurm.reasons import Reason


@dataclass(frozen=True, slots=True)
class Intent:
    """A launch, written down before it is made, and kept until its instances are accounted for."""

    KIND: ClassVar = "intent"
    request: FleetRequest
    jobs: tuple[str, ...]
    is_read: bool = False  # Its errors are recorded as unavailable offerings.
    to_prewarm: int = 0  # So many of its instances are for no node.

    @property
    def id(self) -> str:
        return self.request.token


class BindingState(StrEnum):
    ACTIVE = "active"
    WARMING = "warming"  # It boots with no node, to be stopped.
    STOPPED = "stopped"
    KEPT = "kept"
    ENDING = "ending"


@dataclass(frozen=True, slots=True)
class Binding:
    """Gives an instance its node. It lasts as long as the instance, so none is adopted twice."""

    KIND: ClassVar = BINDING
    id: str
    node: str  # Empty for a prewarmed instance.
    pool: PoolId
    offering: Offering
    since: float
    state: BindingState = BindingState.ACTIVE
    restarted: bool = False
    joined_at: float | None = None
    cause: Reason | None = None
    rebalance: bool = False
    interrupted_at: float | None = None
    settings: str = ""  # The key of the settings that the instance boots with.
    setup: str = ""  # The digest of the settings that are fixed at its boot.
    slurm: str = FIRST.version  # The release that it is to run: the controller's, as it was bound.
    release: str = ""  # On a prewarmed instance's disk.
    unlisted_at: float | None = None  # Since when EC2 has not listed a stopped instance.

    def retired(
        self, now: float, cause: Reason | None = None, state: BindingState = BindingState.ENDING
    ) -> "Binding":
        return replace(self, state=state, since=now, cause=cause or self.cause)


@dataclass(frozen=True, slots=True)
class Scope:
    """The launches that a launch error applies to. A field that is not set matches all."""

    pool: PoolId | None = None
    instance_type: str | None = None
    zone: str | None = None
    market: Market | None = None
    quota_family: str | None = None
    least_cpus: int = 0
    region: str | None = None

    def covers(self, pool: Pool, offering: Offering) -> bool:
        return (
            self.pool in (None, pool.id)
            and self.instance_type in (None, offering.instance_type)
            and self.zone in (None, offering.zone)
            and self.region in (None, offering.region)
            and self.market in (None, offering.market)
            and (self.quota_family is None or self.quota_family == offering.quota_family)
            and pool.vcpus >= self.least_cpus
        )

    def __str__(self) -> str:
        family = self.quota_family
        types = family and f"{family} types of {self.least_cpus} or more vCPUs"
        words = [self.market, self.instance_type or types or "launches"]
        place = self.zone or self.region
        words += [place and f"in {place}", self.pool and f"for {self.pool}"]
        return " ".join(filter(None, words))


@dataclass(frozen=True, slots=True)
class UnavailableOffering:
    """A "hold": launches in `scope` are not tried before `until`. It is kept to count repeats."""

    KIND: ClassVar = "hold"
    scope: Scope
    kind: Kind
    code: str
    message: str
    until: float
    repeats: int = 0

    @property
    def id(self) -> str:
        return hold_id(self.scope)


def hold_id(scope: Scope) -> str:
    return "|".join(str(part or "") for part in astuple(scope))


@dataclass(frozen=True, slots=True)
class Ceiling:
    """How many nodes a pool turned out to have room for. Slurm is offered no more than that."""

    KIND: ClassVar = "ceiling"
    pool: PoolId
    nodes: int
    code: str
    until: float
    wasted_launches: int = 0

    @property
    def id(self) -> str:
        return str(self.pool)


@dataclass(frozen=True, slots=True)
class Breaker:
    """A pool's failures since its last good node. No launch is made before `until`."""

    KIND: ClassVar = "breaker"
    pool: PoolId
    failures: int
    code: str
    until: float
    openings: int = 0
    detail: str = ""  # Of the last failure, as is `failed_at`.
    failed_at: float = 0

    @property
    def id(self) -> str:
        return str(self.pool)


class Mode(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    STOPPED = "stopped"


@dataclass(frozen=True, slots=True)
class Fleet:
    KIND: ClassVar = "fleet"
    mode: Mode = Mode.RUNNING
    at_once: bool = False

    @property
    def id(self) -> str:
        return "fleet"


@dataclass(frozen=True, slots=True)
class Roll:
    """The instances that a queue had at `since` are replaced, one at a time. `node` is next."""

    KIND: ClassVar = "roll"
    id: str
    since: float
    node: str = ""


@dataclass(frozen=True, slots=True)
class Notice:
    """EC2 takes back an instance that has no node yet. It says so once, so a restart needs this."""

    KIND: ClassVar = "notice"
    id: str
    end: float


@dataclass(frozen=True, slots=True)
class Overrun:
    """The budget holds launches back. This decides nothing: it lets a change be logged once."""

    KIND: ClassVar = "overrun"
    code: str
    since: float

    @property
    def id(self) -> str:
        return self.KIND


@dataclass(frozen=True, slots=True)
class Losses:
    """How often a job's node has died under it. The job is not hurried before `until`."""

    KIND: ClassVar = "losses"
    id: str
    count: int
    blame: float  # A loss that other jobs shared counts for less.
    restarts: int  # The job's, at the last loss.
    until: float
    is_held: bool = False


@dataclass(frozen=True, slots=True)
class Stock:
    """What decides how many stopped instances a pool keeps, and whether they are used."""

    KIND: ClassVar = "stock"
    pool: PoolId
    paid_until: tuple[int, ...] = ()  # With `auto`, for the first instance, the second and so on.
    burst: tuple[tuple[int, int], ...] = ()  # The latest times at which nodes began, and how many.
    failures: int = 0  # Rounds of warm-ups that have failed in a row.
    cause: str = ""
    no_warming_before: float = 0
    no_starts_before: float = 0

    def unpaused(self) -> "Stock":
        return Stock(self.pool, self.paid_until, self.burst)

    @property
    def id(self) -> str:
        return str(self.pool)


@dataclass(frozen=True, slots=True)
class WarmRequest:
    """What `slurmtide warm` has asked of a pool."""

    KIND: ClassVar = "warm"
    pool: PoolId
    nodes: int
    until: float

    @property
    def id(self) -> str:
        return str(self.pool)


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands for an item that could not be read at `since`. This record is never stored."""

    KIND: ClassVar = "unreadable"
    kind: str
    key: str
    cause: str
    since: float
    booting: tuple[str, ...] | None = None  # For a binding, the nodes that it may have named.

    @property
    def id(self) -> str:
        return f"{self.kind} {self.key}"


_Stored = (
    Intent | Binding | UnavailableOffering | Ceiling | Breaker | Fleet | Roll | Notice | Overrun
    | Losses | Stock | WarmRequest
)  # fmt: skip
Record = _Stored | Unreadable
RECORD_TYPES: tuple[type[Record], ...] = get_args(_Stored)


@dataclass(frozen=True, slots=True)
class Records:
    """Each kind's records, by id. The fields are named as the kinds are."""

    intent: Mapping[str, Intent] = field(default_factory=dict)
    binding: Mapping[str, Binding] = field(default_factory=dict)
    hold: Mapping[str, UnavailableOffering] = field(default_factory=dict)
    ceiling: Mapping[str, Ceiling] = field(default_factory=dict)
    breaker: Mapping[str, Breaker] = field(default_factory=dict)
    fleet: Mapping[str, Fleet] = field(default_factory=dict)
    roll: Mapping[str, Roll] = field(default_factory=dict)
    notice: Mapping[str, Notice] = field(default_factory=dict)
    overrun: Mapping[str, Overrun] = field(default_factory=dict)
    losses: Mapping[str, Losses] = field(default_factory=dict)
    stock: Mapping[str, Stock] = field(default_factory=dict)
    warm: Mapping[str, WarmRequest] = field(default_factory=dict)
    unreadable: Mapping[str, Unreadable] = field(default_factory=dict)

    def bindings_in(self, *states: BindingState) -> list[Binding]:
        return [binding for binding in self.binding.values() if binding.state in states]

    def is_unknown(self, kind: str, id_: str) -> bool:
        """Whether its item cannot be read, and no valid one has taken its place."""
        return f"{kind} {id_}" in self.unreadable and id_ not in getattr(self, kind)

    def changed(self, changes: Iterable[tuple[Record, bool]]) -> "Records":
        """Each change is a record, and whether to keep it or to forget it."""
        kinds: dict[str, Any] = {}
        for record, keep in changes:
            if record.KIND not in kinds:
                kinds[record.KIND] = dict(getattr(self, record.KIND))
            if keep:
                kinds[record.KIND][record.id] = record
            else:
                kinds[record.KIND].pop(record.id, None)
        return replace(self, **kinds)
