"""A node's boot and the whole cold start, on the local cloud, where instances really boot."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..localcloud.cloud import Cloud
from ..operations.local import rehearsal
from .cluster import Trial
from .sandbox import BenchmarkError
from .stopwatch import Load, Result

_CLUSTER = """
name: bench
region: us-east-1
users: {alice: {uid: 2001}}
queues: {compute: {pools: {first: {instance_types: c7i.large, max: 20}}}}
"""
# Each prints when the clock starts. User data writes that file before it does anything else.
_USER_DATA_BEGAN = "stat --format=%.3Y /etc/slurmtide/host.json"
_UNIT_BEGAN = (
    "systemctl show --value --property=InactiveExitTimestamp --timestamp=us+utc slurmtide-compute"
    " | date --file=- +%s.%N"
)


def baked_boot(trial: Trial) -> list[Result]:
    with _cluster(trial) as cloud:
        return [_boot(cloud, job, _USER_DATA_BEGAN) for job in _jobs(trial)]


def stock_boot(trial: Trial) -> list[Result]:
    with _cluster(trial, stock=True) as cloud:
        return [_boot(cloud, job, _USER_DATA_BEGAN) for job in _jobs(trial)]


def stopped_boot(trial: Trial) -> list[Result]:
    """The instance that tops the pool up boots beside each, on the same processors."""
    with _cluster(trial, "queues.compute.prewarm=1") as cloud:
        return [_start(cloud, job) for job in _jobs(trial)]


def stopped_boot_alone(trial: Trial) -> list[Result]:
    """The pool is at its `max`, so no top-up boots on these processors. On AWS none would."""
    sizes = (f"queues.compute.pools.first.{key}={trial.samples}" for key in ("prewarm", "max"))
    with _cluster(trial, *sizes) as cloud:
        _stopped(cloud, trial.samples)
        return [_start(cloud, job) for job in _jobs(trial)]


def _jobs(trial: Trial) -> range:
    return range(1, trial.samples + 1)


@contextmanager
def _cluster(trial: Trial, *overrides: str, stock: bool = False) -> Iterator[Cloud]:
    (path := Path(trial.folder, "cluster.yaml")).write_text(_CLUSTER)
    cloud = Cloud(f"bench-{os.getpid()}")
    try:
        rehearsal.up(cloud, path, (f"slurm.version={trial.slurm.version}", *overrides), stock=stock)
        yield cloud
    finally:
        cloud.stop()


def _stopped(cloud: Cloud, count: int) -> list[str]:
    deadline = time.monotonic() + 180
    while len(found := [i["id"] for i in cloud.instances() if i["state"] == "stopped"]) < count:
        if time.monotonic() > deadline:
            raise BenchmarkError(f"In 180 s, {len(found)} of {count} instances were prewarmed.")
        time.sleep(1)
    return found


def _start(cloud: Cloud, job: int) -> Result:
    stopped = _stopped(cloud, 1)
    result = _boot(cloud, job, _UNIT_BEGAN)
    if not any(i["id"] in stopped and "-dy-" in i["hostname"] for i in cloud.instances()):
        raise BenchmarkError("The job did not run on the prewarmed instance.")
    return result


def _boot(cloud: Cloud, job: int, began: str) -> Result:
    """Each job keeps its node, so the next needs a new one."""

    def run(script: str, user: str) -> list[str]:
        command = rehearsal.host_command(cloud, ["sh", "-c", script], user=user)
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()

    time.sleep(2 + os.urandom(1)[0] / 256)
    load = Load()
    script = f"date +%s.%N; {began}; sleep 3000"
    submitted = run(f"date +%s.%N; sbatch -Q --exclusive --wrap '{script}'", "alice")
    # One command does the waiting, as each costs the machine what a booting node needs.
    wait = f"until [ $(cat slurm-{job}.out 2>/dev/null | wc -l) = 2 ]; do sleep 0.5; done"
    printed = run(f"timeout 180 sh -c '{wait}'; cat slurm-{job}.out", "alice")
    if len(printed) != 2:
        raise BenchmarkError(f"In 180 s, job {job} printed only {printed}.")
    output, start = map(float, printed)
    lines = run("journalctl -u slurmctld -o short-unix", "root")
    registered = max(float(each.split()[0]) for each in lines if "now responding" in each)
    if not float(submitted[0]) < start < registered < output:
        raise BenchmarkError("The job did not run on a new node.")
    return {"seconds": registered - start, "whole": output - float(submitted[0]), **load.read()}
