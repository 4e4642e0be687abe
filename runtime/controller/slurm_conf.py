"""What goes into slurm.conf and cgroup.conf."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ...config import names
from ...config.model import Config, NodeShape
from ...resources.rendering import render
from .. import paths
from ..manager.layout import Layout
from ..settings import Settings
from ..slurm.nodelists import fold

_SLURM_DEFAULTS = {
    "SlurmctldParameters": "enable_configless,power_save_interval=0",
    # Without these, a job or a large array waits up to a minute before its nodes are asked for.
    "SchedulerParameters": "batch_sched_delay=0,default_queue_depth=5000,sched_interval=1",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU_Memory",
    "ProctrackType": "proctrack/cgroup",
    "TaskPlugin": "task/cgroup,task/affinity",
    "SlurmdTimeout": "180",
    "RebootProgram": "/usr/sbin/reboot",
    "MailProg": "/usr/bin/true",
    "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
    "SlurmdPidFile": "/run/slurm/slurmd.pid",
    "SlurmdSpoolDir": "/var/lib/slurm/slurmd",
}
_OPTION_LISTS = ("slurmctldparameters", "schedulerparameters")
_CGROUP_DEFAULTS = {"ConstrainCores": "yes", "ConstrainDevices": "yes", "ConstrainRAMSpace": "yes"}


@dataclass(frozen=True, slots=True)
class _Nodes:
    """A node line. It names CPUs alone: told of threads, Slurm gives each job a whole core."""

    names: str
    shape: NodeShape
    weight: int


@dataclass(frozen=True, slots=True)
class _Partition:
    name: str
    nodes: list[_Nodes]
    options: dict[str, object]


def slurm_conf(settings: Settings) -> str:
    config, layout = settings.config, Layout(settings)
    # Slurm's idle timer knows no spare nodes, so the manager keeps the time for pools with them.
    kept_up = [layout.static[pool.id] for pool in config.pools()]
    kept_up += [layout.dynamic[pool.id] for pool in config.pools() if pool.spare]
    # The nodes run the user's TaskProlog from inside ours.
    theirs = {k: value for k, value in config.slurm.settings.items() if k.lower() != "taskprolog"}
    return render(
        "controller/slurm.conf.j2",
        config=config,
        resources=settings.resources,
        names=names,
        paths=paths,
        kept_up=[fold(names) for names in kept_up if names],
        tunable=_overlaid(_SLURM_DEFAULTS, theirs),
        partitions=[_partition(name, layout) for name in layout.queues],
    )


def cgroup_conf(config: Config) -> str:
    return render(
        "controller/cgroup.conf.j2", tunable=_overlaid(_CGROUP_DEFAULTS, config.slurm.cgroup)
    )


def _overlaid(ours: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str]:
    lines = {key.lower(): (key, value) for key, value in ours.items()}
    for key, value in theirs.items():
        if key.lower() in _OPTION_LISTS and key.lower() in lines:
            options = f"{lines[key.lower()][1]},{value}".split(",")
            value = ",".join({each.partition("=")[0].lower(): each for each in options}.values())
        lines[key.lower()] = (key, value)
    return dict(lines.values())


def _partition(name: str, layout: Layout) -> _Partition:
    config, queue, is_removed = layout.config, layout.queues[name], name in layout.removed_queues
    # Slurm fills the lightest nodes first: those that are up anyway, then the smallest.
    pools = sorted(queue.pools.values(), key=lambda pool: (pool.shape.gpus, pool.shape.cpus))
    nodes = []
    for rank, pool in enumerate([] if is_removed else pools, 1):
        if static := layout.static[pool.id]:
            nodes.append(_Nodes(fold(static), pool.shape, rank))
        if dynamic := layout.dynamic[pool.id]:
            nodes.append(_Nodes(fold(dynamic), pool.shape, len(pools) + rank))
    retired = defaultdict(list)
    for node in layout.retired:
        if (pool := layout.pool_of[node]).id.queue == name:
            retired[pool.shape].append(node)
    nodes += [_Nodes(fold(names), shape, 2 * len(pools) + 1) for shape, names in retired.items()]

    options: dict[str, object] = {
        "Default": "YES" if queue.default and not is_removed else "NO",
        "SuspendTime": "INFINITE" if queue.idle_timeout.is_never else int(queue.idle_timeout),
        "ResumeTimeout": int(queue.boot_timeout),
    }
    if is_removed:
        options["State"] = "DRAIN"
    # With no default, a job that names no memory takes all of its node's.
    if not any(key.lower().startswith("defmemper") for key in config.slurm.settings):
        options["DefMemPerCPU"] = min(pool.shape.memory_mib // pool.shape.cpus for pool in pools)
    return _Partition(name, nodes, options)
