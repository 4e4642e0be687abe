"""aws-eda-slurm-cluster's keys that have no counterpart, and what to do about each."""

from ...config.catalog.slurm_releases import DEFAULT, RELEASES
from ..unmapped_keys import AdviceTable

_NO_NEED = "Nothing needs doing."

_ADVICE = {
    "CIDR SubmitterSecurityGroupIds AZs.Priority": (
        "this is for an existing VPC. Check it, write the real VpcId and subnets, and import again."
    ),
    "Regions": "a region has one VPC, with one subnet in each zone. Check network and regions.",
    "SubnetId": "the lists of AZs and SubnetIds place every host. Check network.subnets.",
    "HostedZoneId": "this needs an existing VPC, and the zone's name. Set both under network.",
    "SlurmVersion": (
        f"the cluster runs Slurm {DEFAULT.version}, and slurm.version takes "
        f"{' or '.join(RELEASES)}. Check your scripts against the release notes."
    ),
    "MungeKeySsmParameter": (
        "the cluster makes a new key. To keep this one, put it in Secrets Manager, and set "
        "access.cluster_key_secret."
    ),
    "SlurmUid SlurmrestdUid": f"Slurm's accounts have fixed numbers. {_NO_NEED}",
    "BaseHostname SlurmDbd.Hostname": (
        "the hosts are called controller-N and accounting-1. Change what names them."
    ),
    "CloudWatchPeriod": f"the metrics have a fixed period. {_NO_NEED}",
    "PreemptType PreemptMode": (
        "slurm.preemption goes by the queues' priority. For another kind, set PreemptType and "
        "PreemptMode under slurm.settings."
    ),
    "SlurmConfOverrides": "copy this file beside the cluster file, and name it as slurm.include.",
    "SlurmrestdPort": "the REST API is off, and has a fixed port. Turn it on with slurm.rest_api.",
    "SlurmDbd": "for accounting, set accounting.database. Aurora lies in the network's subnets.",
    "ExistingSlurmDbd": (
        "a cluster has one slurmdbd: its own, or accounting.cluster, or accounting.slurmdbd. Check "
        "that the last lets the new hosts in."
    ),
    "Federation": "this needs a Name, and the names of other stacks. Write it under federation.",
    "SlurmCtlSecurityGroups SlurmNodeSecurityGroups": (
        "members are found by name, and let each other in. List them in federation.clusters."
    ),
    "SlurmNodeAmis AmiMap": (
        "these are for older systems. Give each of `images` a script, or a base of its own system."
    ),
    "SubmitterInstanceTags": (
        "nothing is run on submitters. Run the stack's Submitter commands there."
    ),
    "AlwaysOnNodes AlwaysOnPartitions": "nodes have new names. Add a pool with min, which stay up.",
    "OnPremComputeNodes OnPremComputeNodes.CIDR": (
        "this needs a ConfigFile and a CIDR. Write them under on_premises."
    ),
    "ElasticSearch": (
        "job_history: opensearch makes one small domain. For a larger, make it yourself and write "
        "its URL there."
    ),
    "JobCompLoc": "the history file has a fixed place. Read it with `sacct -c` on a controller.",
    "storage.efs": (
        "with the provider efs, it is encrypted, general purpose and elastic, and is mounted as "
        "plain NFS. To differ, make it yourself and name it by id."
    ),
    "storage.ontap": (
        "with the provider ontap, a second zone takes multi_az and route_tables. Set them."
    ),
    "storage.zfs": "this is for the provider zfs. For a further file system, add to storage.",
    "ExtraMountSecurityGroups ExtraMountCidrs": (
        "each mount takes one group. Set its security_group, or let the hosts in yourself."
    ),
    "ServerType": "a script asks the server, of whatever type. Name it as the licence's query.",
    "ParallelClusterConfig": (
        "this is of version 2. Import the ParallelCluster file that it generates instead."
    ),
}

_IMPLIED = {
    "UseSlurmDbd use_efs_helper": "false",
    "efs.encrypted": "true",
    "efs.lifecycle_policy": "none",
    "efs.performance_mode": "general_purpose",
    "ontap.deployment_type": "single_az_1",
    "SlurmCtl.PreemptType": "preempt/none",
    "SlurmDbd.database.port": "3306",
}

ADVICE = AdviceTable(_ADVICE, _IMPLIED)
