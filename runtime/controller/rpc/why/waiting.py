"""Why a job waits."""

import pwd
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .....contracts.status import PoolStatus, Status
from .....errors import SlurmtideError
from ....manager.rules.jobs import note_of
from ....slurm.client import Slurm
from ....slurm.job_details import JobDetails
from ....slurm.nodelists import expand, fold
from ....slurm.references import references
from ....slurm.state import Job
from ..amounts import span
from ..budget_text import explain_budget
from ..license_text import explain_licenses
from ..status_text import pool_limits, removed_queues, warnings
from .limits import Limit, explain_limit
from .nodes import failed_boots, last_lines, node_sentence
from .reasons import REASONS, WANT_OF_NODES, name_of

_MOST_NODES = 5
_BUDGET_REASON = "AssocGrpJobsLimit"


@dataclass(frozen=True)
class WaitingJob:
    """What the texts of `reasons.py` may name. Slurm is asked only for what one does."""

    job: Job
    slurm: Slurm
    status: Status
    now: float

    @property
    def handle(self) -> str:
        return self.job.handle

    @cached_property
    def details(self) -> JobDetails:
        found = self.slurm.details(self.handle)
        if not (waiting := [each for each in found if each.state == "PENDING"]):
            raise SlurmtideError(f"Job {self.handle} has just stopped waiting. Ask again.")
        return waiting[0]

    @cached_property
    def queues(self) -> dict[str, dict[str, str]]:
        every = self.slurm.settings("partitions")
        return {name: every.get(name, {}) for name in self.job.partitions}

    @property
    def queue(self) -> dict[str, str]:
        """The limits of its queues."""
        keys = "MaxMemPerCPU", "MaxMemPerNode", "MaxNodes", "MaxTime", "MinNodes", "TotalNodes"
        values = {key: [own.get(key, "UNLIMITED") for own in self.queues.values()] for key in keys}
        return {key: " or ".join(dict.fromkeys(each)).lower() for key, each in values.items()}

    @property
    def pools(self) -> list[PoolStatus]:
        queues = {*self.job.partitions}
        return [pool for pool in self.status["pools"] if queues.intersection(pool["queues"])]

    @property
    def request(self) -> str:
        tres, features = self.details.tres, self.details.features
        amounts = [f"{name}={n:.0f}{'M' * (name == 'mem')}" for name, n in tres.items()]
        amounts = [amount for amount in amounts if not amount.startswith("billing=")]
        return ", ".join(amounts + [f"features {features}"] * bool(features))

    @property
    def beginning(self) -> str:
        left = span(self.job.eligible_time - self.now)
        if self.job.restarts:
            return f"It has been requeued, and Slurm lets it start again in {left} at the latest."
        return f"Its start time comes in {left}."

    @property
    def nodes_in_use(self) -> str:
        if not (most := sum(pool["max"] for pool in self.pools)):
            return ""
        busy = sum(pool["nodes"].get(n, 0) for pool in self.pools for n in ("busy", "booting"))
        return f"Its queue may have {most} nodes, and {busy} are busy or booting."

    @property
    def licenses(self) -> str:
        known, counts = self.slurm.settings("licenses"), self.status.get("licenses", {})
        wanted = [each.partition(":")[0] for each in re.split("[,;|]", self.details.licenses)]
        used = {name: int(known[name]["Used"]) for name in wanted if name in known}
        plain = (
            f"Licence {name}: of {known[name]['Total']}, jobs have {n}."
            for name, n in used.items()
            if name not in counts
        )
        asked = f"It asks for {self.details.licenses}."
        return " ".join([asked, *plain, *explain_licenses(counts, used, self.now)])


def explain_reason(waiting: WaitingJob) -> str:
    reason = waiting.job.reason
    if text := REASONS.get(name_of(reason)):
        return text.format(job=waiting).strip()
    if limit := Limit.of(reason):
        budgets = waiting.status.get("account_budgets", ()) if reason == _BUDGET_REASON else ()
        if spent := explain_budget(budgets, waiting.details.account):
            return spent
        return explain_limit(limit, waiting.details, waiting.queues, waiting.slurm.limits())
    return f"Slurm's reason: {reason}."  # A plugin or a job-submit rule may give any.


def explain_wait(waiting: WaitingJob) -> Iterator[str]:
    job, status, now = waiting.job, waiting.status, waiting.now
    pools = {f"{pool['queue']}/{pool['pool']}" for pool in waiting.pools}
    is_chosen = job.reason == "BeginTime" and not job.restarts
    wants_nodes = name_of(job.reason) in WANT_OF_NODES and not is_chosen
    limits = list(pool_limits(status, now, pools)) if wants_nodes else []
    cause = _why_it_cannot_start(job)
    if not cause and limits and job.reason != "BeginTime":
        cause = "Its queue has fewer nodes than usual."
    yield f"Job {job.handle} is waiting. {cause or explain_reason(waiting)}"
    yield from limits
    yield from removed_queues(status, job.partitions)
    for ref in references([job], (), {*expand(status["retired"]["nodes"])}, set()):
        yield f"It names {fold(ref.nodes)}, which a deploy has removed or reshaped."
    if wants_nodes:
        barred = [
            name
            for name, node in status["nodes"].items()
            if node["pool"] in pools and ("check" in node or node["condition"] == "drained")
        ]
        yield from (node_sentence(status, name, now) for name in barred[:_MOST_NODES])
        yield from failed_boots(status, pools, now)
    yield from warnings(status, now)


def explain_start(status: Status, job: Job, now: float) -> Iterator[str]:
    yield f"Job {job.handle} has its nodes, and starts when they are up."
    nodes = status["nodes"]
    booting = [
        name for name in job.nodes if name in nodes and nodes[name]["condition"] == "booting"
    ]
    yield from (node_sentence(status, name, now) for name in booting[:_MOST_NODES])
    pools = {nodes[name]["pool"] for name in booting}
    yield from pool_limits(status, now, pools)
    yield from failed_boots(status, pools, now) or last_lines({*booting}, job.submit_time, now)
    yield from warnings(status, now)


def _why_it_cannot_start(job: Job) -> str:
    """Where Slurm's own reason would mislead."""
    try:
        pwd.getpwuid(int(job.uid or 0))
    except KeyError:
        return (
            f"Its user, with the uid {job.uid}, is unknown to the cluster, so it cannot start. "
            "Put the user back and run `scontrol release`, or cancel it."
        )
    if job.is_held and (note := note_of(job)).startswith("held"):
        return (
            f"slurmtide has it {note}. It may be the cause, or another job there. "
            f"`scontrol release {job.handle}` lets it try again."
        )
    return ""
