"""The instance lifecycle in one region. The clock is injected, so it can be virtual."""

import heapq
import itertools
import random
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..errors import ApiError, CloudUsageError
from ..faults import Faults
from .buckets import Buckets
from .prices import SpotMarket
from .types import LIVE, Dependencies, Instance, Machines, Reservation, Subnet

_LISTED_AFTER_TERMINATION = 3600
_SPOT_NOTICE = 120


@dataclass(frozen=True, slots=True)
class Delays:
    starting: float = 0.2
    stopping: float = 0.5


class Ec2:
    """Callers hold `lock`."""

    def __init__(
        self,
        dependencies: Dependencies,
        machines: Machines,
        faults: Faults,
        clock: Callable[[], float],
        delays: Delays | None = None,
        seed: int | None = None,
    ) -> None:
        self.dependencies = dependencies
        self.machines = machines
        self.faults = faults
        self.clock = clock
        self.lock = threading.RLock()
        self.buckets = Buckets(clock)
        self.random = random.Random(seed)
        self.instances: dict[str, Instance] = {}
        self.unlisted: list[Instance] = []  # Terminated, no longer listed, and kept for the bill.
        self.spot_market = SpotMarket(faults)
        self.reservations: dict[str, Reservation] = {}
        self.root_disks: dict[str, tuple[str, int]] = {}  # An image's device and GiB, by its id.
        self.placement_groups: set[str] = set()
        self.launches_by_token: dict[str, tuple[object, dict[str, object]]] = {}
        self._delays = delays or Delays()
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def new_id(self, prefix: str) -> str:
        return f"{prefix}-0{self.random.getrandbits(64):016x}"

    def advance(self) -> None:
        while self._timers and self._timers[0][0] <= self.clock():
            heapq.heappop(self._timers)[2]()

    def existing(self) -> list[Instance]:
        return [instance for instance in self.instances.values() if instance.state != "terminated"]

    def uses(self, resource_id: str) -> bool:
        return any(
            resource_id
            in (
                instance.subnet.id,
                instance.interface_id,
                instance.placement_group,
                *instance.group_ids,
            )
            for instance in self.existing()
        )

    def free_addresses(self, subnet: Subnet, *, lowest_first: bool = False) -> Iterator[str]:
        """Instances fill a subnet from the top. A freed address comes first."""
        taken = self.dependencies.addresses_taken(subnet.id) | {
            instance.address for instance in self.existing()
        }
        # AWS reserves the first four addresses of a subnet, and the last.
        numbers = range(4, subnet.addresses.num_addresses - 1)
        candidates = (str(subnet.addresses[n]) for n in numbers[:: 1 if lowest_first else -1])
        return (address for address in candidates if address not in taken)

    def address_for_interface(self, subnet_id: str) -> str:
        """moto would pick one at random, without checking what is taken."""
        with self.lock:
            free = self.free_addresses(self.dependencies.subnet(subnet_id), lowest_first=True)
            if address := next(free, None):
                return address
        raise ApiError("InsufficientFreeAddressesInSubnet", f"{subnet_id} has no free address.")

    def start(self, instance: Instance) -> None:
        self.instances[instance.id] = instance
        instance.state_reason = ""
        instance.hung = bool(self.faults.active("boot-fail", type=instance.hardware.name))
        adjacent = self.faults.active("adjacent-threads", type=instance.hardware.name)
        instance.has_adjacent_threads = bool(adjacent)
        instance.lacks_devices = bool(self.faults.active("no-devices", type=instance.hardware.name))
        self._transition(instance, "pending", "running", self._delays.starting)

    def stop(self, instance: Instance, reason: str = "Client.UserInitiatedShutdown") -> None:
        if instance.state == "running":
            instance.state_reason = reason
            self.machines.power_off(instance, keep_disk=True)
            self._transition(instance, "stopping", "stopped", self._delays.stopping)

    def terminate(self, instance: Instance, reason: str = "Client.UserInitiatedShutdown") -> None:
        if instance.state not in ("shutting-down", "terminated"):
            instance.state_reason = reason
            self.machines.power_off(instance, keep_disk=False)
            self._transition(instance, "shutting-down", "terminated", self._delays.stopping)

    def terminate_gracefully(self, instance: Instance) -> None:
        """The instance is `shutting-down` for as long as its system needs."""

        def finish() -> None:
            if self.machines.is_on(instance.id):
                self._schedule(self._delays.stopping, finish)
            else:
                self._set_state(instance, "terminated")

        if instance.state not in ("shutting-down", "terminated"):
            instance.state_reason = "Client.UserInitiatedShutdown"
            self.machines.shut_down(instance)
            self._set_state(instance, "shutting-down")
            self._schedule(self._delays.stopping, finish)

    def shut_down_from_inside(self, instance: Instance) -> None:
        terminates = instance.template.get("InstanceInitiatedShutdownBehavior") == "terminate"
        (self.terminate if terminates else self.stop)(instance, "Client.InstanceInitiatedShutdown")

    def strike(self, kind: str, instance: Instance, notice: int = _SPOT_NOTICE) -> None:
        """Inject a one-off fault into a single instance."""
        detail, now = {"instance-id": instance.id}, self.clock()
        if kind in ("spot", "rebalance") and instance.market != "spot":
            raise CloudUsageError(
                f"{instance.id} is not a Spot instance. Use kill, or markets: [spot]."
            )
        if kind == "spot":
            # The event has no deadline, only its own time. So a short notice is a late event.
            warned_at = now + notice - _SPOT_NOTICE
            detail["instance-action"] = "terminate"
            self.dependencies.announce("EC2 Spot Instance Interruption Warning", detail, warned_at)
            self._schedule(
                notice, lambda: self.terminate(instance, "Server.SpotInstanceTermination")
            )
        elif kind == "rebalance":
            self.dependencies.announce("EC2 Instance Rebalance Recommendation", detail, now)
        elif kind == "retire":
            instance.retires_at = now + 14 * 86400
        else:
            self.terminate(instance, "Server.InternalError")

    def interrupt(self, instance: Instance, seconds: int) -> None:
        """As FIS does: a rebalance notice now, termination after `seconds`, a warning before."""

        def warn() -> None:
            if instance.state in LIVE:
                self.strike("spot", instance)

        self.strike("rebalance", instance)
        self._schedule(seconds - _SPOT_NOTICE, warn)
        self.advance()

    def seen_state(self, instance: Instance) -> str | None:
        """The state that the API reports, or None if the instance is not visible yet."""
        lags = [fault.number("seconds") for fault in self.faults.active("lag")]
        return instance.state_at(self.clock() - max(lags)) if lags else instance.state

    def find(self, ids: list[str]) -> list[Instance]:
        missing = [
            instance_id
            for instance_id in ids
            if instance_id not in self.instances or not self.seen_state(self.instances[instance_id])
        ]
        if missing:
            raise ApiError(
                "InvalidInstanceID.NotFound",
                f"The instance IDs '{', '.join(missing)}' do not exist",
            )
        return [self.instances[instance_id] for instance_id in ids]

    def _transition(self, instance: Instance, first: str, then: str, seconds: float) -> None:
        self._set_state(instance, first)
        step = len(instance.history)

        def finish() -> None:
            if len(instance.history) == step:
                self._set_state(instance, then)

        self._schedule(seconds, finish)

    def _set_state(self, instance: Instance, state: str) -> None:
        now = self.clock()
        instance.history.append((now, state))
        detail = {"instance-id": instance.id, "state": state}
        self.dependencies.announce("EC2 Instance State-change Notification", detail, now)
        if state == "running" and not instance.hung:
            self.machines.power_on(instance)
        elif state == "terminated":
            self._schedule(_LISTED_AFTER_TERMINATION, lambda: self._unlist(instance))

    def _unlist(self, instance: Instance) -> None:
        self.unlisted.append(self.instances.pop(instance.id))

    def _schedule(self, seconds: float, then: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (self.clock() + seconds, next(self._order), then))
