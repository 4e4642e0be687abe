"""What goes into slurm.conf, and into the files beside it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ....config.model import Accounting, Config, OnPremises, Pool, Slurm
from ....contracts import names
from ....resources.rendering import render
from ... import paths
from ...manager.node_layout import NodeLayout
from ...settings import Settings
from ...slurm.nodelists import fold
from . import plugin
from .hooks import hook_lines

_SLURM_DEFAULTS = {
    "SlurmctldParameters": "enable_configless,power_save_interval=0",
    # Without these, a job or a large array waits up to a minute before its nodes are asked for.
    "SchedulerParameters": (
        "batch_sched_delay=0,default_queue_depth=5000,sched_interval=1,"
        "nohold_on_prolog_fail"  # The fault is the node's, and another may do.
    ),
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU_Memory",
    "ProctrackType": "proctrack/cgroup",
    "TaskPlugin": "task/cgroup,task/affinity",
    "JobContainerType": "job_container/tmpfs",  # 26.05's NamespaceType would stop a 24.11 node.
    "PrologFlags": "Contain",  # For the container, and for ssh into a job.
    "TmpFS": "/var/tmp",
    # The cgroup's own count would take in the page cache.
    "JobAcctGatherType": "jobacct_gather/linux",
    "JobAcctGatherFrequency": "task=5",
    "JobSubmitPlugins": plugin.NAME,
    # A deploy has the partitions down while it reconfigures. An admin's own state stays too.
    "ReconfigFlags": "KeepPartState",
    # With Slurm's own 10 s on top, and the plugin's round, a lost launch is found in a minute.
    "BatchStartTimeout": "25",
    # These ride out a stall of NFS. Slurm waits five times as long for a step that will not die.
    "MessageTimeout": "60",
    "SlurmdTimeout": "180",
    "SlurmdSyslogDebug": "error",  # Under a slurmd in the foreground, slurmstepd logs no other way.
    # A job gets its groups from slurmctld's cache, and a change of users brings no reconfigure.
    "GroupUpdateTime": "15",
    "JobFileAppend": "1",  # A requeue would otherwise erase the output of the run before.
    "RebootProgram": "/usr/sbin/reboot",
    "MaxArraySize": "50001",
    "MaxJobCount": "100000",  # Each task of an array counts.
    "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
    "SlurmdPidFile": "/run/slurm/slurmd.pid",
    "SlurmdSpoolDir": "/var/lib/slurm/slurmd",
}
_OPTION_LISTS = (
    "accountingstoragetres",
    "accountingstoreflags",
    "authaltparameters",
    "gres",
    "grestypes",
    "jobsubmitplugins",
    "prologflags",
    "reconfigflags",
    "schedulerparameters",
    "slurmctldparameters",
)
# Our own commands go on to other work, and the supervisor detects a hang by these timeouts.
_OF_OUR_COMMANDS = {"MessageTimeout": "10"}
_CGROUP_DEFAULTS = {"ConstrainCores": "yes", "ConstrainDevices": "yes", "ConstrainRAMSpace": "yes"}


@dataclass(frozen=True, slots=True)
class _Nodes:
    names: str
    pool: Pool
    options: dict[str, object]


@dataclass(frozen=True, slots=True)
class _Partition:
    name: str
    nodes: str
    options: dict[str, object]


def slurm_conf(settings: Settings, only: str | None = None) -> str:
    """`only` is the one controller to name, in the file that our own commands read."""
    config, layout = settings.config, NodeLayout(settings)
    kept_up = [layout.static[pool.id] for pool in config.pools()]
    kept_up += [layout.dynamic[pool.id] for pool in config.pools() if pool.has_spares]
    # The nodes run the user's TaskProlog from inside ours.
    theirs = {k: value for k, value in config.slurm.settings.items() if k.lower() != "taskprolog"}
    ours = _SLURM_DEFAULTS | _policy(config.slurm) | _services(settings)
    ours = _overlaid(ours, config.slurm.release.settings)
    ours |= _gpus(layout) | _locked_memory(layout) | _sites(config)
    ours |= _OF_OUR_COMMANDS if only else {}
    machines = config.on_premises.nodes if config.on_premises else {}
    return render(
        "controller/slurm.conf.j2",
        config=config,
        controllers=[host for host in settings.resources.controllers if only in (None, host.name)],
        names=names,
        paths=paths,
        kept_up=[*(fold(names) for names in kept_up if names), *machines],
        machines=machines,
        longest_boot=int(
            max(queue.boot_timeout for queue in layout.queues.values() if queue.pools)
        ),
        hooks=hook_lines(config.slurm.hooks),
        tunable=_overlaid(ours, theirs),
        node_lines=[line for name in layout.queues for line in _node_lines(name, layout)],
        partitions=[
            *(
                _partition(name, layout)
                for name in (*config.queues, *sorted(layout.removed_queues))
            ),
            *([_own_partition(config.on_premises, config.slurm)] if config.on_premises else []),
        ],
    )


def gres_conf(settings: Settings) -> str:
    """A GPU is named by its device file, which lets the cgroup keep other jobs off it."""
    layout = NodeLayout(settings)
    lines = (line for name in layout.queues for line in _node_lines(name, layout))
    ours = [(line.names, line.pool.gpu_model, line.pool.gpus) for line in lines if line.pool.gpus]
    return render("controller/gres.conf.j2", gpu_nodes=[*ours, *_own_gpus(settings.config)])


def topology_conf(settings: Settings) -> str:
    """A switch for each region, and none above them: Slurm then keeps each job in one."""
    config, nodes = settings.config, defaultdict(list)
    for name, pool in NodeLayout(settings).pool_of.items():
        nodes[pool.region].append(name)
    switches = {region: fold(names) for region, names in sorted(nodes.items())}
    if config.on_premises:
        switches["on-premises"] = ",".join(config.on_premises.nodes)
    return render("controller/topology.conf.j2", switches=switches)


def job_container_conf(settings: Settings) -> str:
    """Not for nodes that have jobs from before it: a further step of one would fail to join it."""
    pools, on_premises = NodeLayout(settings).pool_of.items(), settings.config.on_premises
    earlier = fold(name for name, pool in pools if pool.tmp_disk_mib is None)
    without = ",".join(filter(None, [earlier, *(on_premises.nodes if on_premises else ())]))
    return render("controller/job_container.conf.j2", paths=paths, without=without)


def has_own_container(config: Config) -> bool:
    keys = map(str.lower, config.slurm.settings)
    return not {"jobcontainertype", "namespacetype"}.isdisjoint(keys)


def cgroup_conf(config: Config) -> str:
    return render(
        "controller/cgroup.conf.j2", tunable=_overlaid(_CGROUP_DEFAULTS, config.slurm.cgroup)
    )


def logs_ended_jobs(settings: Settings) -> bool:
    """Slurm has room for one such log, and the admin's own comes before that for the cost."""
    config = settings.config
    is_kept = config.accounting and config.accounting.job_history == "file"
    is_set = not {"jobcomptype", "jobcomploc"}.isdisjoint(map(str.lower, config.slurm.settings))
    return not (is_kept or is_set or settings.resources.job_history_url)


