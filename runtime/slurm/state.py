"""Slurm's nodes and jobs at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .reasons import is_the_managers, is_the_nodes

_DORMANT = frozenset(("CLOUD", "POWERED_DOWN"))
_WELL_STATES = frozenset(("IDLE", "MIXED", "ALLOCATED"))
_HARMLESS_FLAGS = frozenset(("CLOUD", "COMPLETING", "PLANNED", "RESERVED"))


class Node(NamedTuple):
    """A tuple, as each pass makes one for every node, and a frozen dataclass is slow to make."""

    name: str
    state: str
    flags: frozenset[str]
    partitions: tuple[str, ...] = ()
    reason: str = ""  # It lingers on healthy nodes, so it means something only beside a state.
    reason_by: str = ""
    instance_id: str = ""
    boot_time: float = 0
    last_busy: float = 0
    weight: int | None = None
    reason_time: float = 0

    @property
    def is_dormant(self) -> bool:
        """Powered down, and nothing else. Most nodes are, and most rules can pass them over."""
        return self.state == "IDLE" and self.flags == _DORMANT

    @property
    def is_well(self) -> bool:
        """Up and in use or ready for it, with nothing amiss and nothing asked of it."""
        return self.state in _WELL_STATES and self.flags <= _HARMLESS_FLAGS

    @property
    def is_off(self) -> bool:
        """Slurm expects no instance here."""
        return "POWERED_DOWN" in self.flags or "POWERING_DOWN" in self.flags

    @property
    def is_booting(self) -> bool:
        return "POWERING_UP" in self.flags and not self.is_off and not self.is_rebooting

    @property
    def is_up(self) -> bool:
        """A slurmd has registered, though it may have died since."""
        return not self.is_off and not self.is_booting

    @property
    def is_rebooting(self) -> bool:
        return "REBOOT_ISSUED" in self.flags

    @property
    def is_about_to_boot(self) -> bool:
        """It is wanted, and Slurm's power thread has yet to notice."""
        wanted = self.state in ("MIXED", "ALLOCATED") or "POWER_UP" in self.flags
        return wanted and "POWERED_DOWN" in self.flags

    @property
    def is_leaving(self) -> bool:
        """It powers down as soon as it has no job."""
        return "POWER_DOWN" in self.flags

    @property
    def has_jobs(self) -> bool:
        return self.state in ("MIXED", "ALLOCATED") or "COMPLETING" in self.flags

    @property
    def is_down(self) -> bool:
        return self.state == "DOWN" and not self.is_rebooting

    @property
    def is_drained(self) -> bool:
        return "DRAIN" in self.flags

    @property
    def is_disabled(self) -> bool:
        return self.is_down or self.is_drained

    @property
    def is_drained_by_us(self) -> bool:
        return self.is_drained and is_the_managers(self.reason)

    @property
    def is_drained_by_admin(self) -> bool:
        if not self.is_drained or self.is_drained_by_us:
            return False
        return self.reason_by != "slurm" and not is_the_nodes(self.reason)

    @property
    def is_drained_by_slurm(self) -> bool:
        """Or by a check on the node itself."""
        return self.is_drained and not self.is_drained_by_us and not self.is_drained_by_admin


class Job(NamedTuple):
    id: str
    handle: str  # How commands name it: a task's raw id can also mean its whole array.
    state: str
    nodes: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    is_batch: bool = True
    may_requeue: bool = True
    restarts: int = 0
    submit_time: float = 0
    eligible_time: float = 0
    start_time: float = 0
    reason: str = ""
    admin_comment: str = ""
    uid: str = ""
    named_nodes: str = ""  # Those that it asks for or excludes, in Slurm's short form.
    is_rest_of_array: bool = False  # It stands for all the tasks that have yet to start.

    @property
    def is_starting(self) -> bool:
        return self.state == "CONFIGURING"

    @property
    def has_hold(self) -> bool:
        """One that has its nodes runs on, and is held once it is requeued."""
        return self.reason.startswith("JobHeld")

    @property
    def is_held(self) -> bool:
        return self.state == "PENDING" and self.has_hold


class Reservation(NamedTuple):
    name: str
    nodes: str
    partition: str


@dataclass(frozen=True, slots=True)
class SlurmState:
    nodes: Mapping[str, Node]
    jobs: tuple[Job, ...]
    inactive_partitions: frozenset[str]
    reservations: tuple[Reservation, ...] = ()
