"""Which settings a static host applies next. This is a pure function, as the planner is."""

from dataclasses import dataclass, replace

from ...contracts.items import Applied, Desired

RETRY_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Observation:
    desired: Desired | None
    applied: Applied | None
    leads: bool  # It takes what is desired. Other hosts wait until the active controller has.
    now: float
    is_controller: bool = False
    needs_refresh: bool = False  # Retired nodes can go, or a region has registered.


@dataclass(frozen=True, slots=True)
class Step:
    key: str
    revision: str = ""  # Of the deploy that waits for the result, if one does.


@dataclass(frozen=True, slots=True)
class AgentState:
    in_force: str = ""
    tried: str = ""
    reported: str = ""
    followed: object = None
    retry_at: float | None = None  # It is set while the last try has failed.


def next_step(state: AgentState, seen: Observation) -> Step | None:
    desired, applied = seen.desired, seen.applied
    if not desired or not (target := desired if seen.leads else applied):
        return None
    has_arrived = target["key"] == desired["key"] and desired.get("slurm") in (
        None,
        target.get("slurm"),
    )
    revision = desired["revision"] if has_arrived else ""
    # Each try pauses scheduling, so a controller that works waits for the next deploy.
    may_retry = not (seen.is_controller and state.in_force)
    is_retry_due = may_retry and state.retry_at is not None and seen.now >= state.retry_at
    is_behind = not seen.leads and _version(seen) != state.followed
    if revision not in ("", state.reported) or is_retry_due or is_behind:
        return Step(target["key"], revision)
    if not state.in_force and applied and applied["key"] != state.tried:
        return Step(applied["key"])  # After a reboot or a replacement, the last good settings.
    return Step(state.in_force) if seen.leads and state.in_force and seen.needs_refresh else None


def after(state: AgentState, seen: Observation, step: Step, *, has_failed: bool) -> AgentState:
    return replace(
        state,
        in_force=state.in_force if has_failed else step.key,
        tried=step.key,
        followed=state.followed if seen.leads else _version(seen),
        retry_at=seen.now + RETRY_SECONDS if has_failed else None,
    )


def _version(seen: Observation) -> object:
    """Only a controller's files depend on the retired nodes and the regions."""
    if seen.is_controller or not seen.applied:
        return seen.applied
    return seen.applied["key"], seen.applied.get("slurm")