def enforces_accounts(config: Config) -> bool:
    """Not if the admin has said how to enforce them, who may mean to keep other users out."""
    is_set = "accountingstorageenforce" in map(str.lower, config.slurm.settings)
    return bool(config.accounting and config.accounting.enforced) and not is_set


def _enforcement(accounting: Accounting | None) -> dict[str, object]:
    if not (accounting and accounting.enforced):
        return {}
    lines: dict[str, object] = {"AccountingStorageEnforce": ",".join(accounting.enforced)}
    if any(qos.priority for qos in accounting.qos.values()):
        lines["PriorityWeightQOS"] = 100_000  # It outweighs fair share and age.
    if any("gpus" in key for key in accounting.limit_keys):
        lines["AccountingStorageTRES"] = "gres/gpu"  # slurmdbd takes no limit on an unknown one.
    return lines


def _policy(slurm: Slurm) -> dict[str, str]:
    lines = {}
    if slurm.licenses:
        lines["Licenses"] = ",".join(
            f"{name}:{licence.count}" for name, licence in slurm.licenses.items()
        )
    if slurm.hooks.job_submit:
        lines["JobSubmitPlugins"] = f"{plugin.NAME},lua"
    # Slurm takes a job for lost that has not started in time, even if its prolog is running.
    if seconds := slurm.hooks.prolog_seconds:
        lines["BatchStartTimeout"] = str(int(_SLURM_DEFAULTS["BatchStartTimeout"]) + seconds)
    if slurm.preemption != "off":
        # It takes gang scheduling to wake a suspended job again.
        mode = "SUSPEND,GANG" if slurm.preemption == "suspend" else slurm.preemption.upper()
        lines |= {"PreemptType": "preempt/partition_prio", "PreemptMode": mode}
    return lines


