"""Checks that an account can carry a cluster, before a deploy finds out the slow way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from ipaddress import IPv4Network
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from ..config.model import Config, Market
from ..config.names import CLUSTER_TAG, stock_image_parameter
from .deployment import Deployment
from .quotas import judge_quotas

BOOTSTRAP = "bootstrap"

_BOOTSTRAP_PARAMETER = "/cdk-bootstrap/hnb659fds/version"
_LEAST_BOOTSTRAP = 6
_VALUES_IN_A_FILTER = 150


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    level: Level
    message: str

    @property
    def is_fatal(self) -> bool:
        return self.level is Level.FAILED

    def __str__(self) -> str:
        return f"{self.level:<8} {self.check}: {self.message}"


_Results = Iterator[tuple[Level, str]]


def examine(deployment: Deployment, config: Config) -> list[Finding]:
    findings = []
    for name, check in _CHECKS.items():
        try:
            findings += [Finding(name, *result) for result in check(deployment, config)]
        except (BotoCoreError, ClientError) as error:
            # Whoever may deploy need not be allowed to look at all this.
            findings.append(Finding(name, Level.WARNING, f"This could not be checked. {error}"))
    return findings


def _listed(deployment: Deployment, method: str, key: str, **parameters: Any) -> list[Any]:
    pages = deployment.account.client("ec2").get_paginator(method).paginate(**parameters)
    return list(pages.search(key))


def _filters(**values: list[str]) -> list[dict[str, Any]]:
    return [{"Name": key.replace("_", "-"), "Values": each} for key, each in values.items()]


def _credentials(deployment: Deployment, _: Config) -> _Results:
    yield Level.OK, f"You are {deployment.account.caller}."


def _bootstrap(deployment: Deployment, config: Config) -> _Results:
    version = deployment.account.parameters(_BOOTSTRAP_PARAMETER).get(_BOOTSTRAP_PARAMETER, "0")
    if int(version) >= _LEAST_BOOTSTRAP:
        yield Level.OK, f"The CDK is set up in {config.region}."
    else:
        command = f"cdk bootstrap aws://{deployment.account.id}/{config.region}"
        yield Level.FAILED, f"The CDK is not set up here. `deploy` offers to run `{command}`."


def _quotas(deployment: Deployment, config: Config) -> _Results:
    verdict = judge_quotas(deployment.account, config)
    level = Level.FAILED if verdict.nothing_fits else Level.WARNING
    yield from [(level, each) for each in verdict.low] or [(Level.OK, "Every pool can fill up.")]


def _offerings(deployment: Deployment, config: Config) -> _Results:
    known = deployment.account.client("ec2").describe_availability_zones()["AvailabilityZones"]
    zones = sorted(each["ZoneName"] for each in known)
    if missing := [zone for zone in config.network.zones if zone not in zones]:
        fix = f"Set network.zones to some of {', '.join(zones)}."
        yield Level.FAILED, f"The account has no zone {', '.join(missing)}. {fix}"
        return
    users = {"the controller": ([config.controllers.instance_type], [config.network.home_zone])}
    users |= {str(pool.id): ([*pool.instance_types], [*pool.zones]) for pool in config.pools()}
    types = sorted({name for names, _ in users.values() for name in names})
    offered = {
        (each["InstanceType"], each["Location"])
        for start in range(0, len(types), _VALUES_IN_A_FILTER)
        for each in _listed(
            deployment,
            "describe_instance_type_offerings",
            "InstanceTypeOfferings",
            LocationType="availability-zone",
            Filters=_filters(instance_type=types[start : start + _VALUES_IN_A_FILTER]),
        )
    }
    results = []
    for user, (names, wanted) in users.items():
        pairs = [(name, zone) for name in names for zone in wanted]
        if absent := [pair for pair in pairs if pair not in offered]:
            elsewhere = sorted({zone for name, zone in offered if name in names} - {*wanted})
            fix = f"Use another type{', or ' if elsewhere else ''}{', '.join(elsewhere)}."
            text = f"EC2 does not offer {', '.join(map(' in '.join, absent))}"
            if absent == pairs:
                results.append((Level.FAILED, f"{text}, so {user} cannot launch. {fix}"))
            else:
                results.append((Level.WARNING, f"{text}, so {user} has fewer ways to launch."))
    yield from results or [(Level.OK, "EC2 offers every type in each of its zones.")]


def _subnets(deployment: Deployment, config: Config) -> dict[str, dict[str, Any]]:
    """Those for instances that exist by now, by zone."""
    tags = {f"tag:{CLUSTER_TAG}": config.name, "tag:Name": f"{config.name}-private-*"}
    filters = [{"Name": name, "Values": [value]} for name, value in tags.items()]
    found = _listed(deployment, "describe_subnets", "Subnets", Filters=filters)
    return {each["AvailabilityZone"]: each for each in found}


def _addresses(deployment: Deployment, config: Config) -> _Results:
    # A zone's subnet is an eighth of the VPC, and AWS keeps five of its addresses.
    size = IPv4Network(config.network.cidr).num_addresses // 8 - 5
    subnets, zones = (
        _subnets(deployment, config),
        {z for pool in config.pools() for z in pool.zones},
    )
    free = sum(subnets[z]["AvailableIpAddressCount"] if z in subnets else size for z in zones)
    room = free + sum(each.role == "compute" for each in deployment.instances())
    nodes = sum(pool.max for pool in config.pools())
    if room >= nodes:
        yield Level.OK, f"The subnets have {free} free addresses, for up to {nodes} nodes."
    else:
        level, fix = Level.WARNING if room else Level.FAILED, "Add a zone, or lower max."
        yield level, f"The subnets have addresses for {room} of the {nodes} nodes. {fix}"


def _routes(deployment: Deployment, config: Config) -> _Results:
    if not (subnets := [each["SubnetId"] for each in _subnets(deployment, config).values()]):
        yield Level.OK, "The deploy makes the network, with its way out."
        return
    filters = [{"Name": "association.subnet-id", "Values": subnets}]
    connected = {
        association.get("SubnetId")
        for table in _listed(deployment, "describe_route_tables", "RouteTables", Filters=filters)
        for route in table["Routes"]
        if (route.get("DestinationCidrBlock"), route.get("State")) == ("0.0.0.0/0", "active")
        for association in table["Associations"]
    }
    if cut_off := [each for each in subnets if each not in connected]:
        yield (
            Level.FAILED,
            f"No working route leads out of {', '.join(cut_off)}, so hosts reach neither Debian's "
            "packages nor EC2. Route 0.0.0.0/0 to the NAT gateway again (`aws ec2 create-route`).",
        )
    else:
        yield Level.OK, "Every subnet has a way out."


def _key_pairs(deployment: Deployment, config: Config) -> _Results:
    overrides = (pool.launch_overrides.get("KeyName") for pool in config.pools())
    if not (names := sorted(set(filter(None, [config.access.ssh_key, *overrides])))):
        yield Level.OK, "None is named, and `slurmtide ssh` needs none."
        return
    found = deployment.account.client("ec2").describe_key_pairs(Filters=_filters(key_name=names))
    for name in names:
        if any(each["KeyName"] == name for each in found["KeyPairs"]):
            yield Level.OK, f"{name} is there."
        else:
            fix = "Add it with `aws ec2 import-key-pair`, or remove it from the file."
            yield Level.FAILED, f'{config.region} has no key pair "{name}". {fix}'


def _images(deployment: Deployment, config: Config) -> _Results:
    kinds = {config.controllers.architecture, *(pool.shape.architecture for pool in config.pools())}
    account = deployment.account
    for architecture in sorted(kinds):
        parameter = stock_image_parameter(architecture)
        image = account.parameters(parameter).get(parameter)
        wanted = {"Filters": _filters(image_id=[image])} if image else {}
        found = account.client("ec2").describe_images(**wanted)["Images"] if wanted else []
        if any(each["State"] == "available" for each in found):
            yield Level.OK, f"Debian 13 for {architecture} is {image}."
        else:
            fix = "Use another region, or allow Debian's account in the Allowed AMIs setting."
            yield Level.FAILED, f"{parameter} names no image that this account can use. {fix}"


def _spot_role(deployment: Deployment, config: Config) -> _Results:
    if all(Market.SPOT not in pool.markets for pool in config.pools()):
        yield Level.OK, "No pool uses Spot."
        return
    iam = deployment.account.client("iam")
    try:
        iam.get_role(RoleName="AWSServiceRoleForEC2Spot")
    except iam.exceptions.NoSuchEntityException:
        yield (
            Level.WARNING,
            "The account has none yet. The first Spot launch makes it, unless a policy forbids "
            "that. To be sure: aws iam create-service-linked-role --aws-service-name "
            "spot.amazonaws.com",
        )
    else:
        yield Level.OK, "It is there."


_CHECKS: dict[str, Callable[[Deployment, Config], _Results]] = {
    "credentials": _credentials,
    BOOTSTRAP: _bootstrap,
    "vCPU quotas": _quotas,
    "offerings": _offerings,
    "free addresses": _addresses,
    "routes": _routes,
    "key pair": _key_pairs,
    "AMIs": _images,
    "Spot service role": _spot_role,
}
