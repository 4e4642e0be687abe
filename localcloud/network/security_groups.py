"""Reads security groups from moto and the EC2 model: each group's members and rules."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from typing import Any

from moto.ec2.models import ec2_backends
from moto.efs.models import efs_backends

from ..account import Account
from ..constants import ACCOUNT_ID
from ..ec2.model import Ec2
from ..ec2.types import LIVE


@dataclass(frozen=True, slots=True)
class Rule:
    # tcp, udp, icmp, a protocol's number, or -1 for all.
    protocol: str
    # The first and last port. For ICMP they are the type and the code, with -1 for any.
    from_port: int | None
    to_port: int | None
    # The other end is one of these two.
    addresses: str | None
    group_id: str | None

    @property
    def network(self) -> IPv4Network:
        return IPv4Network(self.addresses, strict=False)


@dataclass(frozen=True, slots=True)
class Group:
    ingress: tuple[Rule, ...]
    egress: tuple[Rule, ...]


@dataclass(slots=True)
class Network:
    groups: dict[str, Group] = field(default_factory=dict)
    # The ids of the groups of each address.
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The addresses that are AWS's own, such as those of mount targets.
    managed: set[str] = field(default_factory=set)
    # The addresses of the hosts outside every VPC, which have no groups.
    outside: set[str] = field(default_factory=set)


def read_network(account: Account) -> Network:
    """moto has no locks, so each of its collections is copied before it is walked."""
    servers = account.file_servers.copy()
    network = Network(managed=servers, outside={*account.runner.hosts.copy().values(), *servers})
    for region, ec2 in list(account.regions.items()):
        backend = ec2_backends[ACCOUNT_ID][region]
        for vpc_groups in list(backend.groups.values()):
            for group in list(vpc_groups.values()):
                network.groups[group.id] = Group(
                    _rules(backend, group.ingress_rules), _rules(backend, group.egress_rules)
                )
        network.members.update(_instances(backend, ec2))
        for interface in _managed_interfaces(backend, region):
            network.members[interface.private_ip_address] = _group_ids(interface)
            # A function has a namespace of its own at its address.
            if interface.interface_type != "lambda":
                network.managed.add(interface.private_ip_address)
    return network


def _rules(backend: Any, found: list[Any]) -> tuple[Rule, ...]:
    def ranges(rule: Any) -> list[str | None]:
        listed = backend.managed_prefix_lists.get(rule.prefix_list_id)
        entries = listed.entries[listed.version] if listed and listed.version else []
        return [entry["Cidr"] for entry in entries] or [rule.cidr_ipv4]

    rules = (
        Rule(
            source.ip_protocol or "-1",
            source.from_port,
            source.to_port,
            addresses,
            source.source_group.get("GroupId"),
        )
        for source in list(found)
        for addresses in ranges(source)
    )
    # The rest name IPv6 ranges or AWS's own lists, which hold no address of this cloud.
    return tuple(parsed for parsed in rules if parsed.addresses or parsed.group_id)


def _instances(backend: Any, ec2: Ec2) -> Iterator[tuple[str, tuple[str, ...]]]:
    with ec2.lock:
        attached = [each for each in ec2.existing() if each.state in (*LIVE, "shutting-down")]
    for instance in attached:
        if interface := backend.enis.get(instance.interface_id):
            yield instance.address, _group_ids(interface)
        elif instance.group_ids:
            yield instance.address, instance.group_ids
        elif subnet := backend.subnets[instance.subnet.zone].get(instance.subnet.id):
            yield instance.address, (backend.get_default_security_group(subnet.vpc_id).id,)


def _managed_interfaces(backend: Any, region: str) -> list[Any]:
    targets = list(efs_backends[ACCOUNT_ID][region].mount_targets_by_id.values())
    target_interface_ids = {target.network_interface_id for target in targets}
    return [
        interface
        for interface in list(backend.enis.values())
        if interface.requester_managed or interface.id in target_interface_ids
    ]


def _group_ids(interface: Any) -> tuple[str, ...]:
    return tuple(sorted(group.id for group in interface.group_set))
