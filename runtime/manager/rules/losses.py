"""A job whose node keeps dying under it would cost an instance for each try, with no end."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...slurm.state import Job
from ..actions import Action, Forget, HoldJob, Save
from ..records import Losses
from ..view import View

_MOST_BLAME = 3
_SHARED_BLAME = 0.5
_WAIT_FOR_EACH_LOSS = 45  # Until Slurm's own two minutes are shorter.


def count_losses(view: View, crashed: Iterable[str]) -> Iterator[Action]:
    blames: dict[Job, float] = {}
    for name in crashed:
        running = (job for job in view.jobs_on.get(name, ()) if job.state == "RUNNING")
        jobs = [*running, *view.evicted.get(name, ())]
        for job in jobs:
            blames[job] = max(blames.get(job, 0), 1 if len(jobs) == 1 else _SHARED_BLAME)
    for job, blame in blames.items():
        old = view.records.losses.get(job.id) or Losses(job.id, 0, 0, -1, 0)
        if job.is_batch and job.restarts > old.restarts:
            until = view.now + _WAIT_FOR_EACH_LOSS * old.count
            yield Save(Losses(job.id, old.count + 1, old.blame + blame, job.restarts, until))


def hold_jobs_that_keep_losing_nodes(view: View) -> Iterator[Action]:
    jobs = {job.id: job for job in view.slurm.jobs} if view.records.losses else {}
    for losses in view.records.losses.values():
        job = jobs.get(losses.id)
        if not job or (losses.is_held and not job.is_held):  # Its release clears the count.
            yield Forget(losses)
        elif losses.blame < _MOST_BLAME or losses.is_held:
            continue
        elif job.is_held:
            note = f"job {job.handle} is held, as {losses.count} nodes have died under it"
            yield Save(replace(losses, is_held=True), note)
        elif job.state == "PENDING" or (_has_begun_again(job, losses) and not job.has_hold):
            yield HoldJob(job.handle)


def _has_begun_again(job: Job, losses: Losses) -> bool:
    """With `requeue_delay` or an expedited requeue, no pass may ever find it waiting."""
    return job.restarts > losses.restarts and job.state in ("CONFIGURING", "RUNNING")


def must_wait(view: View, job: Job) -> bool:
    losses = view.records.losses.get(job.id)
    return losses is not None and (view.now < losses.until or losses.blame >= _MOST_BLAME)


def why_held(view: View, job: Job) -> str:
    losses = view.records.losses.get(job.id)
    if not losses or not losses.is_held:
        return ""
    return f"held, as its node has died under it {losses.count} times (Code:NodeFailures)"
