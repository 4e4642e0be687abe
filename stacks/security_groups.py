"""Who may talk to whom. Only SSH is ever open to an address range, and only when asked."""

import re

from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from ..config.model import Config
from ..config.names import SLURMCTLD_PORT, SLURMD_PORT, SRUN_PORTS, SSH_PORT
from .file_systems import NFS_PORT
from .findings import accept
from .handover import Handover
from .logical_ids import pinned


def _group(scope: Construct, logical_id: str, vpc_id: str, description: str) -> str:
    group = ec2.CfnSecurityGroup(scope, logical_id, vpc_id=vpc_id, group_description=description)
    return pinned(group).attr_group_id


def data_group(scope: Construct, logical_id: str, vpc_id: str, holds: str) -> str:
    """A group that lets nobody in. The cluster stack adds its rules, and takes them away again."""
    return _group(scope, logical_id, vpc_id, f"{holds} of a slurmtide cluster")


class SecurityGroups(Construct):
    def __init__(self, scope: Construct, config: Config, data: Handover) -> None:
        super().__init__(scope, "SecurityGroups")
        self.controller = _group(
            self, "ControllerSecurityGroup", data.vpc_id, "slurmtide controllers"
        )
        self.compute = _group(self, "ComputeSecurityGroup", data.vpc_id, "slurmtide compute nodes")
        slurmctld, slurmd, nfs = ((port, port) for port in (SLURMCTLD_PORT, SLURMD_PORT, NFS_PORT))

        self._allow("NodesToSlurmctld", self.compute, self.controller, slurmctld)
        self._allow("NodesToSrun", self.compute, self.controller, SRUN_PORTS)
        self._allow("ControllersToSlurmd", self.controller, self.compute, slurmd)
        self._allow("ControllersToSrun", self.controller, self.compute, SRUN_PORTS)
        # MPI libraries pick their own ports.
        self._allow("NodesToNodes", self.compute, self.compute, None)
        self._allow("NodesToStorage", self.compute, data.storage_group_id, nfs)
        self._allow("ControllersToStorage", self.controller, data.storage_group_id, nfs)
        self._allow("ControllersToState", self.controller, data.state_group_id, nfs)

        ssh, ranges = (SSH_PORT, SSH_PORT), set(config.access.ssh_from)
        self._allow("ControllersToSsh", self.controller, self.compute, ssh)
        if config.access.connect_endpoint.startswith("eice-"):
            # Its groups are not known here, but its address is one of the VPC's.
            ranges.add(config.network.cidr)
        for role, group in (("Controllers", self.controller), ("Nodes", self.compute)):
            self._allow(f"EndpointTo{role}", data.endpoint_group_id, group, ssh)
            for cidr in sorted(ranges):
                self._allow_ssh(f"SshTo{role}From{re.sub('[./]', 'X', cidr)}", cidr, group)

    def _allow_ssh(self, name: str, cidr: str, target: str) -> None:
        rule = ec2.CfnSecurityGroupIngress(
            self,
            name,
            description="SSH",
            cidr_ip=cidr,
            group_id=target,
            ip_protocol="tcp",
            from_port=SSH_PORT,
            to_port=SSH_PORT,
        )
        accept(pinned(rule), "EC23", because="The cluster file asks for just this range.")

    def _allow(self, name: str, source: str, target: str, ports: tuple[int, int] | None) -> None:
        rule = ec2.CfnSecurityGroupIngress(
            self,
            name,
            description=name,
            source_security_group_id=source,
            group_id=target,
            ip_protocol="tcp" if ports else "-1",
            from_port=ports[0] if ports else None,
            to_port=ports[1] if ports else None,
        )
        pinned(rule)
