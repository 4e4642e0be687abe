"""Slurm's reasons for a wait, in plain words. `limits.py` has those of accounts and QOS.

Each text is a template, whose fields are those of a `WaitingJob`.
"""

import re

_RELEASE = "`scontrol release {job.handle}` lets it try again."
_NEW_JOB = "Cancel it, and submit it again."
_SOON = "Slurm has yet to look at it, which takes a few seconds."
_OF_THE_ACCOUNT = "`sacctmgr show assoc user={job.details.user}` lists the limits."
_OF_THE_QOS = "`sacctmgr show qos {job.details.qos}` lists the limits."
_OTHER_QUEUE = "`scontrol update jobid={job.handle} partition=QUEUE` moves it."

# By Slurm's name for each, or by the words that it shows in its place.
REASONS = {
    "AccountNotAllowed": "Its queue is closed to the account {job.details.account}. "
    + _OTHER_QUEUE,
    "AccountingPolicy": f"A limit of its account or QOS forbids its request. {_OF_THE_ACCOUNT}",
    "AssociationJobLimit": f"Its account has as many jobs as it may. {_OF_THE_ACCOUNT}",
    "AssociationResourceLimit": f"Its account has as much in use as it may. {_OF_THE_ACCOUNT}",
    "AssociationTimeLimit": f"It asks for more time than its account may have. {_OF_THE_ACCOUNT}",
    "BadConstraints": "No node has all that it asks for: {job.request}. `sinfo -o '%P %c %m %G %f'`"
    f" lists what there is. {_NEW_JOB}",
    "BeginTime": "{job.beginning}",
    "BurstBufferOperation": "Its burst buffer's script has failed. Ask an admin.",
    "BurstBufferResources": "Its burst buffer has no room for it yet.",
    "BurstBufferStageIn": "Its files are being copied to the burst buffer.",
    "Cleaning": "It has been requeued, and its last run's nodes are still cleaning up.",
    "Constraints": "No node that is free now has what it asks for: {job.request}.",
    "DeadLine": f"It can no longer end by its deadline. {_NEW_JOB}",
    "Dependency": "It depends on another job: {job.details.dependency}.",
    "DependencyNeverSatisfied": "It will never start, as a job that it depends on has ended "
    "otherwise than it needs: {job.details.dependency}. Cancel it, or start it anyway with "
    "`scontrol update jobid={job.handle} dependency=`.",
    "FedJobLock": "The clusters of the federation are settling which of them runs it.",
    "FrontEndDown": "No front-end node is up to run its script.",
    "InactiveLimit": "Its srun or salloc has not answered for the time of InactiveLimit.",
    "InvalidAccount": "{job.details.user} is not in its account, or the account has gone. "
    "`sacctmgr show assoc user={job.details.user}` lists the user's, and "
    "`scontrol update jobid={job.handle} account=NAME` moves the job.",
    "InvalidQOS": "Its QOS has gone, or is closed to {job.details.user}. "
    "`scontrol update jobid={job.handle} qos=NAME` gives it another.",
    "JobArrayTaskLimit": "Its array has as many tasks running as the % of --array allows. "
    "`scontrol update jobid={job.handle} arraytaskthrottle=N` changes that.",
    "JobHeldAdmin": "An admin has held it; `scontrol release {job.handle}`, as root, frees it.",
    "JobHeldUser": "Its user has held it; `scontrol release {job.handle}` frees it.",
    "JobHoldMaxRequeue": f"It is held, as its requeues have reached MaxBatchRequeue. {_RELEASE}",
    "JobLaunchFailure": "Its node could not start it. Check that its folder and output file can "
    "be reached there.",
    "Licenses": "Too few of its licences are free. {job.licenses}",
    "MaxMemPerLimit": "It asks for more memory than its queue allows: {job.request}, against "
    f"{{job.queue[MaxMemPerNode]}} MiB a node or {{job.queue[MaxMemPerCPU]}} a CPU. {_NEW_JOB}",
    "MaxPoweredUpNodes": "It needs more nodes up than Slurm's max_powered_nodes allows.",
    "MpiPortsBusy": "The ports that it needs for MPI are in use on its nodes.",
    "NodeDown": "A node that it needs is down. `sinfo -R` says why.",
    "NonZeroExitCode": "Its last run failed, and it has been requeued.",
    "None": _SOON,
    "NvidiaImexChannels": "All of NVIDIA's IMEX channels are in use by other jobs.",
    "OutOfMemory": "Its last run ran out of memory, and it has been requeued.",
    "PartitionConfig": "It asks for more than any node of its queue has, or the queue's settings "
    f"forbid it: {{job.request}}. {_OTHER_QUEUE}",
    "PartitionDown": "Its queue is down, and starts no job. A deploy does that for a few seconds. "
    "If an admin has, `scontrol update partitionname=QUEUE state=up` ends it.",
    "PartitionInactive": f"An admin has made its queue inactive. {_OTHER_QUEUE}",
    "PartitionNodeLimit": "It asks for {job.request}. Its queue has {job.queue[TotalNodes]} nodes, "
    "and gives a job from {job.queue[MinNodes]} to {job.queue[MaxNodes]} of them. " + _OTHER_QUEUE,
    "PartitionTimeLimit": "It asks for {job.details.time_limit}, and its queue allows "
    "{job.queue[MaxTime]}. `scontrol update jobid={job.handle} timelimit=TIME` shortens it.",
    "Priority": "Jobs of higher priority come first. {job.nodes_in_use}",
    "Prolog": "The controller's prolog is still running for it.",
    "QOSJobLimit": f"Its QOS has as many jobs as it may. {_OF_THE_QOS}",
    "QOSNotAllowed": f"Its queue is closed to the QOS {{job.details.qos}}. {_OTHER_QUEUE}",
    "QOSResourceLimit": f"Its QOS has as much in use as it may. {_OF_THE_QOS}",
    "QOSTimeLimit": f"It asks for more time than its QOS allows. {_OF_THE_QOS}",
    "QOSUsageThreshold": "Its account has used more than the UsageThreshold of the QOS "
    "{job.details.qos} allows. That use fades with time, and `sshare` shows it.",
    "RaisedSignal": "A signal ended its last run, and it has been requeued.",
    "ReqNodeNotAvail": "A node that it needs is down, drained or reserved. `sinfo -R` and "
    "`sinfo -T` say which.",
    "Reservation": "Its reservation {job.details.reservation} has not begun, or is full. "
    "`sinfo -T` has its times.",
    "ReservationDeleted": "It is held, as its reservation has been deleted or has ended. "
    f"`scontrol update jobid={{job.handle}} reservation=` takes it out, and {_RELEASE}",
    "ReservationInvalid": f"Its reservation no longer admits it. {_NEW_JOB}",
    "Resources": "No node that could take it is free. {job.nodes_in_use}",
    "SchedDefer": _SOON,
    "SystemFailure": "Slurm or a file system has failed. slurmctld's log says how.",
    "TimeLimit": "Its last run reached its time limit, and it has been requeued.",
    "ReqNodeNotAvail, Reserved for maintenance": "With its time limit of {job.details.time_limit}, "
    "it would run into a maintenance that `sinfo -T` shows. It starts afterwards, or sooner with "
    "`scontrol update jobid={job.handle} timelimit=TIME`.",
    "job requeued in held state": f"It has been requeued and held. {_RELEASE}",
    "job requeued in special exit state": f"It is held for its last exit status. {_RELEASE}",
    "launch failed requeued held": "It is held, as a prolog has failed or its node could not start "
    f"it. `slurmtide logs FILE --job {{job.handle}}` shows an admin why, and {_RELEASE}",
    "user env retrieval failed requeued held": "It is held, as its user's login scripts failed or "
    f"hung on the node. {_RELEASE}",
    "uid not in group": f"{{job.details.user}} is in none of its queue's groups. {_OTHER_QUEUE}",
}
_WORDINGS = {
    r"ReqNodeNotAvail, (?!Reserved for maintenance).*|Nodes required for job .*": "ReqNodeNotAvail",
    r"Reservation .*(was deleted|has ended)": "ReservationDeleted",
    r"Reservation .* is invalid": "ReservationInvalid",
    r"RaisedSignal:.*": "RaisedSignal",
    r"launch failure limit exceeded .*": "JobHoldMaxRequeue",
    r"uid \d+ not in group .*": "uid not in group",
}
# With these, what ails the pools may be what holds the job.
WANT_OF_NODES = frozenset(
    ["BeginTime", "Constraints", "NodeDown", "None", "Priority", "ReqNodeNotAvail", "Resources"]
)


def name_of(reason: str) -> str:
    """Its key in REASONS, if it has one."""
    return next((name for text, name in _WORDINGS.items() if re.fullmatch(text, reason)), reason)
