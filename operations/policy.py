"""The least-privilege IAM policy for whoever runs each command."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..config.model import Config
from ..config.monitoring.metrics import log_group_name
from ..contracts import items, names
from .aws import service_roles
from .doctor import disk_keys, existing_resources, mail
from .images import amis

_OWN_ACCOUNT = "${aws:PrincipalAccount}"


@dataclass(frozen=True, slots=True)
class _Allow:
    service: str
    actions: str
    resources: Iterable[str] = ("*",)
    condition: Mapping[str, Any] = field(default_factory=dict)


_Permissions = Iterator[_Allow]


class _Cluster:
    """Each method yields the permissions for one step of a command."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._partition = names.partition_of(config.region)
        self._data = names.data_stack_name(config.name)
        self._ours = {"StringEquals": {f"aws:ResourceTag/{names.CLUSTER_TAG}": config.name}}

    def _arn(
        self, service: str, resource: str, region: str | None = None, account: str = "*"
    ) -> str:
        if region is None:
            region = "*" if self.config.regions else self.config.region
        return f"arn:{self._partition}:{service}:{region}:{account}:{resource}"

    def _ec2(self, *kinds: str) -> list[str]:
        return [
            self._arn("ec2", f"{kind}/*", account="" if kind in ("image", "snapshot") else "*")
            for kind in kinds
        ]

    def _s3(self, path: str) -> str:
        return self._arn("s3", path, "", "")

    def _role(self, name: str) -> str:
        return self._arn("iam", f"role/{name}", "")

    def _parameters(self, *paths: str) -> list[str]:
        return [self._arn("ssm", f"parameter{path}") for path in paths]

    def _generated(self, start: str, whole: int) -> str:
        """CloudFormation truncates a generated name's parts, to leave room for its suffix."""
        return f"{start if whole + 14 <= 63 else start[: min(len(self.config.name), 24)]}*"

    @property
    def _bucket(self) -> str:
        start = f"{self._data}-bucket"
        return self._generated(start, len(start))

    @property
    def _bake(self) -> str:
        """The pattern for a bake's bucket and role."""
        start = f"{self.config.name}-bake-"
        return self._generated(start, len(f"{start}01234567-bucket"))

    @property
    def _stacks(self) -> list[str]:
        name = self.config.name
        secondary = (names.region_stack_name(name, region) for region in self.config.regions)
        return [self._arn("cloudformation", f"stack/{e}/*") for e in (name, self._data, *secondary)]

    def _table(self, actions: str, *kinds: str) -> _Allow:
        table = self._arn("dynamodb", f"table/{self._data}-Table*", self.config.region)
        only = {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": sorted(kinds)}}
        return _Allow("dynamodb", actions, [table], only)

    def _via_service(self, *services: str) -> dict[str, Any]:
        domain = names.domain_of(self.config.region)
        return {"StringLike": {"kms:ViaService": [f"{service}.*.{domain}" for service in services]}}

    @property
    def _disk_keys(self) -> list[str]:
        """If the file names no key, disks use the account's default, which may be any key."""
        config = self.config
        keys = {config.region: config.access.kms_key}
        keys |= {name: region.kms_key for name, region in config.regions.items()}
        return [key or self._arn("kms", "key/*", region) for region, key in keys.items()]

    def find(self) -> _Permissions:
        own = names.parameter_name(self.config.name, "*")
        yield _Allow("cloudformation", "DescribeStacks", self._stacks)
        yield _Allow("ssm", "GetParameter", self._parameters(own))
        if key := self.config.access.kms_key:
            yield _Allow("kms", "Decrypt", [key], self._via_service("dynamodb", "s3"))

    def call_controller(self) -> _Permissions:
        yield from self.find()
        yield self._table("BatchWriteItem GetItem PutItem", items.REPLY, items.REQUEST)

    def _move_slurm(self) -> _Allow:
        return self._table("BatchWriteItem PutItem", items.SLURM_MOVE[0])

    def ssh(self) -> _Permissions:
        yield from self.find()
        yield _Allow("ec2", "DescribeInstances")
        yield self._table("BatchWriteItem PutItem Query", items.SSH_KEY)
        yield self._table("GetItem Query", items.BINDING, items.SETTINGS)
        if (endpoint := self.config.access.connect_endpoint) != "none":
            which = "*" if endpoint == "create" else endpoint
            arn = self._arn("ec2", f"instance-connect-endpoint/{which}", self.config.region)
            only_ssh = {"NumericEquals": {"ec2-instance-connect:remotePort": str(names.SSH_PORT)}}
            yield _Allow("ec2", "DescribeInstanceConnectEndpoints")
            yield _Allow("ec2-instance-connect", "OpenTunnel", [arn], only_ssh)

    def logs(self) -> _Permissions:
        group = f"log-group:{log_group_name(self.config.name)}:*"
        yield _Allow("logs", "FilterLogEvents", [self._arn("logs", group, self.config.region)])

    def outputs(self) -> _Permissions:
        yield _Allow("cloudformation", "DescribeStacks", self._stacks)

    def read(self) -> _Permissions:
        """What is deployed: stacks, settings, instances, images and bakes."""
        yield from self.find()
        yield _Allow("cloudformation", "DescribeStacks ListStacks")
        yield _Allow("cloudformation", "DescribeStackEvents GetTemplate", self._stacks)
        yield _Allow("ec2", "DescribeImages DescribeInstances DescribeLaunchTemplateVersions")
        yield _Allow("ec2", "DescribeSubnets")
        own = self._parameters(names.parameter_name(self.config.name, "*"))
        yield _Allow("ssm", "GetParameters GetParametersByPath", own)
        public = self._arn("ssm", "parameter/aws/service/*", account="")
        yield _Allow("ssm", "GetParameters", [public])
        yield self._table("GetItem", items.SETTINGS, *items.OTHER_REPORTS)
        scripts = (image.script.path for image in self.config.images.values() if image.script)
        objects = [script.removeprefix("s3://") for script in scripts if script.startswith("s3://")]
        objects += [f"{self._bucket}/settings/*", f"{self._bake}/order"]
        yield _Allow("s3", "GetObject", map(self._s3, objects))
        yield _Allow("s3", "ListBucket", [self._s3(self._bake)])

    def doctor(self) -> _Permissions:
        config = self.config
        yield from self.read()
        yield _Allow("ec2", "DescribeAvailabilityZones DescribeInstanceTypeOfferings")
        yield _Allow("ec2", "DescribeInstanceTypes DescribeKeyPairs DescribeRouteTables")
        yield _Allow("ec2", "GetEbsDefaultKmsKeyId")
        yield _Allow("freetier", "GetAccountPlanState")
        yield _Allow("servicequotas", "GetServiceQuota")
        yield _Allow("kms", "DescribeKey GetKeyPolicy ListGrants", self._disk_keys)
        others = [config.accounting and config.accounting.cluster]
        others += config.federation.clusters if config.federation else ()
        theirs = (names.parameter_name(name, "*") for name in others if name)
        yield _Allow("ssm", "GetParameters", self._parameters("/cdk-bootstrap/*", *theirs))
        yield _Allow("iam", "GetRole", map(self._role, ("aws-service-role/*", "AWSServiceRole*")))
        if config.network.vpc_id or config.regions:
            yield _Allow("ec2", "DescribeSecurityGroups DescribeVpcAttribute DescribeVpcs")
            yield _Allow("ec2", "DescribeInstanceConnectEndpoints")
        if zone := config.network.hosted_zone_id:
            arn = self._arn("route53", f"hostedzone/{zone}", "", "")
            yield _Allow("route53", "GetHostedZone ListResourceRecordSets", [arn])
        if any(fs.id for fs in config.storage.values()):
            yield _Allow("elasticfilesystem", "DescribeFileSystems")
            yield _Allow("fsx", "DescribeFileSystems DescribeVolumes")
        if config.mail:
            identities = (f"identity/{name}" for name in mail.identities_of(config.mail.sender))
            yield _Allow("ses", "GetEmailIdentity", [self._arn("ses", path) for path in identities])
            yield _Allow("ses", "GetAccount")
        if config.database and config.database.from_snapshot:
            yield _Allow("rds", "DescribeDBClusterSnapshots")
        yield _Allow("secretsmanager", "DescribeSecret", existing_resources.named_secrets(config))
        yield _Allow("sns", "GetTopicAttributes", filter(None, [config.monitoring.alarm_topic]))
        yield _Allow("iam", "GetPolicy", existing_resources.named_policies(config))

    def clean_up(self) -> _Permissions:
        """Removing superseded images, and the leftovers of a killed bake."""
        yield from self.read()
        stack = [self._arn("cloudformation", f"stack/{self.config.name}-bake-*/*")]
        yield _Allow("cloudformation", "DeleteStack DescribeStackEvents", stack)
        yield _Allow("s3", "DeleteObject", [self._s3(f"{self._bake}/*")])
        yield _Allow("ec2", "DescribeSnapshots")
        arns = self._ec2("image", "instance", "snapshot")
        yield _Allow("ec2", "DeleteSnapshot DeregisterImage TerminateInstances", arns, self._ours)

    def _record_images(self, action: str) -> _Allow:
        return _Allow("ssm", action, self._parameters(names.image_parameter(self.config.name, "*")))

    def bake(self) -> _Permissions:
        config = self.config
        yield from self.clean_up()
        if not config.images:
            return
        stack = [self._arn("cloudformation", f"stack/{config.name}-bake-*/*")]
        yield _Allow("cloudformation", "CreateStack", stack)
        roles = [self._bake, names.cdk_role_name("cfn-exec", _OWN_ACCOUNT, config.region)]
        services = ["cloudformation.amazonaws.com", f"ec2.{names.domain_of(config.region)}"]
        passed = {"StringEquals": {"iam:PassedToService": services}}
        yield _Allow("iam", "PassRole", map(self._role, roles), passed)
        yield _Allow("s3", "GetObject PutObject", [self._s3(f"{self._bake}/*")])
        yield _Allow("ec2", "DescribeInstanceTypeOfferings")
        yield _Allow("freetier", "GetAccountPlanState")
        used = self._ec2("image", "network-interface", "security-group", "snapshot", "subnet")
        yield _Allow("ec2", "RunInstances", used)
        tagged = {
            "StringEquals": {f"aws:RequestTag/{names.CLUSTER_TAG}": config.name},
            "Null": {f"aws:RequestTag/{names.BAKE_TAG}": "false"},
        }
        yield _Allow("ec2", "RunInstances", self._ec2("instance", "volume"), tagged)
        role = {f"aws:ResourceTag/{names.ROLE_TAG}": amis.BAKE_ROLE}
        baking = {"StringEquals": self._ours["StringEquals"] | role}
        yield _Allow("ec2", "CreateImage GetConsoleOutput", self._ec2("instance"), baking)
        making = ["CreateImage", *["CopyImage"] * bool(config.regions)]
        yield _Allow("ec2", " ".join(making), self._ec2("image", "snapshot"))
        at_creation = {"StringEquals": {"ec2:CreateAction": [*making, "RunInstances"]}}
        made = self._ec2("image", "instance", "snapshot", "volume")
        yield _Allow("ec2", "CreateTags", made, at_creation)
        yield _Allow(
            "kms", " ".join(disk_keys.OPERATIONS), self._disk_keys, self._via_service("ec2")
        )
        yield self._record_images("PutParameter")

    def _unprotect_database(self) -> _Permissions:
        yield _Allow("rds", "DescribeDBClusters DescribeDBClusterSnapshots")
        arns = [self._arn("rds", f"{kind}:*") for kind in ("cluster", "cluster-snapshot")]
        yield _Allow("rds", "DeleteDBClusterSnapshot ModifyDBCluster", arns, self._ours)

    def diff(self) -> _Permissions:
        yield from self.read()
        yield from self.call_controller()

    def deploy(self) -> _Permissions:
        yield self._move_slurm()
        yield from (*self.doctor(), *self.call_controller(), *self.bake())
        yield self._record_images("DeleteParameter")
        roles = (
            self._role(names.cdk_role_name(kind, _OWN_ACCOUNT, region))
            for kind in ("deploy", "file-publishing")
            for region in self.config.all_regions
        )
        yield _Allow("sts", "AssumeRole", roles)
        yield _Allow("cloudformation", "DeleteStack UpdateTerminationProtection", self._stacks)
        made = service_roles.made_by_deploy(self.config)
        yield _Allow("iam", "CreateServiceLinkedRole", [e.arn(self._partition, "*") for e in made])
        # Always granted, as a file that removes the database no longer mentions it.
        yield from self._unprotect_database()

    def roll(self) -> _Permissions:
        yield from (*self.clean_up(), *self.call_controller())
        yield _Allow("cloudformation", "UpdateStack", self._stacks)
        yield _Allow("ec2", "GetConsoleOutput", self._ec2("instance"), self._ours)

    def backups(self) -> _Permissions:
        own = self._parameters(names.parameter_name(self.config.name, "*"))
        yield from self.find()
        yield _Allow("ssm", "GetParameters", own)
        yield self._table("Query", items.REPLACED_RECORDS)
        yield self._table("GetItem", items.SETTINGS)
        yield _Allow("backup", "ListBackupVaults")
        vaults = (names.vault_name(self.config.name), names.AUTOMATIC_VAULT)
        yield _Allow("backup", "ListRecoveryPointsByBackupVault", map(self._vault, vaults))
        if self._has_fsx:
            yield _Allow("fsx", "DescribeBackups DescribeFileSystems DescribeSnapshots")
        if self.config.has_aurora:
            yield _Allow("rds", "DescribeDBClusterSnapshots")

    @property
    def _has_fsx(self) -> bool:
        return any(fs.is_new and fs.kind.service == "fsx" for fs in self.config.storage.values())

    def _vault(self, name: str) -> str:
        return self._arn("backup", f"backup-vault:{name}", self.config.region)

    def _pass_backup_role(self) -> _Allow:
        start = f"{self._data}-BackupRole"
        passed = {"StringEquals": {"iam:PassedToService": "backup.amazonaws.com"}}
        return _Allow("iam", "PassRole", [self._role(self._generated(start, len(start)))], passed)

    def backup(self) -> _Permissions:
        config = self.config
        yield from (*self.backups(), self._pass_backup_role())
        vault = self._vault(names.vault_name(config.name))
        yield _Allow("backup", "CreateBackupVault StartBackupJob TagResource", [vault])
        yield _Allow("backup", "DescribeBackupJob ListBackupJobs")
        # A new vault takes these two. With no key in the file, it uses AWS's.
        yield _Allow("backup-storage", "MountCapsule")
        key = config.access.kms_key or self._arn("kms", "key/*", config.region)
        use = "CreateGrant Decrypt DescribeKey GenerateDataKey"
        yield _Allow("kms", use, [key], self._via_service("backup"))
        if self._has_fsx:
            made = [self._arn("fsx", f"{kind}/*") for kind in ("backup", "snapshot")]
            tagged = {"StringEquals": {f"aws:RequestTag/{names.CLUSTER_TAG}": config.name}}
            sources = [self._arn("fsx", f"{kind}/*") for kind in ("file-system", "volume")]
            yield _Allow("fsx", "CreateBackup CreateSnapshot", [*made, *sources], tagged)
            yield _Allow("fsx", "TagResource", made, tagged)
            yield _Allow("fsx", "DeleteSnapshot", made[1:], self._ours)
        if config.has_aurora:
            snapshots = [self._arn("rds", "cluster-snapshot:slurmtide-*")]
            yield _Allow("rds", "AddTagsToResource CreateDBClusterSnapshot", snapshots)
            databases = [self._arn("rds", "cluster:*")]
            yield _Allow("rds", "CreateDBClusterSnapshot", databases, self._ours)

    def restore(self) -> _Permissions:
        yield from (*self.backups(), *self.call_controller(), self._pass_backup_role())
        yield self._move_slurm()
        yield _Allow("backup", "DescribeRestoreJob ListRestoreJobs")
        points = self._arn("backup", "recovery-point:*", self.config.region)
        yield _Allow("backup", "StartRestoreJob", [points])

    def destroy(self) -> _Permissions:
        yield from (*self.clean_up(), *self.call_controller())
        all_but_data = [arn for arn in self._stacks if f"/{self._data}/" not in arn]
        yield _Allow("cloudformation", "DeleteStack UpdateTerminationProtection", all_but_data)
        yield _Allow("elasticfilesystem", "DescribeFileSystems")
        yield _Allow("fsx", "DescribeFileSystems")
        yield _Allow("s3", "ListBucket", [self._s3(self._bucket)])
        policies = self._arn("iam", f"policy/{self._data}-*", "")
        yield _Allow("iam", "ListEntitiesForPolicy", [policies])

    def delete_data(self) -> _Permissions:
        yield from (*self.destroy(), *self._unprotect_database())
        yield self._record_images("DeleteParameter")
        yield _Allow("cloudformation", "DeleteStack UpdateTerminationProtection", self._stacks)
        yield _Allow("ec2", "DescribeNetworkInterfaces DescribeSecurityGroups")
        yield _Allow("ec2", "DeleteSecurityGroup", self._ec2("security-group"), self._ours)
        efs = [self._arn("elasticfilesystem", "file-system/*")]
        yield _Allow("elasticfilesystem", "DeleteFileSystem", efs, self._ours)
        yield _Allow("fsx", "DescribeStorageVirtualMachines DescribeVolumes")
        kinds = ("file-system", "storage-virtual-machine", "volume")
        deletions = "DeleteFileSystem DeleteStorageVirtualMachine DeleteVolume"
        yield _Allow("fsx", deletions, [self._arn("fsx", f"{k}/*") for k in kinds], self._ours)


COMMANDS: dict[str, Callable[[_Cluster], Iterable[_Allow]]] = {
    "import": lambda _: [_Allow("ec2", "DescribeRouteTables DescribeSubnets")],
    "lookup": lambda _: [_Allow("ec2", "DescribeInstanceTypes")],
    "doctor": _Cluster.doctor,
    "diff": _Cluster.diff,
    "deploy": _Cluster.deploy,
    "image": _Cluster.bake,
    "roll": _Cluster.roll,
    **dict.fromkeys(("ssh", "run"), _Cluster.ssh),
    "logs": _Cluster.logs,
    "outputs": _Cluster.outputs,
    "list": lambda _: [
        _Allow("cloudformation", "DescribeStacks ListStacks"),
        _Allow("ec2", "DescribeRegions"),
    ],
    **dict.fromkeys(("status", "why", "cost", "fleet"), _Cluster.call_controller),
    "backup": _Cluster.backup,
    "backups": _Cluster.backups,
    "restore": _Cluster.restore,
    "destroy": _Cluster.destroy,
    "delete-data": _Cluster.delete_data,
}


def policy_for(config: Config, commands: Iterable[str]) -> dict[str, Any]:
    """One statement for all actions that have the same resources and condition."""
    cluster, resources = _Cluster(config), {}
    for permission in (p for command in commands for p in COMMANDS[command](cluster)):
        named = {*permission.resources}
        for action in permission.actions.split() if named else ():
            key = f"{permission.service}:{action}", json.dumps(permission.condition, sort_keys=True)
            resources[key] = resources.get(key, set()) | named
    actions: dict[tuple[tuple[str, ...], str], list[str]] = {}
    for (action, condition), named in sorted(resources.items()):
        arns = ("*",) if "*" in named else tuple(sorted(named))
        actions.setdefault((arns, condition), []).append(action)
    statements = [
        {"Effect": "Allow", "Action": _one_or_list(listed), "Resource": _one_or_list(list(arns))}
        | ({"Condition": json.loads(condition)} if condition != "{}" else {})
        for (arns, condition), listed in actions.items()
    ]
    return {"Version": "2012-10-17", "Statement": statements}


def _one_or_list(values: list[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else values
