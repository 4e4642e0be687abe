"""Slurm's commands over the model, so that the real adapter and its parsers take part."""

from urllib.parse import quote

from slurmtide.runtime.commands import CommandError
from slurmtide.runtime.slurm.nodelists import expand

MIN_JOB_AGE = 300


def run(model, argv):
    match list(argv):
        case ["scontrol", "--all", "--oneliner", "show", "nodes"]:
            return "".join(map(_node_line, model.nodes.values()))
        case ["scontrol", "--all", "--oneliner", "show", "nodes", name]:
            return _node_line(model.nodes[name])
        case ["scontrol", "--all", "--oneliner", "show", "partitions"]:
            states = (
                (name, "INACTIVE" if name in model.inactive else "UP") for name in model.partitions
            )
            return "".join(
                f"PartitionName={name} Default=NO State={state} TotalCPUs=1\n"
                for name, state in states
            )
        case ["scontrol", "--oneliner", "show", "reservations"]:
            lines = (
                f"ReservationName={name} StartTime=1 EndTime=2 Nodes={','.join(nodes) or '(null)'} "
                f"NodeCnt={len(nodes)} PartitionName={partition or '(null)'} Flags=SPEC_NODES\n"
                for name, (nodes, partition) in model.reservations.items()
            )
            return "".join(lines) or "No reservations in the system\n"
        case ["scontrol", "delete", which]:
            if not model.delete_partition(which.removeprefix("partitionname=")):
                raise CommandError("Partition is in use")
        case ["scontrol", "uhold", ids]:
            for job in _jobs(model, ids.split(",")):
                job.is_on_hold = True
        case ["squeue", "--all", "--noheader", fields, "--states=all"] if "tres-alloc" in fields:
            oldest = model.clock() - MIN_JOB_AGE
            known = (job for job in model.jobs if not job.is_over or job.end_time >= oldest)
            return "".join(map(_usage_line, known))
        case ["squeue", "--all", "--noheader", _, *only]:
            wanted = (job for job in model.jobs if not job.is_over)
            return "".join(
                _job_line(model, job) for job in wanted if only in ([], [f"--states={job.state}"])
            )
        case ["scontrol", "update", setting] if setting.startswith("SuspendExcNodes"):
            change, _, nodes = setting.removeprefix("SuspendExcNodes").partition("=")
            {"+": model.exempt.update, "-": model.exempt.difference_update}[change](expand(nodes))
        case ["scontrol", "update", *settings]:
            _update(model, {k.lower(): v for k, _, v in (s.partition("=") for s in settings)})
        case ["scontrol", "requeue", ids]:
            for job in _jobs(model, ids.split(",")):
                model.evict(job, "scontrol requeue")
        case ["scancel", signal, "--full", *ids]:
            for job in _jobs(model, ids):
                job.signals.append(signal.removeprefix("--signal="))
        case _:
            raise AssertionError(f"the model has no command {argv}")
    return ""


def _jobs(model, ids):
    return [model.jobs[int(each) - 1] for each in ids]


def _update(model, settings):
    refusal = None
    for name in settings["nodename"].split(",") if "weight" in settings else ():
        model.nodes[name].weight = int(settings["weight"])
    if "instanceid" in settings:
        model.nodes[settings["nodename"]].instance_id = settings["instanceid"]
    if "state" in settings:
        reason = settings.get("reason", '""')[1:-1]
        if not reason and settings["state"] in ("down", "drain"):
            raise CommandError("You must specify a reason when DOWNING or DRAINING a node.")
        for name in settings["nodename"].split(","):
            if not model.set_state(model.nodes[name], settings["state"], reason):
                refusal = f"slurm_update error: {model.traits.refusal_of_a_state}"
    for job in _jobs(model, settings["jobid"].split(",")) if "jobid" in settings else ():
        if job.is_over:
            refusal = f"Job has already finished for job {job.id}"
        elif "starttime" in settings and job.state != "PENDING":
            refusal = f"Job is no longer pending execution for job {job.id}"
        else:
            job.comment = settings.get("admincomment", job.comment)
            job.requeue = settings.get("requeue", str(int(job.requeue))) == "1"
            job.eligible_time = model.clock() if "starttime" in settings else job.eligible_time
    if refusal:
        raise CommandError(refusal)


def _node_line(node):
    signature = f"[{node.reason_by}@{int(node.reason_time)}]"
    reason = f" Reason={node.reason} {signature}" if node.reason else ""
    instance = f" InstanceId={node.instance_id} InstanceType=x" if node.instance_id else ""
    return (
        f"NodeName={node.name} CPUTot={node.cpus} State={node.state} Weight={node.weight} "
        f"Partitions={','.join(node.partitions)}  BootTime={int(node.boot_time) or None} "
        "SlurmdStartTime=None "
        f"LastBusyTime={int(node.last_busy) or 'Unknown'} AveWatts=0{reason}{instance}\n"
    )


def _job_line(model, job):
    waits_for = "BeginTime" if job.eligible_time > model.clock() else "Resources"
    waits_for = "JobHeldUser" if job.is_on_hold else waits_for
    fields = (
        job.id,
        job.id,
        job.state,
        ",".join(node.name for node in job.nodes),
        ",".join(job.listed) if job.state == "PENDING" else job.partition,
        int(job.batch),
        int(job.requeue),
        job.restarts,
        int(job.submit_time),
        int(job.eligible_time),
        int(job.start_time),
        job.uid,
        ",".join(job.named),
        "",
        waits_for if job.state == "PENDING" or job.is_on_hold else "None",
        job.comment or "(null)",
    )
    return "\x1f".join(map(str, fields)) + "\x1e\n"


def _holding(job, nodes):
    cpus = sum(job.cpus or node.cpus for node in nodes)
    tres = f"cpu={cpus},mem={job.memory_mib * len(nodes)}M,node={len(nodes)},billing={cpus}"
    return ",".join(node.name for node in nodes), cpus, tres


def _usage_line(job):
    names, _, tres = _holding(job, job.held if job.is_over else job.nodes)
    times = (job.submit_time, job.start_time, job.end_time if job.is_over else job.start_time + 1e7)
    fields = (job.id, job.id, job.state, names, job.partition, job.restarts, *map(int, times))
    return "\x1f".join(map(str, (*fields, tres, job.user, job.account or "(null)"))) + "\x1e\n"


def logged_line(job):
    """As the cluster's jobcomp.lua writes it."""
    names, _, tres = _holding(job, job.held)
    times = int(job.start_time), int(job.end_time)
    fields = (job.id, job.id, names, job.partition, *times, tres, job.user, job.account)
    return " ".join(quote(str(each)) for each in fields) + "\n"
