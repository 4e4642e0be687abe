"""The tuned peer: ParallelCluster with every setting of ours that its CustomSlurmSettings takes."""

from ..config.catalog.slurm_releases import SlurmRelease
from .peer import has_its_features

# SLURM_SETTINGS_DENY_LIST of aws-parallelcluster 3.16.1, for a cluster with no database.
DENIED = frozenset((
    "Epilog", "GresTypes", "LaunchParameters", "Prolog", "ReconfigFlags", "ResumeFailProgram",
    "ResumeProgram", "ResumeTimeout", "SlurmctldHost", "SlurmctldLogFile", "SlurmctldParameters",
    "SlurmdLogFile", "SlurmUser", "SuspendExcNodes", "SuspendProgram", "SuspendTime", "TaskPlugin",
    "TreeWidth",
))  # fmt: skip
# These name our own programs and folders, or keep jobs apart on a node. None would make it faster.
_OURS_ALONE = frozenset((
    "JobAcctGatherFrequency", "JobAcctGatherType", "JobCompType", "JobContainerType",
    "JobSubmitPlugins", "PrologFlags", "SlurmctldPidFile", "SlurmctldPrimaryOffProg",
    "SlurmctldPrimaryOnProg", "StateSaveLocation", "TaskProlog",
))  # fmt: skip
# A requeued job is held back for this long, which our manager cancels. It is Slurm's least.
_SHORTEST_REQUEUE = {"AuthInfo": "cred_expire=5"}


def tuned_settings(our_conf: str, slurm: SlurmRelease) -> dict[str, str]:
    """From our slurm.conf, so that a setting that we come to use reaches the peer too."""
    pairs = (line.split("=", 1) for line in our_conf.splitlines() if line[:1].isalpha())
    left_out = DENIED | _OURS_ALONE | {"NodeName", "PartitionName"}
    settings = {key: value for key, value in pairs if key not in left_out} | _SHORTEST_REQUEUE
    if has_its_features(slurm) and "requeue_delay" not in settings["SchedulerParameters"]:
        settings["SchedulerParameters"] += ",requeue_delay=0"
    return settings


def tuned_job_options(slurm: SlurmRelease) -> str:
    """After a refusal, such a job is eligible at once, and first in the queue."""
    return " --requeue=expedite" if has_its_features(slurm) else ""
