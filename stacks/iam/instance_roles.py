"""What the cluster's instances may do in AWS."""

from aws_cdk import aws_iam as iam
from constructs import Construct

from ...config.model import Config
from ...contracts import items
from ..core.ssm_outputs import SsmOutputs
from .permissions import Permissions, service_role


class InstanceRole(Construct):
    """A role and its profile, with what every host needs in order to boot."""

    def __init__(self, scope: Construct, name: str, config: Config, data: SsmOutputs) -> None:
        super().__init__(scope, name)
        role = service_role(self, "Role", "ec2.amazonaws.com")
        self.permissions = Permissions(role, config, data)
        self.permissions.use_bucket("GetObject")
        self.permissions.read_secrets()
        profile = iam.CfnInstanceProfile(self, "Profile", roles=[role.role_name])
        self.profile_arn = profile.attr_arn


def compute_role(scope: Construct, config: Config, data: SsmOutputs) -> InstanceRole:
    role = InstanceRole(scope, "Compute", config, data)
    role.permissions.regions = config.all_regions
    role.permissions.use_table("GetItem", kinds=[items.BINDING, items.SETTINGS, items.SSH_KEY])
    role.permissions.use_table("PutItem", kinds=[items.BOOT_FAILURE, items.HEALTH, items.WARMED])
    role.permissions.read_scripts(s for queue in config.queues.values() for s in queue.scripts)
    role.permissions.run_ssm_agent(config.pools())
    return role


def host_role(scope: Construct, name: str, config: Config, data: SsmOutputs) -> InstanceRole:
    """The role of login nodes, or of the accounting host."""
    role = InstanceRole(scope, name.capitalize(), config, data)
    role.permissions.use_table("GetItem", kinds=[items.SETTINGS, items.SSH_KEY])
    role.permissions.use_table("PutItem", kinds=[items.report_kind(name)])
    keys, _ = config.static_hosts()[name]
    role.permissions.read_scripts(keys.scripts)
    role.permissions.run_ssm_agent([keys])
    return role


def controller_role(
    scope: Construct,
    config: Config,
    data: SsmOutputs,
    compute: InstanceRole,
    group_ids: list[str],
    zone_id: str,
) -> InstanceRole:
    """It launches nodes with the role `compute`, in the security groups `group_ids`."""
    role = InstanceRole(scope, "Controller", config, data)
    permissions = role.permissions
    permissions.regions = config.all_regions
    permissions.use_table("GetItem", "PutItem", "Query", "BatchWriteItem")
    permissions.read_scripts(config.controllers.scripts)
    permissions.change_records(zone_id)
    permissions.read_outputs()
    permissions.store_slurm()
    if config.mail:
        permissions.send_mail(config.mail.sender)
    listings = ("Instances", "InstanceStatus", "InstanceTypeOfferings", "SpotPriceHistory")
    permissions.describe(*(f"Describe{listing}" for listing in listings))
    permissions.allow(["pricing:GetProducts"], ["*"], wildcard_because="Prices are no resource.")
    permissions.launch_compute_nodes(compute.permissions.role, group_ids)
    permissions.create_spot_service_role()
    permissions.act_on_instances(
        "compute", "TerminateInstances", "StopInstances", "StartInstances", "GetConsoleOutput"
    )
    return role
