"""`NAME`: the controller, and all else that can be made again without loss."""

from collections.abc import Sequence

import aws_cdk as cdk
from aws_cdk import aws_route53 as route53
from constructs import Construct

from ..config.model import Config, Queue
from .access_roles import access_role
from .controller_slot import ControllerSlot
from .custom_resources import CustomResources
from .handover import Handover
from .instance_events import InstanceEvents
from .launch_templates import LaunchTemplates
from .logical_ids import id_part, pinned
from .placement_groups import PlacementGroups
from .roles import compute_role, controller_role
from .security_groups import SecurityGroups


class ClusterStack(cdk.Stack):
    def __init__(self, scope: Construct, config: Config, draining: Sequence[Queue] = ()) -> None:
        """`draining` has queues as they were before, with those pools that still have instances.
        What their jobs use stays until a later deploy."""
        super().__init__(
            scope,
            config.name,
            env=cdk.Environment(region=config.region),
            description=f"Controller and compute nodes of the slurmtide cluster {config.name}",
        )
        data = Handover.look_up(self, config)
        groups = SecurityGroups(self, config, data)
        vpc = route53.CfnHostedZone.VPCProperty(vpc_id=data.vpc_id, vpc_region=config.region)
        zone = pinned(
            route53.CfnHostedZone(self, "HostedZone", name=config.network.domain, vpcs=[vpc])
        )

        compute = compute_role(self, config.name, data)
        controller = controller_role(
            self,
            config.name,
            data,
            compute=compute,
            compute_group_id=groups.compute,
            zone_id=zone.ref,
        )
        compute.may.read_scripts(each for queue in config.queues.values() for each in queue.scripts)
        controller.may.read_scripts(config.controllers.scripts)
        queues = {pool.id.queue: each for each in draining for pool in each.pools.values()}
        access_roles = {
            f"queue/{name}": access_role(
                self, f"JobRole{id_part(name)}", queue.aws_access, compute.may.role
            )
            for name, queue in sorted({**queues, **config.queues}.items())
            if queue.aws_access
        }
        if access := config.controllers.aws_access:
            access_roles["controller"] = access_role(
                self, "ControllerScriptsRole", access, controller.may.role
            )
        events = InstanceEvents(self)
        controller.may.read_queue(events.queue_arn)
        pools = [*config.pools(), *(pool for each in draining for pool in each.pools.values())]
        placement = PlacementGroups(self, pools, config.tags)
        templates = LaunchTemplates(self, config, data)
        pool_templates = templates.for_pools(compute.profile_arn, groups.compute)
        slot = ControllerSlot(
            self,
            1,
            config,
            data,
            templates=templates,
            profile_arn=controller.profile_arn,
            security_group_id=groups.controller,
        )

        steps = CustomResources(self, config, data)
        settings = steps.settings(
            {
                "table": data.table,
                "bucket": data.bucket,
                "cluster_key": data.cluster_key,
                "hosted_zone_id": zone.ref,
                "events_queue_url": events.queue_url,
                "access_roles": access_roles,
                "placement_groups": placement.names,
                "subnets": dict(data.subnet_ids),
                "state_addresses": dict(data.state_addresses),
                "storage_addresses": dict(data.storage_addresses),
                "controllers": [slot.description],
                "launch_templates": {
                    key: {"id": template.ref, "version": template.attr_latest_version_number}
                    for key, template in pool_templates.items()
                },
            }
        )
        # Deletion runs backwards: the controller goes, so nothing launches; then the clean-up ends
        # the compute nodes; only then can their groups, role and zone go.
        cleanup = steps.cleanup(zone.ref)
        cleanup.node.add_dependency(groups, compute, placement)
        # New settings let nodes launch at once, so their rights and rules must be there first.
        settings.node.add_dependency(groups, compute, controller)
        slot.group.node.add_dependency(settings, cleanup, controller)
        steps.readiness(settings, [slot.description["name"]]).node.add_dependency(slot.group)

        cdk.CfnOutput(self, "ControllerAddress", value=slot.description["address"])
