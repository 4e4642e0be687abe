"""The status document in plain sentences."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ...config.model import Pool
from .. import paths
from ..slurm.nodelists import expand, fold
from ..slurm.state import Job

Status = dict[str, Any]

_STALE_SECONDS = 30
_CONDITIONS = ("busy", "idle", "booting", "draining", "drained", "disabled", "off")
_FLEET = {
    "stopped": "The fleet is stopped, so no node starts. `slurmtide fleet start` starts it.",
    "paused": "The fleet is paused, so sick nodes stay. `slurmtide fleet start` ends that.",
}
_SLURM_REASONS = {
    "BeginTime": "Its start time has not come.",
    "Dependency": "It depends on a job that has not ended.",
    "JobHeldAdmin": "An admin has held it; `scontrol release` frees it.",
    "JobHeldUser": "Its user has held it; `scontrol release` frees it.",
    "Licenses": "The licences that it asks for are in use.",
    "Priority": "Jobs of higher priority come first.",
    "Resources": "Every node that could take it is in use.",
}


def _span(seconds: float) -> str:
    seconds = max(seconds, 0)
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"


def is_alive(status: Status, now: float) -> bool:
    return now - status["time"] <= _STALE_SECONDS and os.path.exists(
        f"/proc/{status['manager']['pid']}"
    )


def _warnings(status: Status, now: float) -> Iterator[str]:
    if not is_alive(status, now):
        yield (
            "The manager is not at work, so no node starts or ends. Its last news is "
            f"{_span(now - status['time'])} old. See `systemctl status slurmtide-manager`."
        )
    for each in status["manager"]["troubles"]:
        yield (
            f"The manager has had trouble with {each['what']} for {_span(now - each['since'])}: "
            f"{each['message']}"
        )
    if status["fleet"] in _FLEET:
        yield _FLEET[status["fleet"]]


def _limits(status: Status, now: float, pools: set[str] | None = None) -> Iterator[str]:
    for each in status["pools"]:
        name, limit = f"{each['queue']}/{each['pool']}", each["limit"]
        if pools is not None and name not in pools:
            continue
        if limit and limit["until"]:
            retry = (
                f"in {_span(limit['until'] - now)}" if limit["until"] > now else "with the next job"
            )
            yield (
                f"{name} is limited to {limit['nodes']} nodes by {limit['cause']} "
                f"({limit['code']}). It is tried again {retry}."
            )
        if not each["active"]:
            yield f"{name} is in no active partition, so none of its nodes is kept up."


def tell_status(status: Status, now: float) -> Iterator[str]:
    warnings = list(_warnings(status, now))
    yield from warnings or [f"{status['cluster']}: the fleet is running, and the manager is well."]
    rows = [["Queue", "Pool", "Min", "Max", *(each.capitalize() for each in _CONDITIONS)]]
    for each in status["pools"]:
        counts = [each["min"], each["max"], *(each["nodes"].get(name, 0) for name in _CONDITIONS)]
        rows.append([each["queue"], each["pool"], *map(str, counts)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if notes := [*_limits(status, now), *_notes(status, now)]:
        yield from ["", *notes]


def _removed(status: Status, queues: Iterable[str]) -> Iterator[str]:
    for name in sorted(set(queues).intersection(status["retired"]["queues"])):
        yield (
            f"The queue {name} has been removed, and stays until its jobs are gone. Those that "
            "wait will not start: move each with `scontrol update jobid=JOB partition=QUEUE`."
        )


def _notes(status: Status, now: float) -> Iterator[str]:
    yield from _removed(status, status["retired"]["queues"])
    for each in status["rolls"]:
        yield f"{each['queue']} is being rolled: {each['left']} to go, now {each['node']}."
    for each in status["holds"]:
        yield (
            f"On hold for {_span(each['until'] - now)}: {each['scope']} ({each['code']}). "
            f"{each['message']}"
        )
    for each in status["breakers"]:
        state = (
            "is open. When the cause is mended, run `slurmtide fleet reset`"
            if each["open"]
            else "is still closed"
        )
        yield (
            f"{each['pool']} has failed {each['failures']} times in a row ({each['code']}). Its "
            f"breaker {state}."
        )
    by_reason = defaultdict(list)
    for name, node in status["nodes"].items():
        if node["reason"]:
            by_reason[node["condition"], node["reason"]].append(name)
    for (condition, reason), names in by_reason.items():
        yield (
            f"{fold(names)}: {'drained by an admin' if condition == 'drained' else condition}: "
            f"{reason}"
        )
    for each in status["kept"]:
        why = (
            "failed to boot, and is kept for inspection"
            if each["state"] == "kept"
            else f"is {each['state']}, to be used again"
        )
        yield f"{each['instance']} (last {each['node']}) {why}."


def _node_sentence(status: Status, name: str, now: float) -> str:
    if not (node := status["nodes"].get(name)):
        return f"{name} is powered down. It starts when it is needed."
    on = f"{node['instance']} ({node['offering']})"
    match node["condition"]:
        case "booting" if node["instance"]:
            return f"{name} has been booting on {on} for {_span(now - node['since'])}."
        case "booting":
            return f"{name} is waiting for EC2 to give it an instance."
        case "drained":
            return (
                f"An admin has drained {name}: {node['reason']}. `scontrol update nodename={name} "
                "state=resume` returns it."
            )
        case "draining":
            return f"{name} takes no new job, and is replaced once it is empty: {node['reason']}"
        case "disabled" if name in expand(status["retired"]["nodes"]):
            return f"{name} is out of use: {node['reason']}."
        case "disabled":
            return f"{name} is out of use: {node['reason']}. It returns by itself."
    return f"{name} is {node['condition']}, on {on}."


def tell_node(status: Status, name: str, pool: Pool, now: float) -> Iterator[str]:
    yield _node_sentence(status, name, now)
    yield from _limits(status, now, {str(pool.id)})
    if consoles := sorted(paths.CONSOLES.glob(f"{name}.*.log"), key=os.path.getmtime):
        yield (
            f"A boot of it failed {_span(now - os.path.getmtime(consoles[-1]))} ago. That console "
            f"is in {consoles[-1]}."
        )
    yield from _warnings(status, now)


def tell_job(status: Status, job: Job, now: float) -> Iterator[str]:
    if job.is_starting:
        yield f"Job {job.handle} has its nodes, and starts when they are up."
        waiting = [
            name
            for name in job.nodes
            if status["nodes"].get(name, {}).get("condition") == "booting"
        ]
        yield from (_node_sentence(status, name, now) for name in waiting[:5])
        yield from _limits(status, now, {status["nodes"][name]["pool"] for name in waiting})
    elif job.state == "PENDING":
        pools = {
            f"{each['queue']}/{each['pool']}"
            for each in status["pools"]
            if not {*each["queues"]}.isdisjoint(job.partitions)
        }
        limits = list(_limits(status, now, pools))
        known = None if limits and job.reason == "Resources" else _SLURM_REASONS.get(job.reason)
        yield f"Job {job.handle} is waiting. " + (known or f"Slurm's reason: {job.reason}.")
        yield from limits
        yield from _removed(status, job.partitions)
    else:
        where = f" on {fold(job.nodes)}" if job.nodes else ""
        yield f"Job {job.handle} is {job.state.lower()}{where}."
        return
    yield from _warnings(status, now)
