"""The steps of a deploy that CloudFormation has no type for. Their code is in `lambdas/`."""

from collections.abc import Mapping
from typing import Any

import aws_cdk as cdk
from constructs import Construct

from ...config.catalog.slurm_releases import RELEASES
from ...config.model import Config
from ...contracts import items
from ..core.assets import config_asset, runtime_asset, scripts_asset
from ..core.ssm_outputs import SsmOutputs
from ..iam.permissions import Permissions, s3_arn
from .functions import Functions


class CustomResources(Construct):
    def __init__(
        self, scope: Construct, config: Config, data: SsmOutputs, functions: Functions
    ) -> None:
        super().__init__(scope, "CustomResources")
        self._config, self._data, self._functions = config, data, functions

    def settings(
        self, resources: Mapping[str, object], images: Mapping[str, str], after: list[Any]
    ) -> cdk.CustomResource:
        """Writes the settings document, and marks it as desired. `after` only sets the order."""
        assets = {"Config": config_asset(self, self._config), "Runtime": runtime_asset(self)}
        if scripts := scripts_asset(self, self._config):
            assets["Scripts"] = scripts
        permissions = self._functions.role(self, "Settings")
        permissions.use_table("GetItem", "PutItem", "Query", "DeleteItem", kinds=[items.SETTINGS])
        permissions.use_bucket("PutObject", "DeleteObject")
        permissions.use_records("DeleteObject")
        permissions.allow(["s3:ListBucket"], [s3_arn(self, self._data.bucket)])
        permissions.allow(["cloudformation:DescribeStacks"], [cdk.Stack.of(self).stack_id])
        permissions.describe("DescribeImages")
        # A rollback may read the previous deploy's assets before this policy is rolled back.
        cdk_assets = self._functions.code.bucket.arn_for_objects("*")
        because = "CDK assets are named by their hashes, which change with each release."
        permissions.allow(["s3:GetObject"], [cdk_assets], wildcard_because=because)
        properties: dict[str, object] = {
            name: {"Bucket": a.s3_bucket_name, "Key": a.s3_object_key} for name, a in assets.items()
        }
        properties |= {"Bucket": self._data.bucket, "Resources": resources}
        properties |= {"Storage": self._storage(permissions), "Images": images}
        possible = (row for row in RELEASES.values() if row >= self._config.slurm.release)
        properties["Slurms"] = {row.version: [*row.accepts] for row in possible}
        if after:
            properties["After"] = after
        return self._resource("Settings", permissions, properties)

    def _storage(self, permissions: Permissions) -> dict[str, object]:
        """For each file system but an NFS export: its addresses, or an id by which to find them."""
        found: dict[str, object] = {}
        for name, storage in sorted(self._config.storage.items()):
            if storage.kind.service == "efs" and storage.id:
                arn = cdk.Stack.of(self).format_arn(
                    service="elasticfilesystem", resource="file-system", resource_name=storage.id
                )
                permissions.allow(["elasticfilesystem:DescribeMountTargets"], [arn])
                found[name] = storage.id
            elif storage.kind.service == "efs":
                found[name] = self._data.by_zone("storage", name)
            elif storage.kind.service == "fsx":
                kinds = ("FileSystems", "StorageVirtualMachines", "Volumes")
                actions = [f"fsx:Describe{kind}" for kind in kinds]
                because = "FSx's Describe calls take no resource."
                permissions.allow(actions, ["*"], wildcard_because=because)
                found[name] = storage.id or self._data.value("fsx", name)
        return found

    def readiness(
        self, settings: cdk.CustomResource, hosts: list[str], after: list[Any]
    ) -> cdk.CustomResource:
        """Waits until the hosts have applied the settings, or fails with their reason."""
        permissions = self._functions.role(self, "Readiness")
        permissions.use_table("GetItem", kinds=[items.SETTINGS, *items.OTHER_REPORTS])
        permissions.allow(["cloudformation:DescribeStacks"], [cdk.Stack.of(self).stack_id])
        permissions.describe("DescribeInstances")
        for role in ("controller", "login", "accounting"):
            permissions.act_on_instances(role, "GetConsoleOutput")
        properties = {"Settings": settings.get_att_string("Key"), "Hosts": hosts}
        # A function has 15 minutes, and a host that compiles Slurm may need more.
        for suffix in () if self._config.slurm.release.is_the_systems else ("1", "2"):
            earlier = self._resource(
                "Readiness", permissions, {**properties, "Earlier": "true"}, suffix
            )
            earlier.node.add_dependency(*after)
            after = [earlier]
        last = self._resource("Readiness", permissions, properties)
        last.node.add_dependency(*after)
        return last

    def cleanup(self, zone_id: str) -> cdk.CustomResource:
        """On delete, removes what the manager created: instances, DNS records and table items."""
        permissions = self._functions.role(self, "Cleanup")
        permissions.use_table("Scan", "DeleteItem", "PutItem")
        permissions.change_records(zone_id)
        permissions.describe("DescribeInstances")
        permissions.act_on_instances("compute", "TerminateInstances")
        properties = {"HostedZoneId": zone_id, "Domain": self._config.network.domain}
        return self._resource("Cleanup", permissions, properties)

    def registration(self, made: Mapping[str, object]) -> cdk.CustomResource:
        """Registers a secondary region's resources with the controllers. On delete, it deregisters
        them, and terminates the region's instances."""
        permissions = self._functions.role(self, "Registration")
        permissions.use_table("PutItem", "DeleteItem", kinds=[items.REGION])
        permissions.use_table("GetItem", kinds=[items.SETTINGS])
        permissions.describe("DescribeInstances")
        permissions.act_on_instances("compute", "TerminateInstances")
        places = {"Home": self._config.region, "Region": cdk.Stack.of(self).region}
        return self._resource("Registration", permissions, {**places, "Made": made})

    def _resource(
        self,
        name: str,
        permissions: Permissions,
        properties: Mapping[str, object],
        suffix: str = "",
    ) -> cdk.CustomResource:
        own = {"Cluster": self._config.name, "Table": self._data.table, **properties}
        return self._functions.custom_resource(self, name, permissions, own, suffix=suffix)
