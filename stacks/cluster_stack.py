"""`NAME`: the controllers, and everything else that can be recreated without data loss."""

from collections.abc import Sequence

import aws_cdk as cdk
from aws_cdk import aws_iam as iam
from constructs import Construct

from ..config.model import Config, Queue
from ..config.regions import part_in
from .compute.instance_events import InstanceEvents
from .compute.launch_templates import LaunchTemplates
from .compute.placement_groups import PlacementGroups, pools_in
from .compute.static_host import Role, StaticHost
from .core.logical_ids import cfn_resource, id_part
from .core.ssm_outputs import SsmOutputs, publish_output
from .custom_resources.functions import Functions
from .custom_resources.resources import CustomResources
from .iam.instance_roles import compute_role, controller_role, host_role
from .iam.job_roles import access_role
from .network.dns import Dns
from .network.security_groups import SecurityGroups
from .network.subnet_ranges import SubnetRanges
from .services.accounting import Accounting
from .services.federation import add_federation
from .services.rest_api import RestApi
from .services.submitters import submitter_outputs


class ClusterStack(cdk.Stack):
    def __init__(self, scope: Construct, config: Config, draining: Sequence[Queue] = ()) -> None:
        """`draining` has the previous version of each queue whose removed pools still have
        instances. What their jobs use stays until a later deploy."""
        super().__init__(
            scope,
            config.name,
            stack_name=config.name,
            env=cdk.Environment(region=config.region),
            description=f"Controller and compute nodes of the slurmtide cluster {config.name}",
            termination_protection=config.termination_protection,
        )
        self.data = data = SsmOutputs(self, config)
        self.functions = functions = Functions(self, config, data)
        ranges = SubnetRanges(self, config, data, functions)
        self.groups = groups = SecurityGroups(self, config, data, ranges)
        dns = Dns(self, config, data.vpc_id)
        events = InstanceEvents(self, config)
        pools = pools_in(config.region, config, draining)
        placement = PlacementGroups(self, pools, config.tags)
        efa_group = groups.for_efa(pools, data.vpc_id)

        compute = compute_role(self, config, data)
        node_groups = [groups.of["compute"], *filter(None, [efa_group])]
        controller = controller_role(self, config, data, compute, node_groups, dns.zone_id)
        controller.permissions.allow(
            ["sqs:ReceiveMessage", "sqs:DeleteMessage"], [events.queue_arn]
        )
        static_hosts = config.static_hosts()
        self.host_roles = roles = {"controller": controller, "compute": compute}
        roles |= {
            name: host_role(self, name, config, data) for name in static_hosts if name not in roles
        }
        queues = {pool.id.queue: queue for queue in draining for pool in queue.pools.values()}
        self._job_roles = {
            name: self._new_job_role(name, queue)
            for name, queue in sorted({**queues, **config.queues}.items())
            if queue.aws_access
        }
        access_roles = {
            name: access_role(
                self, f"{id_part(name)}ScriptsRole", keys.aws_access, roles[name].permissions.role
            )
            for name, (keys, _) in static_hosts.items()
            if keys.aws_access
        } | {f"queue/{name}": role for name, role in self._job_roles.items()}

        templates = LaunchTemplates(self, part_in(config, config.region), data)
        pool_templates = templates.for_pools(compute.profile_arn, groups.of["compute"], efa_group)
        hosts: dict[str, list[StaticHost]] = {"login": [], "accounting": []}
        for name, (keys, count) in static_hosts.items():
            is_public = name == "login" and config.login.public_ip
            role = Role(name, keys, roles[name].profile_arn, groups.of[name], is_public)
            hosts[name] = [
                StaticHost(self, role, n + 1, config, data, templates) for n in range(count)
            ]
        controllers, logins = hosts["controller"], hosts["login"]
        all_hosts = [*controllers, *logins, *hosts["accounting"]]

        add_federation(self, config, data, groups, [*controllers, *logins])
        if config.regions:
            publish_output(self, config, compute.profile_arn, "compute-profile")

        dbd_host = (hosts["accounting"] or controllers)[0]
        services = Accounting(self, config, data, groups, roles, dbd_host).resources
        if config.has_opensearch:
            services["job_history_range"] = ranges.of_job_history
        if config.slurm.rest_api.enabled:
            services |= RestApi(self, config, data, groups, roles, functions, controllers).resources

        secondary_subnets = {str(s.zone): s.id for r in config.regions.values() for s in r.subnets}
        steps = CustomResources(self, config, data, functions)
        self._settings = settings = steps.settings(
            {
                **services,
                "table": data.table,
                "bucket": data.bucket,
                "cluster_key": data.cluster_key,
                "hosted_zone_id": dns.zone_id,
                "events_queue_url": events.queue_url,
                "access_roles": {user: role.role_arn for user, role in access_roles.items()},
                "placement_groups": placement.names,
                "subnets": data.subnet_ids | secondary_subnets,
                "state_addresses": data.by_zone("state"),
                "controllers": [host.description for host in controllers],
                "logins": [host.description for host in logins],
                "launch_templates": pool_templates,
            },
            images=templates.images,
            after=groups.conditional,
        )
        # Deletion runs in reverse: the controller goes, so nothing launches; then the clean-up
        # terminates the compute nodes; only then can their groups, role and zone be deleted.
        cleanup = steps.cleanup(dns.zone_id)
        cleanup.node.add_dependency(groups, compute, placement, *dns.claims)
        # New settings let nodes launch at once, so their permissions and rules must exist first.
        settings.node.add_dependency(groups, *roles.values())
        names = [host.description["name"] for host in all_hosts]
        self.readiness = steps.readiness(settings, names, after=[host.group for host in all_hosts])
        for host in all_hosts:
            host.group.node.add_dependency(settings, cleanup)

        cdk.CfnOutput(self, "ControllerAddress", value=controllers[0].description["address"])
        cdk.CfnOutput(self, "VpcId", value=data.vpc_id)
        for login in logins:
            cdk.CfnOutput(self, f"{login.node.id}Address", value=login.address)
        submitter_outputs(self, config, data)

    def _new_job_role(self, name: str, queue: Queue) -> iam.Role:
        nodes = self.host_roles["compute"].permissions.role
        return access_role(self, f"JobRole{id_part(name)}", queue.aws_access, nodes)

    def job_role(self, name: str, queue: Queue) -> iam.Role:
        """A queue with no `aws_access` gets its role only when it is asked for."""
        if name not in self._job_roles:
            self._job_roles[name] = role = self._new_job_role(name, queue)
            settings = cfn_resource(self._settings)
            settings.add_property_override(f"Resources.access_roles.queue/{name}", role.role_arn)
        self._settings.node.add_dependency(self._job_roles[name])  # With the grants on it.
        return self._job_roles[name]
