"""The EC2 model's data types, and the interfaces through which it reaches moto and machines."""

import re
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from typing import Any, Literal, Protocol

from ..constants import region_of

LIVE = ("pending", "running")
Named = Literal["key-pair", "security-group", "instance-profile", "role"]


@dataclass(frozen=True, slots=True)
class Subnet:
    id: str
    zone: str
    addresses: IPv4Network
    vpc_addresses: IPv4Network
    vpc_id: str = ""

    @property
    def region(self) -> str:
        return region_of(self.zone)


@dataclass(frozen=True, slots=True)
class Interface:
    id: str
    subnet_id: str
    address: str
    group_ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Hardware:
    name: str
    vcpus: int
    architectures: tuple[str, ...]
    spot: bool = True
    # The most interfaces on each network card. None skips the checks.
    interfaces_by_card: tuple[int, ...] | None = None
    efa_interfaces: int = 0
    threads_per_core: int = 1
    memory_mib: int = 0
    instance_store_gb: tuple[int, ...] = ()  # Its NVMe disks.
    is_nitro: bool = True
    is_free: bool = False  # Whether the Free plan allows this type.
    nvidia_gpus: tuple[str, ...] = ()  # The model of each.

    @property
    def quota_family(self) -> str:
        letters = re.split(r"[^a-z]", self.name)[0]
        if letters in ("dl", "hpc", "inf", "trn", "u", "mac"):
            return letters
        return "g" if letters == "vt" else letters[0] if letters[0] in "fgpx" else "standard"


@dataclass(frozen=True, slots=True)
class Reservation:
    id: str
    instance_type: str
    zone: str
    count: int
    is_block: bool = False


@dataclass(slots=True)
class Instance:
    id: str
    hardware: Hardware
    subnet: Subnet
    address: str
    market: str
    template: dict[str, Any]
    tags: dict[str, str]
    launched_at: float
    group_ids: tuple[str, ...] = ()
    interface_id: str | None = None
    reservation_id: str | None = None
    placement_group: str | None = None
    # Each state with the time it began, so that a lagging EC2 can answer from the past.
    history: list[tuple[float, str]] = field(default_factory=list)
    state_reason: str = ""
    hung: bool = False
    has_adjacent_threads: bool = False
    lacks_devices: bool = False
    retires_at: float | None = None

    @property
    def state(self) -> str:
        return self.history[-1][1]

    def state_at(self, time: float) -> str | None:
        return next((state for since, state in reversed(self.history) if since <= time), None)


class Dependencies(Protocol):
    """The parts of EC2 that the model does not hold. Unknown ids raise ApiError."""

    def subnet(self, subnet_id: str) -> Subnet: ...
    def interface(self, interface_id: str) -> Interface: ...
    def addresses_taken(self, subnet_id: str) -> set[str]: ...
    def template(self, specification: dict[str, Any]) -> dict[str, Any]: ...
    def hardware(self, instance_type: str) -> Hardware | None: ...
    def instance_types(self) -> list[str]: ...
    def zones(self) -> list[str]: ...
    def architecture(self, image_id: str) -> str | None: ...
    def has(self, kind: Named, name: str) -> bool: ...
    def is_offered(self, instance_type: str, zone: str) -> bool: ...
    def announce(self, kind: str, detail: dict[str, str], time: float) -> None: ...


class Machines:
    """Runs the machines behind instances. This base class runs nothing."""

    def power_on(self, instance: Instance) -> None: ...

    def power_off(self, instance: Instance, *, keep_disk: bool) -> None: ...

    def shut_down(self, instance: Instance) -> None:
        """Let its system shut down, then switch it off and discard its disk."""

    def is_on(self, instance_id: str) -> bool:
        return False

    def console(self, instance: Instance) -> str:
        return ""