def _gpus(layout: NodeLayout) -> dict[str, str]:
    if not any(pool.gpus for pool in layout.pool_of.values()) and not _own_gpus(layout.config):
        return {}
    # Without a slurmdbd, slurmctld refuses to start with a TRES that is not built in.
    tracked = {"AccountingStorageTRES": "gres/gpu"} if layout.resources.slurmdbd else {}
    return {"GresTypes": "gpu", **tracked}


def _own_gpus(config: Config) -> list[tuple[str, str | None, int]]:
    """The on-premises nodes that have GPUs of one model, with that and their number."""
    lines = config.on_premises.nodes.items() if config.on_premises else ()
    pattern = r"(?a)(?:^|,)gpu:(?:([\w.-]+):)?([1-9][0-9]{0,2})(?=,|$)"
    found = ((names, re.findall(pattern, keys.get("Gres", ""))) for names, keys in lines)
    return [(names, gpus[0][0], int(gpus[0][1])) for names, gpus in found if len(gpus) == 1]


def _sites(config: Config) -> dict[str, object]:
    # Nodes would otherwise pass on the controller's messages, also to those of another site.
    lines: dict[str, object] = {"TreeWidth": 65_533} if config.regions or config.on_premises else {}
    return lines | ({"TopologyPlugin": "topology/tree"} if config.regions else {})


def _locked_memory(layout: NodeLayout) -> dict[str, str]:
    """EFA pins its buffers, which the low limit of the submitter's shell would forbid."""
    is_set = any(k.lower() == "propagateresourcelimits" for k in layout.config.slurm.settings)
    has_efa = any(pool.efa for pool in layout.pool_of.values())
    return {"PropagateResourceLimitsExcept": "MEMLOCK"} if has_efa and not is_set else {}


def _services(settings: Settings) -> dict[str, object]:
    config, resources, lines = settings.config, settings.resources, {}
    if config.controllers.count > 1:
        lines["SlurmctldTimeout"] = 15
    if slurmdbd := resources.slurmdbd:
        lines |= {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": slurmdbd.host,
            "AccountingStoragePort": slurmdbd.port,
            **({"AccountingStoragePass": paths.ACCOUNTING_SOCKET} if slurmdbd.secret else {}),
            "AccountingStoreFlags": "job_comment",
            **_enforcement(config.accounting),
            "PriorityWeightFairshare": 10_000,
            "PriorityWeightAge": 1000,
            # Unless limits are enforced, what a job uses after the last count is never counted.
            "PriorityCalcPeriod": 1,
        }
    if config.mail:
        lines |= {"MailProg": paths.BIN / "mail", "MailDomain": config.mail.domain}
    else:
        lines["MailProg"] = "/usr/bin/true"
    if url := resources.job_history_url:
        lines |= {"JobCompType": "jobcomp/elasticsearch", "JobCompLoc": url}
    elif logs_ended_jobs(settings):
        lines["JobCompType"] = "jobcomp/lua"
    else:
        lines |= {"JobCompType": "jobcomp/filetxt", "JobCompLoc": paths.JOB_HISTORY}
    if resources.rest:
        lines |= {"AuthAltTypes": "auth/jwt", "AuthAltParameters": f"jwt_key={paths.JWT_KEY}"}
    return lines


def _overlaid(ours: Mapping[str, object], theirs: Mapping[str, str]) -> dict[str, object]:
    lines = {key.lower(): (key, value) for key, value in ours.items()}
    for key, value in theirs.items():
        if key.lower() in _OPTION_LISTS and key.lower() in lines:
            options = f"{lines[key.lower()][1]},{value}".split(",")
            value = ",".join(
                {option.partition("=")[0].lower(): option for option in options}.values()
            )
        lines[key.lower()] = (key, value)
    return dict(lines.values())


