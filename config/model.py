"""The resolved config: frozen, typed, and with every default filled in.

Fields carry the names of the file's keys, except those marked as derived. A controller reads the
settings of the release before its own, so a field that a later release adds needs a default.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .duration import Duration

_DERIVED = {"derived": True}


@dataclass(frozen=True, slots=True)
class Network:
    cidr: str
    zones: tuple[str, ...]
    domain: str

    @property
    def home_zone(self) -> str:
        """Where single things live. Reordering `zones` must not move them."""
        return min(self.zones)


@dataclass(frozen=True, slots=True)
class Access:
    ssh_key: str | None
    ssh_from: tuple[str, ...]
    connect_endpoint: str


@dataclass(frozen=True, slots=True)
class Script:
    path: str
    args: tuple[str, ...]
    timeout: Duration
    digest: str | None = field(metadata=_DERIVED)  # Of a local file's content.


@dataclass(frozen=True, slots=True)
class Scripts:
    on_start: tuple[Script, ...]
    on_ready: tuple[Script, ...]

    def __iter__(self) -> Iterator[Script]:
        return iter(self.on_start + self.on_ready)


@dataclass(frozen=True, slots=True)
class BucketPath:
    path: str
    write: bool


@dataclass(frozen=True, slots=True)
class AwsAccess:
    s3: tuple[BucketPath, ...]
    policies: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.s3 or self.policies)


@dataclass(frozen=True, slots=True)
class Controllers:
    instance_type: str
    disk_gib: int
    scripts: Scripts
    aws_access: AwsAccess
    architecture: str = field(metadata=_DERIVED)


@dataclass(frozen=True, slots=True)
class Group:
    gid: int


@dataclass(frozen=True, slots=True)
class User:
    uid: int
    groups: tuple[str, ...]
    sudo: bool


@dataclass(frozen=True, slots=True)
class FileSystem:
    type: str
    mount: str


@dataclass(frozen=True, slots=True)
class NodeShape:
    """What Slurm is told about a node. It holds for each instance type of the pool."""

    architecture: str
    cpus: int
    memory_mib: int
    gpus: int


@dataclass(frozen=True, slots=True, order=True)
class PoolId:
    queue: str
    name: str

    def __str__(self) -> str:
        return f"{self.queue}/{self.name}"


class Market(StrEnum):
    RESERVED = "reserved"
    CAPACITY_BLOCK = "capacity-block"
    SPOT = "spot"
    ON_DEMAND = "on-demand"

    @property
    def is_prepaid(self) -> bool:
        return self in (Market.RESERVED, Market.CAPACITY_BLOCK)


class Scaling(StrEnum):
    ALL_OR_NOTHING = "all-or-nothing"
    GREEDY = "greedy-all-or-nothing"
    BEST_EFFORT = "best-effort"


@dataclass(frozen=True, slots=True)
class Pool:
    """Interchangeable nodes of one queue."""

    instance_types: tuple[str, ...]
    min: int
    max: int
    spare: int
    markets: tuple[Market, ...]
    zones: tuple[str, ...]
    reservation: str | None
    spot_max_price: str | None
    placement_group: bool
    disk_gib: int
    launch_overrides: Mapping[str, Any]
    id: PoolId = field(metadata=_DERIVED)
    shape: NodeShape = field(metadata=_DERIVED)

    @property
    def static_prefix(self) -> str:
        return f"{self.id.queue}-st-{self.id.name}"

    @property
    def dynamic_prefix(self) -> str:
        return f"{self.id.queue}-dy-{self.id.name}"

    def template_key(self, market: Market) -> str:
        """Launches with the same key share a launch template."""
        key = f"{self.shape.architecture.replace('_', '-')}-disk{self.disk_gib}"
        own = [self.launch_overrides, *([market, self.reservation] if market.is_prepaid else [])]
        if not any(own):
            return key
        text = json.dumps(own, sort_keys=True, default=dict)
        return f"{key}-{hashlib.sha256(text.encode()).hexdigest()[:10]}"


@dataclass(frozen=True, slots=True)
class Queue:
    """A Slurm partition."""

    default: bool
    idle_timeout: Duration
    boot_timeout: Duration
    scaling: Scaling
    on_idle: str
    max_stopped: Duration
    spot_signal: str | None
    scripts: Scripts
    aws_access: AwsAccess
    pools: Mapping[str, Pool]


@dataclass(frozen=True, slots=True)
class Health:
    capacity_hold: Duration
    boot_failures: int
    keep_failed: Duration | None
    ec2_checks: bool
    controller_loss: Duration


@dataclass(frozen=True, slots=True)
class Slurm:
    settings: Mapping[str, str]
    cgroup: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Config:
    version: int
    name: str
    region: str
    tags: Mapping[str, str]
    network: Network
    access: Access
    controllers: Controllers
    groups: Mapping[str, Group]
    users: Mapping[str, User]
    storage: Mapping[str, FileSystem]
    queues: Mapping[str, Queue]
    health: Health
    slurm: Slurm

    def pools(self) -> Iterator[Pool]:
        for queue in self.queues.values():
            yield from queue.pools.values()

    def scripts(self) -> Iterator[Script]:
        for owner in (self.controllers, *self.queues.values()):
            yield from owner.scripts
