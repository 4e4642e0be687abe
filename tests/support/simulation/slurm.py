"""A model of slurmctld in each release. `test_slurm_model.py` holds it against the real one."""

import math
import re
from dataclasses import dataclass, field

from slurmtide.runtime.slurm.nodelists import expand

SUSPEND_TIMEOUT = 120
SLURMD_TIMEOUT = 180
REQUEUE_DELAY = 120


@dataclass(frozen=True)
class Traits:
    """From Slurm itself, and not from the product's table of releases."""

    drops_instance_at_power_up: bool = False
    prefers_up_to_booting: bool = False
    pings_off_nodes_at_resume: bool = True
    times_reboot_by_partition: bool = False
    knows_requeue_options: bool = False
    refusal_of_a_state: str = "Invalid node state specified"


TRAITS = {
    "24.11": Traits(),
    "26.05": Traits(
        drops_instance_at_power_up=True,
        prefers_up_to_booting=True,
        pings_off_nodes_at_resume=False,
        times_reboot_by_partition=True,
        knows_requeue_options=True,
        refusal_of_a_state="Invalid node state transition",
    ),
}


@dataclass(eq=False)
class Node:
    name: str
    cpus: int
    weight: int
    partitions: list = field(default_factory=list)
    flags: set = field(default_factory=lambda: {"POWERED_DOWN"})
    down: bool = False
    reason: str = ""
    reason_by: str = ""
    reason_time: float = 0
    instance: str = ""  # The one that has registered.
    instance_id: str = ""  # The one that Slurm shows.
    jobs: list = field(default_factory=list)
    since: float = 0
    last_busy: float = 0
    boot_time: float = 0
    silent_since: float = math.inf
    completing_until: float = 0
    idle_timeout: float = math.inf
    boot_timeout: float = math.inf
    times_wanted: int = 0

    @property
    def is_up(self):
        return self.flags.isdisjoint(("POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"))

    @property
    def is_wanted(self):
        off_but_asked = "POWERED_DOWN" in self.flags and (self.jobs or "POWER_UP" in self.flags)
        return "POWERING_UP" in self.flags or bool(off_but_asked)

    @property
    def is_usable(self):
        barred = ("DRAIN", "POWERING_DOWN", "POWER_DOWN", "COMPLETING", "REBOOT_ISSUED")
        silent = "NOT_RESPONDING" in self.flags and self.is_up
        return not self.down and not silent and self.flags.isdisjoint(barred)

    @property
    def free_cpus(self):
        return self.cpus - sum(job.cpus or self.cpus for job in self.jobs)

    @property
    def state(self):
        base = "IDLE" if not self.jobs else "MIXED" if self.free_cpus else "ALLOCATED"
        return "+".join(["DOWN" if self.down else base, "CLOUD", *sorted(self.flags)])


@dataclass(eq=False)
class Job:
    id: int
    partition: str
    size: int
    seconds: float
    cpus: int | None  # On each node. None takes the whole node.
    batch: bool
    requeue: bool
    epilog: float
    submit_time: float
    eligible_time: float
    state: str = "PENDING"
    nodes: list = field(default_factory=list)
    start_time: float = 0
    restarts: int = 0
    comment: str = ""
    starts: list = field(default_factory=list)
    signals: list = field(default_factory=list)
    user: str = "alice"
    uid: int = 0
    account: str = ""
    memory_mib: int = 0  # On each node.
    end_time: float = 0
    held: tuple = ()  # The nodes of its last run.
    listed: tuple = ()  # All the partitions that it names. `partition` is the one that it runs in.
    named: tuple = ()  # As with -w, where it takes `size` of them.
    is_on_hold: bool = False
    kills: str = ""  # What it does to its node: "instance" ends that, and "kernel" hangs it.
    fails_epilog: bool = False

    @property
    def is_over(self):
        return self.state not in ("PENDING", "CONFIGURING", "RUNNING")


