"""A job's status, and how Slurm's many states map to our few."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class State(StrEnum):
    """This set is closed: a state that Slurm adds is mapped to one of these."""

    PENDING = "PENDING"
    HELD = "HELD"
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    TIMEOUT = "TIMEOUT"
    UNKNOWN = "UNKNOWN"


@dataclass(frozen=True, slots=True, kw_only=True)
class JobStatus:
    id: str
    state: State
    slurm_state: str = ""
    exit_code: int | None = None
    signal: int | None = None
    reason: str = ""
    explanation: str = ""
    restarts: int = 0
    stdout: str | None = None
    stderr: str | None = None
    tasks: Mapping[int, "JobStatus"] = field(default_factory=dict, hash=False)

    @property
    def is_live(self) -> bool:
        """Whether Slurm may still run the job. An UNKNOWN one is not live."""
        return self.state in (State.PENDING, State.HELD, State.RUNNING)


_SLURM_STATES = {
    State.PENDING: (
        *("PENDING", "CONFIGURING", "POWER_UP_NODE"),
        *("REQUEUED", "REQUEUE_FED", "EXPEDITING"),
    ),
    State.HELD: ("REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT", "SUSPENDED", "STOPPED"),
    State.COMPLETED: ("COMPLETED",),
    State.FAILED: ("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "PREEMPTED"),
    State.CANCELLED: ("CANCELLED",),
    State.TIMEOUT: ("TIMEOUT", "DEADLINE"),
}
_STATE_OF = {name: state for state, names in _SLURM_STATES.items() for name in names}


def state_of(slurm_state: str, *, held: bool) -> State:
    """All else is live. That includes COMPLETING, after which a job can be pending again."""
    state = _STATE_OF.get(slurm_state, State.RUNNING)
    return State.HELD if held and state is State.PENDING else state
