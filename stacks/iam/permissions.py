"""Policy statements that reach this cluster's resources, and no others."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import aws_cdk as cdk
from aws_cdk import aws_iam as iam
from constructs import Construct

from ...config.model import Config, Placed, Script
from ...contracts.names import CLUSTER_TAG, DUMPS, ROLE_TAG, SLURM_BUILDS, domain_of
from ..core.nag_suppressions import accept_wildcards
from ..core.ssm_outputs import SsmOutputs


def s3_arn(scope: Construct, address: str) -> str:
    return f"arn:{cdk.Stack.of(scope).partition}:s3:::{address.removeprefix('s3://')}"


def key_statement(key_arn: str) -> iam.PolicyStatement:
    """The use of a KMS key, but only by a service on the caller's behalf."""
    return iam.PolicyStatement(
        actions=["kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKey"],
        resources=[key_arn],
        conditions={"Null": {"kms:ViaService": "false"}},
    )


def service_statement(
    service: str, action: str, arn: str, only: Mapping[str, object]
) -> iam.PolicyStatement:
    """For a resource policy: lets an AWS service act on the resource, under conditions."""
    caller: Any = iam.ServicePrincipal(service)
    return iam.PolicyStatement(
        principals=[caller], actions=[action], resources=[arn], conditions=only
    )


def service_role(scope: Construct, name: str, service: str) -> iam.Role:
    return iam.Role(scope, name, assumed_by=iam.ServicePrincipal(service))  # pyright: ignore[reportArgumentType]