class SlurmModel:
    def __init__(
        self, slurm_conf, version, clock, on_hint=lambda: None, on_eviction=lambda job, cause: None
    ):
        self.clock = clock
        self.nodes, self.jobs, self.partitions, self.inactive = {}, [], {}, set()
        self.hint, self._evicted = on_hint, on_eviction
        self.removed, self.draining = [], set()
        self.reservations = {}  # By name: its nodes' names, and its partition or "".
        self.on_end = self.on_start = lambda job: None
        self.reconfigure(slurm_conf, version)

    def reconfigure(self, slurm_conf, version):
        """A node that leaves the file ends its jobs. So does a partition."""
        self.traits = TRAITS[version]
        options = re.findall(r"(?m)^SchedulerParameters=(\S+)", slurm_conf)[0].split(",")
        known = dict(
            each.partition("=")[::2] for each in options * self.traits.knows_requeue_options
        )
        self._requeue_delay = int(known.get("requeue_delay", REQUEUE_DELAY))
        self._requeues_on_resume_failure = "requeue_on_resume_failure" in known
        before, self.nodes, self.partitions, self.draining = self.nodes, {}, {}, set()
        lines = [
            dict(word.split("=", 1) for word in line.split())
            for line in slurm_conf.splitlines()
            if line.startswith(("NodeName=", "PartitionName=", "SuspendExcNodes="))
        ]
        self.exempt = {name for line in lines for name in expand(line.get("SuspendExcNodes", ""))}
        self.exempt_states = set(re.findall(r"(?m)^SuspendExcStates=(\w+)$", slurm_conf))
        self.reboot_timeout = int(
            dict(re.findall(r"(?m)^(\w+)=(\d+)$", slurm_conf)).get("ResumeTimeout", 60)
        )
        for line in lines:
            for name in expand(line.get("NodeName", "")):
                cpus, weight = int(line["CPUs"]), int(line["Weight"])
                node = self.nodes[name] = before.pop(name, None) or Node(name, cpus, weight)
                assert node.cpus == cpus or not node.is_up, f"6: {name} is reshaped while it is up"
                node.cpus, node.weight, node.partitions = cpus, weight, []
                node.idle_timeout = math.inf
            if line.get("State") == "DRAIN":
                self.draining.add(line["PartitionName"])
            if "PartitionName" in line:
                for node in self.add_partition(
                    line["PartitionName"], expand(line["Nodes"].strip('"'))
                ):
                    if "ResumeTimeout" not in line:
                        continue
                    node.boot_timeout = int(line["ResumeTimeout"])
                    if line["SuspendTime"] != "INFINITE":
                        node.idle_timeout = int(line["SuspendTime"])
        self.removed += before.values()
        for job in self.jobs:
            names = {*job.named, *(node.name for node in job.nodes)}
            lost = {*job.listed} - self.partitions.keys() or names - self.nodes.keys()
            assert job.is_over or not lost, f"6: a reconfigure has ended job {job.id}"
        for name, (nodes, partition) in self.reservations.items():
            is_whole = {*nodes} <= self.nodes.keys() and partition in ("", *self.partitions)
            assert is_whole, f"6: a reconfigure has broken the reservation {name}"

    def delete_partition(self, name):
        """Returns False if Slurm refuses."""
        used = {job.partition for job in self.jobs if not job.is_over}
        if name in used | {partition for _, partition in self.reservations.values()}:
            return False
        del self.partitions[name]
        for job in self.jobs:
            job.listed = tuple(each for each in job.listed if each != name)
        return True

    def move(self, job, partition):
        """As `scontrol update partition=`, and with no nodes named."""
        job.partition, job.listed, job.named = partition, (partition,), ()

    def add_partition(self, name, node_names):
        self.partitions[name] = [self.nodes[each] for each in node_names]
        for node in self.partitions[name]:
            node.partitions.append(name)
        return self.partitions[name]

    def submit(
        self,
        partition=None,
        *,
        nodes=1,
        seconds=10,
        cpus=None,
        batch=True,
        requeue=True,
        epilog=0,
        **more,
    ):
        now, partition = self.clock(), partition or next(iter(self.partitions))
        listed = tuple(partition.split(","))
        partition, more["listed"] = listed[0], listed
        assert {*listed} - self.draining, "sbatch refuses this"
        self.jobs.append(
            Job(
                len(self.jobs) + 1,
                partition,
                nodes,
                seconds,
                cpus,
                batch,
                requeue,
                epilog,
                now,
                now,
                **more,
            )
        )
        return self.jobs[-1]

    def cancel(self, job):
        if not job.is_over:
            self._release(job, "CANCELLED")

    def register(self, name, instance, *, too_small=False):
        node, now = self.nodes[name], self.clock()
        if "POWERING_DOWN" in node.flags:
            return
        if "POWERING_UP" not in node.flags or not self.traits.drops_instance_at_power_up:
            node.instance_id = instance
        if "REBOOT_ISSUED" in node.flags:
            node.down, node.reason = False, ""
        elif "POWERING_UP" not in node.flags:
            self.set_down(node, "Node unexpectedly rebooted", "slurm")
        node.flags -= {"POWERING_UP", "POWERED_DOWN", "NOT_RESPONDING", "REBOOT_ISSUED"}
        node.instance, node.boot_time, node.last_busy, node.silent_since = (
            instance,
            now,
            now,
            math.inf,
        )
        if too_small:
            node.flags |= {"DRAIN", "INVALID_REG"}
            node.reason, node.reason_by = (
                "Low RealMemory (reported:100 < 90.00% of configured:3635)",
                "slurm",
            )
            self._evict_all(node, "bad registration")
        self.hint()

    def falls_silent(self, instance):
        for node in self.nodes.values():
            if node.instance == instance:
                node.silent_since = min(node.silent_since, self.clock())

    def set_down(self, node, reason, by):
        node.down = True
        if by == "root" or not node.flags & {"DRAIN"}:
            node.reason, node.reason_by, node.reason_time = reason, by, self.clock()
        self._evict_all(node, reason)
        node.flags.discard("COMPLETING")

    def set_state(self, node, state, reason=None):
        """As `scontrol update`. Returns False for a change that Slurm refuses."""
        if state == "down":
            self.set_down(node, reason, "root")
        elif state == "drain":
            node.flags.add("DRAIN")
            node.reason, node.reason_by, node.reason_time = reason, "root", self.clock()
            if "POWERING_UP" in node.flags or "POWERED_DOWN" in node.flags:
                self._evict_all(node, reason)
        elif state == "idle":
            node.down = False
            node.flags.discard("DRAIN")
            if node.is_up and not node.jobs:
                node.last_busy = self.clock()
        elif state == "resume":
            return self._resume(node)
        elif state == "power_up":
            if "POWERED_DOWN" in node.flags:
                node.times_wanted += not node.is_wanted
                node.flags.add("POWER_UP")
        elif state in ("power_down", "power_down_force"):
            if state == "power_down_force":
                self._evict_all(node, "forced power-down")
                node.flags.discard("POWERING_UP")
            if "POWERING_DOWN" not in node.flags:
                node.flags.add("POWER_DOWN")
        else:
            raise AssertionError(f"the model has no state {state}")
        return True

    def evict(self, job, cause, *, at_resume=False):
        self._evicted(job, cause)
        may_requeue = job.requeue or (at_resume and self._requeues_on_resume_failure)
        self._release(job, "PENDING" if job.batch and may_requeue else "NODE_FAIL")
        if job.state == "PENDING":
            job.restarts += 1
            job.submit_time = self.clock()
            job.eligible_time = job.submit_time + self._requeue_delay + 1

    def tick(self):
        now = self.clock()
        for node in self.nodes.values():
            self._power(node, now)
        for job in self.jobs:
            if job.state == "PENDING" and job.eligible_time <= now and not job.is_on_hold:
                for name in job.listed:
                    if job.state == "PENDING" and name not in self.inactive:
                        self._allocate(job, name, now)
            if job.state == "CONFIGURING" and all(node.is_up for node in job.nodes):
                job.state, job.start_time = "RUNNING", now
                job.starts.append(now)
                self.on_start(job)
            finished = job.state == "RUNNING" and now >= job.start_time + job.seconds
            if finished and all(node.silent_since > now for node in job.nodes):
                self._release(job, "COMPLETED")

    def _resume(self, node):
        if "INVALID_REG" in node.flags or not (
            node.down or node.flags & {"DRAIN", "POWERING_DOWN"}
        ):
            return False
        if "POWERING_DOWN" in node.flags:
            node.flags = node.flags - {"POWERING_DOWN"} | {"POWERED_DOWN"}
            node.instance_id = ""
        is_pinged = self.traits.pings_off_nodes_at_resume or "POWERED_DOWN" not in node.flags
        if is_pinged and (node.down or "DRAIN" in node.flags):
            node.flags.add("NOT_RESPONDING")
        return self.set_state(node, "idle")

    def _evict_all(self, node, cause):
        for job in list(node.jobs):
            self.evict(job, cause, at_resume=node.is_wanted and job.state == "CONFIGURING")

    def _release(self, job, state):
        now = self.clock()
        for node in job.nodes:
            node.jobs.remove(job)
            node.last_busy = now
            if node.is_up and not node.down and job.state == "RUNNING":
                node.flags.add("COMPLETING")
                node.completing_until = now + job.epilog
                if job.fails_epilog:
                    node.flags.add("DRAIN")
                    node.reason, node.reason_by = "Epilog error", "slurm"
        job.state, job.held, job.nodes, job.end_time = state, tuple(job.nodes), [], now
        self.on_end(job)

    def _allocate(self, job, partition, now):
        reserved = {name for nodes, _ in self.reservations.values() for name in nodes}
        fitting = [
            n
            for n in self.partitions[partition]
            if n.is_usable
            and n.free_cpus >= (job.cpus or n.cpus)
            and n.name not in reserved
            and (not job.named or n.name in job.named)
        ]
        if len(fitting) >= job.size:
            fitting.sort(key=self._rank)
            job.partition = partition
            job.state, job.nodes, job.start_time = "CONFIGURING", fitting[: job.size], now
            for node in job.nodes:
                node.times_wanted += not node.is_wanted and not node.is_up
                node.jobs.append(job)
            self.hint()

    def _rank(self, node):
        """Slurm ranks a node that is powered down after all others, whatever it weighs."""
        is_later = self.traits.prefers_up_to_booting and not node.is_up
        return not (node.is_up or node.is_wanted), is_later, node.weight, not node.is_up

    def _time_for_reboot(self, node):
        return node.boot_timeout if self.traits.times_reboot_by_partition else self.reboot_timeout

    def _power(self, node, now):
        flags = node.flags
        if "COMPLETING" in flags and now >= node.completing_until and node.silent_since > now:
            flags.discard("COMPLETING")
        idle = not node.jobs and "COMPLETING" not in flags
        expired = (
            node.is_up
            and now - node.last_busy > node.idle_timeout
            and node.name not in self.exempt
            and flags.isdisjoint(self.exempt_states)
            and "REBOOT_ISSUED" not in flags
        )
        if idle and "POWERING_UP" not in flags and ("POWER_DOWN" in flags or expired):
            flags -= {"DRAIN"} if "POWER_DOWN" in flags else set()
            flags -= {"POWER_DOWN", "POWERED_DOWN", "POWER_UP", "NOT_RESPONDING", "INVALID_REG"}
            flags.add("POWERING_DOWN")
            node.since, node.instance, node.instance_id, node.silent_since = now, "", "", math.inf
        elif "POWERED_DOWN" in flags and node.is_wanted:
            flags -= {"POWERED_DOWN", "POWER_UP"}
            flags |= {"POWERING_UP", "NOT_RESPONDING"}
            node.since = now
        elif "POWERING_UP" in flags and now - node.since > node.boot_timeout:
            self.set_down(node, "ResumeTimeout reached", "slurm")
            node.flags = flags - {"POWERING_UP", "POWER_DOWN"} | {"POWERED_DOWN"}
            node.instance_id = ""
        elif "REBOOT_ISSUED" in flags and now - node.since > self._time_for_reboot(node):
            flags.discard("REBOOT_ISSUED")
            self.set_down(node, "reboot timed out", "slurm")
        else:
            if "POWERING_DOWN" in flags and now - node.since > SUSPEND_TIMEOUT:
                node.flags, node.instance_id = flags - {"POWERING_DOWN"} | {"POWERED_DOWN"}, ""
            elif node.is_up and node.silent_since > now and "REBOOT_ISSUED" not in flags:
                flags.discard("NOT_RESPONDING")
            elif now - node.silent_since > SLURMD_TIMEOUT / 2 and node.is_up:
                flags.add("NOT_RESPONDING")
                if now - node.silent_since > SLURMD_TIMEOUT and not node.down:
                    self.set_down(node, "Not responding", "slurm")
            return
        self.hint()