def _nodes(nodes: list[str], pool: Pool, weight: int, config: Config) -> _Nodes:
    region = (pool.region,) if config.regions else ()
    features = dict.fromkeys(pool.all_features + region)
    # Nothing is known of the room in a TmpFS that the admin has chosen.
    tmp_disk = "tmpfs" not in map(str.lower, config.slurm.settings) and pool.tmp_disk_mib
    ours = {
        "CPUs": pool.shape.cpus,
        **pool.topology,
        "RealMemory": pool.shape.memory_mib,
        **({"TmpDisk": tmp_disk} if tmp_disk else {}),
        **({"Gres": pool.gres} if pool.gres else {}),
        "Weight": weight,
        "Features": ",".join(features),
    }
    return _Nodes(fold(nodes), pool, _overlaid(ours, pool.slurm))


def _node_lines(queue: str, layout: NodeLayout) -> Iterator[_Nodes]:
    # Slurm fills the lightest nodes first: those that are up anyway, then the smallest.
    weights, config = layout.weights(queue), layout.config
    for rank, (pool_id, weight) in enumerate(weights.items(), 1):
        pool = layout.pools[pool_id]
        if static := layout.static[pool_id]:
            yield _nodes(static, pool, min(rank, weight), config)
        if dynamic := layout.dynamic[pool_id]:
            yield _nodes(dynamic, pool, weight, config)
    retired = defaultdict(list)
    for node, key in layout.retired.items():
        if (pool := layout.pool_of[node]).id.queue == queue:
            retired[key, pool.id].append(node)
    for nodes in retired.values():
        yield _nodes(nodes, layout.pool_of[nodes[0]], 2 * len(weights) + 1, config)


def _partition(name: str, layout: NodeLayout) -> _Partition:
    queue = layout.queues.get(name)
    if not queue:  # It ran on other queues' nodes, and stays only for its jobs' sake.
        return _Partition(name, "", {"State": "DRAIN"})
    config, is_removed = layout.config, name in layout.removed_queues
    pools = [] if is_removed else config.pools_of(name)
    nodes = [node for pool in pools for node in layout.nodes(pool.id)]
    nodes += [node for node in layout.retired if name in layout.queues_on(layout.pool_of[node])]

    options: dict[str, object] = {
        "Default": "YES" if queue.default and not is_removed else "NO",
        "PriorityTier": queue.priority,
    }
    # A node has the longest times of its partitions, so one that only borrows it must name none.
    if not queue.nodes_from:
        options["SuspendTime"] = (
            "INFINITE" if queue.idle_timeout.is_never else int(queue.idle_timeout)
        )
        options["ResumeTimeout"] = int(queue.boot_timeout)
    # With no default, a job that names no memory takes all of its node's.
    if not _has_default_memory(config.slurm, queue.slurm):
        sizes = pools or queue.pools.values()
        options["DefMemPerCPU"] = min(memory_for_jobs(pool) // pool.shape.cpus for pool in sizes)
    closed = {"State": "DRAIN"} if is_removed else {}
    return _Partition(name, fold(nodes), _overlaid(options, {**queue.slurm, **closed}))


def _own_partition(keys: OnPremises, slurm: Slurm) -> _Partition:
    options: dict[str, object] = {"Default": "NO", "SuspendTime": "INFINITE"}
    shares = [
        (int(keys["RealMemory"]) - int(keys.get("MemSpecLimit", 0))) // int(keys["CPUs"])
        for keys in keys.nodes.values()
        if {"RealMemory", "CPUs"} <= keys.keys()
    ]
    if shares and not _has_default_memory(slurm, keys.slurm):
        options["DefMemPerCPU"] = max(min(shares), 1)
    return _Partition(keys.queue, ",".join(keys.nodes), _overlaid(options, keys.slurm))


def _has_default_memory(slurm: Slurm, partition: Mapping[str, str]) -> bool:
    return any(key.lower().startswith("defmemper") for key in (*slurm.settings, *partition))


def memory_for_jobs(pool: Pool) -> int:
    numbers = {key.lower(): int(value) for key, value in pool.slurm.items() if value.isdecimal()}
    return numbers.get("realmemory", pool.shape.memory_mib) - numbers.get("memspeclimit", 0)