class Permissions:
    """Adds to one role's policy. Each method is one thing that a role may do."""

    def __init__(self, role: iam.Role, config: Config, data: SsmOutputs) -> None:
        self.role, self._config, self._data = role, config, data
        self._stack = cdk.Stack.of(role)
        self.regions: Sequence[str] = [self._stack.region]  # Where it may use EC2.
        if config.access.kms_key:
            role.add_to_policy(key_statement(config.access.kms_key))

    def allow(
        self,
        actions: Iterable[str],
        resources: Iterable[str],
        conditions: Mapping[str, object] | None = None,
        *,
        wildcard_because: str = "",
    ) -> None:
        resources = list(resources)
        self.role.add_to_policy(
            iam.PolicyStatement(actions=list(actions), resources=resources, conditions=conditions)
        )
        if wildcard_because:
            accept_wildcards(self.role, *resources, because=wildcard_because)

    def use_table(self, *actions: str, kinds: Iterable[str] = ()) -> None:
        table = self._arn("dynamodb", "table", self._data.region, self._data.table)
        only = {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": list(kinds)}}
        self.allow((f"dynamodb:{action}" for action in actions), [table], only if kinds else None)

    def use_bucket(self, *actions: str) -> None:
        folders = ("settings", "runtime", "scripts", "submitters", SLURM_BUILDS.rstrip("/"))
        self.allow(
            (f"s3:{action}" for action in actions),
            [s3_arn(self.role, f"{self._data.bucket}/{folder}/*") for folder in folders],
            wildcard_because="The bucket is the cluster's own, and its objects' names vary.",
        )

    def store_slurm(self) -> None:
        """Other hosts run what is there as root, so only controllers may."""
        self.allow(
            ["s3:PutObject"],
            [s3_arn(self.role, f"{self._data.bucket}/{SLURM_BUILDS}*")],
            wildcard_because="There is one for each release and architecture.",
        )
        # Without this, S3 denies the look for one that is not there yet, which audits would flag.
        self.allow(["s3:ListBucket"], [s3_arn(self.role, self._data.bucket)])

    def use_records(self, *actions: str) -> None:
        """Dumps of the accounting database: on their way to a server, or kept by an upgrade."""
        self.allow(
            (f"s3:{action}" for action in actions),
            [s3_arn(self.role, f"{self._data.bucket}/{DUMPS}*")],
            wildcard_because="A backup is named for its release of Slurm.",
        )

    def send_mail(self, sender: str) -> None:
        kinds = ("identity", "configuration-set")
        self.allow(
            ["ses:SendEmail"],
            [self._arn("ses", kind, self._config.region, "*") for kind in kinds],
            {"StringEquals": {"ses:FromAddress": sender}},
            wildcard_because="The address or any domain above it may be what SES has verified.",
        )

    def read_scripts(self, scripts: Iterable[Script]) -> None:
        """The scripts in the user's own buckets."""
        addresses = sorted({script.path for script in scripts if script.path.startswith("s3://")})
        if addresses:
            self.allow(["s3:GetObject"], (s3_arn(self.role, address) for address in addresses))

    def run_ssm_agent(self, hosts: Iterable[Placed]) -> None:
        """Enough for Session Manager. AWS's own policy would also read every parameter."""
        if not any(self._config.system_of(host).ssm_agent for host in hosts):
            return
        channels = ("CreateControl", "CreateData", "OpenControl", "OpenData")
        self.allow(
            ["ssm:UpdateInstanceInformation", *(f"ssmmessages:{name}Channel" for name in channels)],
            ["*"],
            self._in_its_regions,
            wildcard_because="The agent's channels are no resource, and it reports only on itself.",
        )

    def read_secrets(self) -> None:
        password = self._config.directory and self._config.directory.secret
        secrets = filter(None, [self._data.cluster_key, password])
        self.allow(["secretsmanager:GetSecretValue"], secrets)

    def read_secret(self, arn: str, *actions: str) -> None:
        self.allow((f"secretsmanager:{action}" for action in ("GetSecretValue", *actions)), [arn])

    def read_outputs(self) -> None:
        stack = self._arn("cloudformation", "stack", self._config.region, f"{self._config.name}/*")
        because = "A stack's ARN ends in an id, and the call gives only its name."
        self.allow(["cloudformation:DescribeStacks"], [stack], wildcard_because=because)

    def change_records(self, zone_id: str) -> None:
        zone = f"arn:{self._stack.partition}:route53:::hostedzone/{zone_id}"
        self.allow(["route53:ListResourceRecordSets"], [zone])
        network = self._config.network
        names = [f"*-{kind}-*.{network.domain}" for kind in ("st", "dy")]
        key = "route53:ChangeResourceRecordSetsNormalizedRecordNames"
        # In the user's own zone, only the nodes' records may change.
        only = {"ForAllValues:StringLike": {key: names}} if network.hosted_zone_id else None
        self.allow(["route53:ChangeResourceRecordSets"], [zone], only)

    def describe(self, *actions: str) -> None:
        calls = [f"ec2:{action}" for action in actions]
        because = "EC2's Describe calls take no resource."
        self.allow(calls, ["*"], self._in_its_regions, wildcard_because=because)

    def act_on_instances(self, role: str, *actions: str) -> None:
        self.allow(
            (f"ec2:{action}" for action in actions),
            self._any("instance"),
            self._tagged("ResourceTag", role),
            wildcard_because="Instances come and go, so their tags limit this.",
        )

    def launch_compute_nodes(self, node_role: iam.Role, group_ids: list[str]) -> None:
        # EC2 checks a launch against each resource that it uses or makes, most under both actions.
        launch, run = ["ec2:CreateFleet", "ec2:RunInstances"], ["ec2:RunInstances"]
        home, secondary = self._config.region, sorted(self._config.regions.items())
        subnets = [(home, id_) for id_ in self._data.subnet_ids.values()]
        users = [*secondary, *((pool.region, pool) for pool in self._config.pools())]
        subnets += sorted({(region, s.id) for region, user in users for s in user.subnets})
        groups = [(home, id_) for id_ in group_ids]
        groups += sorted({(region, g) for region, user in users for g in user.security_groups})
        # What another account shares has that account in its ARN.
        shared = "An id names one thing, whichever account owns it."
        for actions, kind, ids in ((launch, "subnet", subnets), (run, "security-group", groups)):
            arns = (self._arn("ec2", kind, region, id_, account="*") for region, id_ in ids)
            self.allow(actions, arns, wildcard_because=shared)
        if secondary:
            self.allow(
                run,
                [self._arn("ec2", "security-group", region, "*") for region, _ in secondary],
                {"StringEquals": {f"aws:ResourceTag/{CLUSTER_TAG}": self._config.name}},
                wildcard_because="A region's stack comes later, and tags its groups.",
            )
        self._encrypt_disks([site.kms_key for _, site in secondary if site.kms_key])
        used = self._any("image", "snapshot", account="")
        used += self._any("capacity-reservation", "placement-group", account="*")
        used += self._any("spot-instances-request", "key-pair")
        because = (
            "A launch only uses these. Images, reservations and Spot requests have no tag of ours."
        )
        self.allow(launch, used, wildcard_because=because)
        self.allow(
            launch,
            self._any("launch-template"),
            self._tagged("ResourceTag", "compute"),
            wildcard_because="Limited by tag to this cluster's compute templates.",
        )
        made = self._any("fleet", "instance", "volume", "network-interface")
        because = "A launch makes these, and must tag them as this cluster's compute nodes."
        self.allow(launch, made, self._tagged("RequestTag", "compute"), wildcard_because=because)
        at_launch = {"StringEquals": {"ec2:CreateAction": ["CreateFleet", "RunInstances"]}}
        self.allow(["ec2:CreateTags"], made, at_launch)
        ec2 = ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"]
        to_ec2 = {"StringEquals": {"iam:PassedToService": ec2}}
        self.allow(["iam:PassRole"], [node_role.role_arn], to_ec2)

    def _encrypt_disks(self, regional_keys: list[str]) -> None:
        """EBS creates each disk's data key and grant on behalf of the caller that launches."""
        for key in regional_keys:
            self.role.add_to_policy(key_statement(key))
        disks = ["kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncryptFrom", "kms:ReEncryptTo"]
        for_a_disk = {"Bool": {"kms:GrantIsForAWSResource": "true"}}
        if keys := list(filter(None, [self._config.access.kms_key, *regional_keys])):
            self.allow(disks, keys, {"Null": {"kms:ViaService": "false"}})
            self.allow(["kms:CreateGrant"], keys, for_a_disk)
        places = {self._config.region: self._config.access, **self._config.regions}
        if regions := sorted(name for name, place in places.items() if not place.kms_key):
            any_key = [f"arn:{self._stack.partition}:kms:{region}:*:key/*" for region in regions]
            ebs = [f"ec2.{region}.{domain_of(region)}" for region in regions]
            by_ebs = {"StringEquals": {"kms:ViaService": ebs}}
            because = "The account's default key for EBS may be any, and may change."
            use = [*disks, "kms:Decrypt", "kms:DescribeKey"]
            self.allow(use, any_key, by_ebs, wildcard_because=because)
            self.allow(["kms:CreateGrant"], any_key, by_ebs | for_a_disk)

    def create_spot_service_role(self) -> None:
        """EC2 creates it on an account's first Spot launch, if the caller is allowed to."""
        roles = f"arn:{self._stack.partition}:iam::{self._stack.account}:role"
        role = f"{roles}/aws-service-role/spot.amazonaws.com"
        only_spot = {"StringEquals": {"iam:AWSServiceName": "spot.amazonaws.com"}}
        self.allow(["iam:CreateServiceLinkedRole"], [f"{role}/AWSServiceRoleForEC2Spot"], only_spot)

    @property
    def _in_its_regions(self) -> dict[str, object]:
        regions = self.regions[0] if len(self.regions) == 1 else list(self.regions)
        return {"StringEquals": {"aws:RequestedRegion": regions}}

    def _arn(
        self, service: str, kind: str, region: str, name: str, account: str | None = None
    ) -> str:
        return self._stack.format_arn(
            service=service, region=region, account=account, resource=kind, resource_name=name
        )

    def _any(self, *kinds: str, account: str | None = None) -> list[str]:
        return [self._arn("ec2", kind, r, "*", account) for r in self.regions for kind in kinds]

    def _tagged(self, which: str, role: str) -> dict[str, object]:
        tags = {CLUSTER_TAG: self._config.name, ROLE_TAG: role}
        return {"StringEquals": {f"aws:{which}/{key}": value for key, value in tags.items()}}
