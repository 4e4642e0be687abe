"""One side's cluster for one run: a real slurmctld, its manager, and the modelled AWS."""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..config.catalog.slurm_releases import DEFAULT, SlurmRelease
from ..localcloud.ec2.types import Instance, Machines
from ..runtime import paths
from .aws import PENDING_SECONDS, Aws
from .ours import Ours
from .peer import Peer
from .sandbox import BenchmarkError, Sandbox, wait_for, write_layer
from .shape import Shape
from .tuning import tuned_job_options, tuned_settings

OURS, PEER, BEST_EFFORT = "slurmtide", "ParallelCluster", "ParallelCluster, best-effort"
TUNED = "ParallelCluster, tuned"

_LOG = "/var/log/slurm/slurmctld.log"
# For both sides. A slurmd here has no cgroups and not its type's size, and shares its host.
_LOCAL = {
    "SlurmdParameters": "config_overrides",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "SlurmctldLogFile": _LOG,
    "SlurmdLogFile": "/var/log/slurm/slurmd.log",
    "SlurmdSpoolDir": "/var/spool/slurmd-%n",
    "SlurmdPidFile": "/run/slurmd-%n.pid",
}
# Power saving needs its programs, so those do nothing. An empty value takes the key out.
_NO_HOOKS = {
    **dict.fromkeys(("ResumeProgram", "SuspendProgram", "ResumeFailProgram"), "/usr/bin/true"),
    **dict.fromkeys(("JobSubmitPlugins", "JobCompType", "Prolog", "TaskProlog"), ""),
    **dict.fromkeys(("JobContainerType", "PrologFlags", "JobAcctGatherType"), ""),
}
_FIRST_PORT = 20_000


@dataclass(frozen=True, slots=True)
class Trial:
    side: str
    folder: Path
    layers: tuple[str, ...]
    scale: float
    samples: int  # For a case that takes all its samples from one cluster.
    # Each is from 0 to 1, and over the runs of a case each covers that range evenly.
    start_phase: float
    job_phase: float
    boot_phase: float
    slurm: SlurmRelease = DEFAULT
    tick_phase: float = 0.5  # Slurm schedules on each whole second of the clock.

    def scaled(self, count: int, least: int = 1) -> int:
        return max(round(count * self.scale), least)


class _Slurmds(Machines):
    """An instance that boots for a while, reads its name from the table, and starts slurmd."""

    def __init__(self, sandbox: Sandbox, aws: Aws, seconds: float) -> None:
        self._sandbox, self._aws, self._seconds = sandbox, aws, seconds
        self._one_at_a_time = threading.Lock()

    def power_on(self, instance: Instance) -> None:
        threading.Thread(target=self._boot, args=(instance,), daemon=True).start()

    def _boot(self, instance: Instance) -> None:
        time.sleep(self._seconds - PENDING_SECONDS)
        node = wait_for(lambda: self._aws.table.node_of.get(instance.id), "a node's name")
        with self._one_at_a_time:  # They share this machine's cores.
            self._sandbox.detach("node", f"slurmd -D -b -N {node} --instance-id {instance.id}")
            time.sleep(0.15)


def _side(name: str, shape: Shape, slurm: SlurmRelease) -> Ours | Peer:
    if name == OURS:
        return Ours(shape, slurm)
    our_conf = name == TUNED and Ours(shape, slurm).files()[str(paths.SLURM_CONF)]
    settings = tuned_settings(our_conf, slurm) if our_conf else {}
    return Peer(shape, slurm, "all-or-nothing" if name == PEER else "best-effort", settings)


