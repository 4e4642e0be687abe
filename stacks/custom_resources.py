"""The steps of a deploy that CloudFormation has no type for. Their code is in `lambdas/`."""

from collections.abc import Mapping

import aws_cdk as cdk
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from ..config.model import Config
from .assets import config_asset, lambdas_asset, runtime_asset, scripts_asset
from .findings import accept, accept_lint
from .handover import Handover
from .logical_ids import pinned
from .permissions import Permissions

_LAMBDA_LIMIT = cdk.Duration.minutes(15)


class CustomResources(Construct):
    def __init__(self, scope: Construct, config: Config, data: Handover) -> None:
        super().__init__(scope, "CustomResources")
        self._config = config
        self._data = data
        self._code = lambdas_asset(self)
        cdk.Annotations.of(self).acknowledge_warning(
            "@aws-cdk/aws-lambda:codeFromBucketObjectVersionNotSpecified",
            "The key is the code's hash, so new code has a new key.",
        )
        self._logs = logs.LogGroup(
            self,
            "Logs",
            retention=logs.RetentionDays.ONE_MONTH,
            removal_policy=cdk.RemovalPolicy.DESTROY,
        )

    def settings(self, resources: Mapping[str, object]) -> cdk.CustomResource:
        """Writes the settings document, and marks it as desired."""
        assets = {"Config": config_asset(self, self._config), "Runtime": runtime_asset(self)}
        if scripts := scripts_asset(self, self._config):
            assets["Scripts"] = scripts
        may = self._role("Settings")
        may.use_table("PutItem", "Query", "DeleteItem", kinds=["settings"])
        may.use_bucket("PutObject", "DeleteObject")
        may.list_bucket()
        # A rollback reads the assets of the deploy before, whatever order the policy returns in.
        may.allow(
            ["s3:GetObject"],
            [self._code.bucket.arn_for_objects("*")],
            wildcard_because=(
                "CDK assets are named by their hashes, which change with each release."
            ),
        )
        sources = {
            name: {"Bucket": a.s3_bucket_name, "Key": a.s3_object_key} for name, a in assets.items()
        }
        own = {"Bucket": self._data.bucket, "Resources": resources, "Storage": self._storage(may)}
        return self._resource("Settings", may, sources | own)

    def _storage(self, may: Permissions) -> dict[str, object]:
        """For each file system but an NFS export: its addresses, or an id by which to find them."""
        found: dict[str, object] = {}
        for name, each in sorted(self._config.storage.items()):
            if each.type == "efs" and each.id:
                arn = cdk.Stack.of(self).format_arn(
                    service="elasticfilesystem", resource="file-system", resource_name=each.id
                )
                may.allow(["elasticfilesystem:DescribeMountTargets"], [arn])
                found[name] = each.id
            elif each.type == "efs":
                found[name] = self._data.by_zone("storage", name)
            elif each.type != "nfs":
                kinds = ("FileSystems", "StorageVirtualMachines", "Volumes")
                because = "FSx's Describe calls take no resource."
                may.allow(
                    (f"fsx:Describe{kind}" for kind in kinds), ["*"], wildcard_because=because
                )
                found[name] = each.id or self._data.value("fsx", name)
        return found

    def readiness(self, settings: cdk.CustomResource, hosts: list[str]) -> cdk.CustomResource:
        """Waits until the hosts have applied the settings, or fails with their reason."""
        may = self._role("Readiness")
        may.use_table("GetItem", kinds=["settings", "login-verdict"])
        may.allow(["cloudformation:DescribeStacks"], [cdk.Stack.of(self).stack_id])
        may.describe("DescribeInstances")
        for role in ("controller", "login"):
            may.act_on_instances(role, "GetConsoleOutput")
        properties = {"Settings": settings.get_att_string("Key"), "Hosts": hosts}
        return self._resource("Readiness", may, properties)

    def cleanup(self, zone_id: str) -> cdk.CustomResource:
        """On delete, removes what the manager made: instances, DNS records and table items."""
        may = self._role("Cleanup")
        may.use_table("Scan", "DeleteItem")
        may.change_records(zone_id)
        may.describe("DescribeInstances")
        may.act_on_instances("compute", "TerminateInstances")
        return self._resource(
            "Cleanup", may, {"HostedZoneId": zone_id, "Domain": self._config.network.domain}
        )

    def _role(self, name: str) -> Permissions:
        service = "lambda.amazonaws.com"
        may = Permissions.for_new_role(self, f"{name}Role", service, self._config, self._data)
        may.allow(["logs:CreateLogStream", "logs:PutLogEvents"], [self._logs.log_group_arn])
        return may

    def _resource(
        self, name: str, may: Permissions, properties: Mapping[str, object]
    ) -> cdk.CustomResource:
        function = lambda_.Function(
            self,
            f"{name}Function",
            runtime=lambda_.Runtime.PYTHON_3_13,
            code=lambda_.Code.from_bucket(self._code.bucket, self._code.s3_object_key),
            handler=f"lambdas.{name.lower()}.handler",
            role=may.role,  # pyright: ignore[reportArgumentType]
            log_group=self._logs,
            memory_size=256,
            timeout=_LAMBDA_LIMIT,
        )
        accept_lint(function, "W3005", because="The CDK adds this DependsOn, which does no harm.")
        accept(function, "L1", because="3.13 is the newest Python that slurmtide supports.")
        resource = cdk.CustomResource(
            self,
            name,
            resource_type=f"Custom::Slurmtide{name}",
            service_token=pinned(function).function_arn,
            # Without this, a function that dies holds the stack for an hour.
            service_timeout=_LAMBDA_LIMIT.plus(cdk.Duration.minutes(1)),
            properties={"Cluster": self._config.name, "Table": self._data.table, **properties},
        )
        return pinned(resource)
