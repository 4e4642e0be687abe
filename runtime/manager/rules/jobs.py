"""Requeues jobs by failing their nodes, restarts them early, and explains their waits.

A job's AdminComment says why it waits. It also marks the job, in a way that outlives a crash.
"""

from collections.abc import Iterator, Mapping

from ....config.model import PoolId
from ...slurm.state import Job
from ..actions import Action, FailNodes, Hurry, UpdateJob
from ..view import View
from .limits import limit_of
from .losses import must_wait, why_held

# Ends the comment of a --no-requeue job while we have made it requeueable.
LENT_REQUEUE = " [no-requeue]"

_OURS = "slurmtide: "
_REQUEUE_DELAY = 125
_OWN_WAITS = ("Dependency", "JobHeld", "BeginTime", "JobArrayTaskLimit")
_MOST_CAUSES = 3


def with_note(job: Job, note: str, may_requeue: bool | None = None) -> UpdateJob:
    """Replace our part of the comment, and keep an admin's."""
    theirs = job.admin_comment.partition(_OURS)[0].removesuffix("; ")
    parts = filter(None, [theirs, note and _OURS + note])
    return UpdateJob(job.handle, "; ".join(parts), may_requeue, job.is_rest_of_array)


def note_of(job: Job) -> str:
    return job.admin_comment.partition(_OURS)[2]


def has_lent_requeue(job: Job) -> bool:
    return job.admin_comment.endswith(LENT_REQUEUE)


def _is_held_back(view: View, job: Job) -> bool:
    """By the delay after a requeue that the job did not cause, and not by its own --begin."""
    return (
        job.state == "PENDING"
        and job.restarts > 0
        and _OURS in job.admin_comment
        and view.now + 1 < job.eligible_time <= job.submit_time + _REQUEUE_DELAY
    )


def waits_for_nodes(view: View, job: Job) -> bool:
    by_choice = job.reason.startswith(_OWN_WAITS) and not 0 < job.eligible_time <= view.now + 1
    return job.state == "PENDING" and not by_choice


def hurry_requeued_jobs(view: View) -> Iterator[Action]:
    held_back = (j for j in view.slurm.jobs if _is_held_back(view, j) and not must_wait(view, j))
    # A job gets its --no-requeue back first, so that it cannot start without.
    handles = (job.handle for job in held_back if not has_lent_requeue(job))
    if free := tuple(handle for handle in handles if handle not in view.claimed):
        yield Hurry(free)


def explain_waits(view: View) -> Iterator[Action]:
    """Clearing the comment of a job that has begun also makes slurmctld save its state, which a
    start alone does not. Without that, a crash would forget the start and run the job again."""
    causes = {
        pool.id: f"{pool.id} is limited by {limit.cause} (Code:{limit.code})"
        for pool in view.layout.pools.values()
        if (limit := limit_of(view, pool))
    }
    by_queue = {name: [f"the queue {name} has been removed"] for name in view.layout.removed_queues}
    for pool, text in causes.items():
        for name in view.layout.queues_on(view.layout.pools[pool]):
            by_queue.setdefault(name, []).append(text)
    for job in view.slurm.jobs:
        if job.state == "RUNNING" and not job.admin_comment:
            continue
        note = _note_for(view, job, causes, by_queue)
        if note is None or not (note or _OURS in job.admin_comment):
            continue
        update = with_note(job, note, False if has_lent_requeue(job) else None)
        if update.comment != job.admin_comment:
            yield update


def _note_for(
    view: View, job: Job, causes: Mapping[PoolId, str], by_queue: Mapping[str, list[str]]
) -> str | None:
    """None leaves the comment as it is, since it still marks the job."""
    if job.state == "COMPLETING":
        return None
    if held := why_held(view, job):
        return held
    if job.is_starting:
        return None if has_lent_requeue(job) else _starting_note(view, job, causes)
    if _is_held_back(view, job):
        return "requeued" if has_lent_requeue(job) else None
    if not waits_for_nodes(view, job):
        return ""
    own = list(dict.fromkeys(text for name in job.partitions for text in by_queue.get(name, ())))
    return "; ".join(own[:_MOST_CAUSES])


def _starting_note(view: View, job: Job, causes: Mapping[PoolId, str]) -> str | None:
    nodes = (view.slurm.nodes.get(name) for name in job.nodes if name in view.layout.pool_of)
    if not (booting := [node for node in nodes if node and not node.is_up]):
        return None
    stuck = {view.layout.pool_of[node.name].id for node in booting if view.needs_instance(node)}
    own = [text for pool, text in causes.items() if pool in stuck]
    return "; ".join(own[:_MOST_CAUSES]) or "waiting for its nodes to boot"


def fail_nodes(view: View, reasons: Mapping[str, str]) -> Iterator[FailNodes]:
    """Takes nodes away from their jobs, so that the jobs can go elsewhere.

    One action for all, as nodes share jobs. What is claimed just now waits for the next pass.
    """
    down: dict[str, str] = {}
    power_down: list[str] = []
    affected: dict[Job, str] = {}
    for name, reason in reasons.items():
        node, jobs = view.slurm.nodes[name], view.jobs_on.get(name, ())
        if name in view.claimed or any(job.handle in view.claimed for job in jobs):
            continue
        # A power-down on request wipes a DRAIN. So an admin's node only goes DOWN, with its reason.
        if not node.is_drained_by_admin:
            down[name] = reason
            power_down.append(name)
        elif not node.is_down:
            down[name] = node.reason
        affected |= dict.fromkeys(jobs, reason)
    if not down:
        return
    marks = (_mark(job, reason) for job, reason in affected.items() if job.is_batch)
    touched = {*down, *(name for job in affected for name in job.nodes)} - view.bindings.keys()
    unnamed = (node.name for node in map(view.slurm.nodes.get, touched) if node and node.is_booting)
    yield FailNodes(
        reasons=tuple(down.items()),
        power_down=tuple(power_down),
        jobs=tuple(filter(None, marks)),
        unnamed=tuple(sorted(unnamed)),
    )


def _mark(job: Job, reason: str) -> UpdateJob | None:
    note = f"requeued after {reason}"
    # --no-requeue means "never run twice", and this job has not run once.
    if job.is_starting and (not job.may_requeue or has_lent_requeue(job)):
        return with_note(job, note + LENT_REQUEUE, may_requeue=True)
    if has_lent_requeue(job):  # It has begun since.
        return with_note(job, "", may_requeue=False)
    return with_note(job, note) if job.may_requeue else None