class Cluster:
    def __init__(self, trial: Trial, shape: Shape) -> None:
        self.side = _side(trial.side, shape, trial.slurm)
        self.aws = Aws(self.side.template_tags, self.side.binding_in)
        self.sandbox: Sandbox
        self._trial = trial

    @contextmanager
    def running(
        self,
        *,
        boot_seconds: float | None = None,
        files: Mapping[str, str] | None = None,
        is_bare: bool = False,
        prepare: Callable[[], None] = lambda: None,
    ) -> Iterator[None]:
        """Without `boot_seconds`, instances are hollow: nothing in them ever registers.

        A bare Slurm has none of our hooks, and a manager that is frozen. `prepare` runs
        when the sandbox is there, and neither Slurm nor the manager has started.
        """
        trial, own = self._trial, self.side.files()
        for path in (each for each in own if each.endswith("/slurm.conf")):
            own[path] = _localized(
                own[path], _NO_HOOKS if is_bare else {}, boot_seconds is not None
            )
        own["/etc/slurm/cgroup.conf"] = "CgroupPlugin=disabled\n"
        layer = write_layer(trial.folder / "layer", {**own, **(files or {})})
        with Sandbox.up(trial.folder, [layer, *trial.layers]) as self.sandbox:
            # The model's threads inherit this. The sandbox keeps all the cores.
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
            self.aws.serve()
            if boot_seconds is not None:
                self.aws.ec2.machines = _Slurmds(self.sandbox, self.aws, boot_seconds)
            try:
                self.sandbox.use(trial.slurm)
                self.side.prepare(self.sandbox)
                prepare()
                self._start()
                if is_bare:
                    self.sandbox.run(f"kill -STOP {self.sandbox.pid('manager')}")
                yield
            except BenchmarkError as error:
                logs = f"{_LOG} /var/log/parallelcluster/*.log {self.sandbox.shared}/*.log"
                error.add_note(self.sandbox.run(f"tail -n 20 {logs} | cut -c-300"))
                raise

    def _start(self) -> None:
        def answers() -> bool:
            with suppress(BenchmarkError):
                return bool(self.sandbox.run("/usr/bin/scontrol ping"))
            return False

        self.sandbox.detach("controller", "prlimit --nofile=$(ulimit -Hn) slurmctld -D")
        wait_for(answers, "slurmctld", 60)
        # Slurm's timers and the manager's loop must not be in step with each other, or with jobs.
        time.sleep(self._trial.start_phase * self.side.loop_seconds / 2)
        self.side.start(self.sandbox)
        self.side.wait_until_ready(self.sandbox)
        time.sleep(self._trial.job_phase * self.side.loop_seconds)
        time.sleep((self._trial.tick_phase - time.time()) % 1)

    def submit(self, *options: str, script: str = "sleep 3000") -> float:
        """Each of `options` makes a job. Returns the time at which the first sbatch started."""
        each = f"sbatch -Q --chdir={self.sandbox.shared} --wrap '{script}'"
        if self._trial.side == TUNED:
            each += tuned_job_options(self._trial.slurm)
        lines = ["echo $EPOCHREALTIME", *(f"{each} {own}" for own in options)]
        return float(self.sandbox.run("\n".join(lines)))

    def submit_together(self, queue: str, *options: str) -> None:
        """So that Slurm allocates them in one go, however long the sbatch calls take."""
        self.sandbox.run(f"scontrol update partitionname={queue} state=down")
        self.submit(*options)
        self.sandbox.run(f"scontrol update partitionname={queue} state=up")

    def first_line(self, job: int) -> str:
        path = self.sandbox.shared / f"slurm-{job}.out"
        return wait_for(lambda: self.sandbox.read(path), f"the output of job {job}").strip()

    def logged(self, pattern: str) -> list[tuple[float, *tuple[str, ...]]]:
        """The time of each such line of slurmctld's, with the pattern's groups."""
        lines = re.finditer(rf"^\[(\S+)\] .*?{pattern}", self.sandbox.read(_LOG), re.MULTILINE)
        return [
            (datetime.fromisoformat(each[1]).replace(tzinfo=UTC).timestamp(), *each.groups()[1:])
            for each in lines
        ]

    def allocations(self) -> list[tuple[float, *tuple[str, ...]]]:
        """Each with its job and its nodes."""
        return self.logged(r"(?:Allocate|Started) JobId=(\S+) .*?(?:NodeList=| on )(\S+)")

    def cpu(self) -> dict[str, float]:
        """Seconds so far. `commands` are the manager's children, and `hooks` are Slurm's."""
        processes, children = self.sandbox.processes(), defaultdict(list)
        for pid, each in processes.items():
            children[each.parent].append(pid)

        def below(pid: int) -> float:
            living = (processes[each].cpu + below(each) for each in children[pid])
            return processes[pid].reaped_cpu + sum(living)

        manager, used = self.sandbox.pid("manager"), {"hooks": 0.0, "slurmctld": 0.0}
        if manager not in processes:
            raise BenchmarkError("The manager has ended.")
        for pid, each in processes.items():
            if each.name == "slurmscriptd" and processes[each.parent].name == "slurmctld":
                used["hooks"] += each.cpu + below(pid)
                used["slurmctld"] += processes[each.parent].cpu
        own = {"manager": processes[manager].cpu, "commands": below(manager)}
        return own | used | {"model": time.process_time()}


def _localized(conf: str, changes: Mapping[str, str], ports: bool) -> str:
    lines = [f"{key}={value}" for key, value in {**_LOCAL, **changes}.items() if value]
    port = _FIRST_PORT
    for line in conf.splitlines():
        if ports and (nodes := re.match(r"NodeName=\S+\[1-(\d+)\]", line)):
            line += f" Port=[{port}-{port + int(nodes[1]) - 1}]"
            port += int(nodes[1])
        if line.partition("=")[0] not in (*_LOCAL, *changes):
            lines.append(line)
    return "\n".join([*lines, ""])
