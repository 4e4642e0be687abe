"""Checks that an account can run a cluster, before a deploy finds out the slow way."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Network

from botocore.exceptions import BotoCoreError, ClientError

from ...config.catalog.operating_systems import ROOT_DEVICE, stock_image_parameter
from ...config.model import Config, Market
from ...config.regions import part_in
from ...errors import SlurmtideError
from ..aws.account import Account, filters
from ..aws.service_roles import SPOT
from ..cluster.deployment import Deployment
from ..images import amis, build_stack
from ..images.base_images import age_in_days, by_id, find_base
from . import disk_keys, existing_resources
from .account_plan import check_plan
from .findings import Finding, Level, Results
from .mail import check_mail
from .quotas import check_quotas
from .routes import check_routes, host_subnets
from .slurm import check_slurm

BOOTSTRAP = "bootstrap"
AUTO_SCALING_KEY = "Auto Scaling's key"

_BOOTSTRAP_PARAMETER = "/cdk-bootstrap/hnb659fds/version"
_MIN_BOOTSTRAP_VERSION = 6
_MAX_FILTER_VALUES = 150

_Check = Callable[[Deployment, Config], Results]


def examine(deployment: Deployment, config: Config) -> list[Finding]:
    with suppress(SlurmtideError):  # A check below names what is wrong with the credentials.
        config = deployment.with_its_slurm(config)
    findings = [*_examine(deployment, part_in(config, config.region), _CHECKS, "")]
    for region in sorted(config.regions):
        secondary = Deployment(Account(region), config.name)
        for finding in _examine(secondary, part_in(config, region), _REGION_CHECKS, region):
            # The cluster can work without that region's nodes, but not without its stack.
            is_tolerable = finding.check == "vCPU quotas" and finding.is_fatal
            findings.append(replace(finding, level=Level.WARNING) if is_tolerable else finding)
    return findings


def _examine(
    deployment: Deployment, config: Config, checks: Mapping[str, _Check], region: str
) -> Iterator[Finding]:
    for name, check in checks.items():
        try:
            yield from [Finding(name, *result, region) for result in check(deployment, config)]
        except (BotoCoreError, ClientError) as error:
            # A user who may deploy can still lack permission for a check.
            yield Finding(name, Level.WARNING, f"This could not be checked. {error}", region)


def _credentials(deployment: Deployment, _: Config) -> Results:
    yield Level.OK, f"You are {deployment.account.caller}."


def _bootstrap(deployment: Deployment, config: Config) -> Results:
    version = deployment.account.parameters(_BOOTSTRAP_PARAMETER).get(_BOOTSTRAP_PARAMETER, "0")
    if int(version) >= _MIN_BOOTSTRAP_VERSION:
        yield Level.OK, f"The CDK is set up in {config.region}."
    else:
        command = f"cdk bootstrap aws://{deployment.account.id}/{config.region}"
        yield Level.FAILED, f"The CDK is not set up here. `deploy` offers to run `{command}`."


def _offerings(deployment: Deployment, config: Config) -> Results:
    known = deployment.account.client("ec2").describe_availability_zones()["AvailabilityZones"]
    zones = sorted(zone["ZoneName"] for zone in known)
    if missing := [zone for zone in config.network.zones if zone not in zones]:
        fix = f"Set network.zones to some of {', '.join(zones)}."
        yield Level.FAILED, f"The account has no zone {', '.join(missing)}. {fix}"
        return
    users = {
        f"the {role} host": ([keys.instance_type], [*keys.zones])
        for role, (keys, _) in config.static_hosts().items()
    }
    users |= {str(pool.id): ([*pool.instance_types], [*pool.zones]) for pool in config.pools()}
    types = sorted({name for names, _ in users.values() for name in names})
    offered = {
        (offering["InstanceType"], offering["Location"])
        for start in range(0, len(types), _MAX_FILTER_VALUES)
        for offering in deployment.account.list_all(
            "ec2",
            "describe_instance_type_offerings",
            "InstanceTypeOfferings",
            LocationType="availability-zone",
            Filters=filters(instance_type=types[start : start + _MAX_FILTER_VALUES]),
        )
    }
    # The catalogue has the types of all regions, so a pattern may well match some that are absent.
    results, selected = [], {str(pool.id) for pool in config.pools() if pool.is_selected}
    for user, (names, wanted) in users.items():
        pairs = [(name, zone) for name in names for zone in wanted]
        if absent := [pair for pair in pairs if pair not in offered]:
            elsewhere = sorted({zone for name, zone in offered if name in names} - {*wanted})
            fix = f"Use another type{', or ' if elsewhere else ''}{', '.join(elsewhere)}."
            text = f"EC2 does not offer {', '.join(map(' in '.join, absent))}"
            if absent == pairs:
                level = Level.WARNING if user in selected else Level.FAILED
                results.append((level, f"{text}, so {user} cannot launch. {fix}"))
            else:
                results.append((Level.WARNING, f"{text}, so {user} has fewer ways to launch."))
    yield from results or [(Level.OK, "EC2 offers every type in each of its zones.")]


def _addresses(deployment: Deployment, config: Config) -> Results:
    subnets = host_subnets(deployment, config)
    named = {subnet.zone: subnet.id for subnet in config.network.subnets}
    counts = {subnet["SubnetId"]: subnet["AvailableIpAddressCount"] for subnet in subnets}
    if not config.network.vpc_id:
        # A zone's subnet is an eighth of the VPC, and AWS keeps five of its addresses.
        size = IPv4Network(config.network.cidr).num_addresses // 8 - 5
        counts = dict.fromkeys(config.network.zones, size)
        counts |= {each["AvailabilityZone"]: each["AvailableIpAddressCount"] for each in subnets}
    used = {p.own_subnet(z) or named.get(z, z) for p in config.pools() for z in p.zones}
    free = sum(counts.get(subnet, 0) for subnet in used)
    capacity = free + sum(instance.role == "compute" for instance in deployment.instances())
    nodes = sum(pool.max for pool in config.pools())
    if capacity >= nodes:
        yield Level.OK, f"The subnets have {free} free addresses, for up to {nodes} nodes."
    else:
        level, fix = Level.WARNING if capacity else Level.FAILED, "Add a zone, or lower max."
        yield level, f"The subnets have addresses for {capacity} of the {nodes} nodes. {fix}"


def _key_pairs(deployment: Deployment, config: Config) -> Results:
    overrides = (pool.launch_overrides.get("KeyName") for pool in config.pools())
    if not (names := sorted(set(filter(None, [config.access.ssh_key, *overrides])))):
        yield Level.OK, "None is named, and `slurmtide ssh` needs none."
        return
    found = deployment.account.client("ec2").describe_key_pairs(Filters=filters(key_name=names))
    for name in names:
        if any(pair["KeyName"] == name for pair in found["KeyPairs"]):
            yield Level.OK, f"{name} is there."
        else:
            fix = "Add it with `aws ec2 import-key-pair`, or remove it from the file."
            yield Level.FAILED, f'{config.region} has no key pair "{name}". {fix}'


def _images(deployment: Deployment, config: Config) -> Results:
    yield from _unbaked_images(deployment, config)
    yield from _baked_images(deployment, config)


def _unbaked_images(deployment: Deployment, config: Config) -> Results:
    account = deployment.account
    unbaked = (hosts for hosts in config.placed() if not config.image_of(hosts))
    for own, architecture in sorted({(hosts.image or "", hosts.architecture) for hosts in unbaked}):
        parameter = stock_image_parameter(architecture)
        image = own or account.parameters(parameter).get(parameter)
        found = by_id(account, image) if image else []
        if not any(ami["State"] == "available" for ami in found):
            fix = "Set `image` to a Debian 13 AMI that it can."
            yield Level.FAILED, f"{own or parameter} is no image that this account can use. {fix}"
        elif (found[0]["Architecture"], found[0]["RootDeviceName"]) != (architecture, ROOT_DEVICE):
            text = f"{image} must be for {architecture}, with its root at {ROOT_DEVICE}."
            yield Level.FAILED, text
        else:
            days = age_in_days(account, found[0])
            text = f"{image} is there, for {architecture}, and is {days} days old."
            if own and days > amis.MAX_AGE_DAYS:
                yield Level.WARNING, f"{text} As the base of one of `images`, it would get updates."
            else:
                yield Level.OK, text


def _baked_images(deployment: Deployment, config: Config) -> Results:
    try:
        to_bake = {stale.recipe.image.name: stale for stale in amis.stale(deployment, config)}
        current = amis.recorded(deployment)
        baked = amis.baked(deployment) if config.images else {}
        for name in sorted(config.images):
            if stale := to_bake.get(name):
                base = find_base(deployment.account, stale.recipe)["ImageId"]
                yield Level.OK, f"`deploy` bakes {name} from {base}, as {stale.why}."
            else:
                yield Level.OK, f"{name} is {current[name]}, {baked[current[name]].days} days old."
        for ami in amis.superseded(deployment, config):
            if users := amis.users_of(deployment, ami):
                fate = f"{users[0]} still uses it. It goes with the first `deploy` or `roll` after."
            else:
                fate = "Nothing uses it, and the next `deploy` removes it."
            yield Level.WARNING, f"{ami.id} is a former {ami.image}, and is billed. {fate}"
        for name in build_stack.build_stacks(deployment, only_abandoned=True):
            yield Level.WARNING, f"A bake has left the stack {name}. The next `deploy` removes it."
    except SlurmtideError as error:
        yield Level.FAILED if config.images else Level.WARNING, str(error)


def _spot_role(deployment: Deployment, config: Config) -> Results:
    if all(Market.SPOT not in pool.markets for pool in config.pools()):
        yield Level.OK, "No pool uses Spot."
    elif SPOT.is_in(deployment.account):
        yield Level.OK, "It is there."
    else:
        text = "The account has none yet. The first Spot launch makes it, unless a policy forbids"
        yield Level.WARNING, f"{text} that. To be sure: {SPOT.command}"


_CHECKS: dict[str, _Check] = {
    "credentials": _credentials,
    "account plan": check_plan,
    BOOTSTRAP: _bootstrap,
    "vCPU quotas": check_quotas,
    "offerings": _offerings,
    "VPC": existing_resources.check_network,
    "connect endpoint": existing_resources.check_connect_endpoint,
    "hosted zone": existing_resources.check_hosted_zone,
    "storage": existing_resources.check_storage,
    "keys and policies": existing_resources.check_keys,
    "disk key": disk_keys.check_disk_key,
    AUTO_SCALING_KEY: disk_keys.check_auto_scaling,
    "accounting": existing_resources.check_accounting,
    "mail": check_mail,
    "free addresses": _addresses,
    "routes": check_routes,
    "key pair": _key_pairs,
    "AMIs": _images,
    "Slurm": check_slurm,
    "Spot service role": _spot_role,
}
_SHARED = (BOOTSTRAP, "vCPU quotas", "offerings", "VPC", "hosted zone", "free addresses", "routes")
_REGION_CHECKS: dict[str, _Check] = {
    **{name: _CHECKS[name] for name in (*_SHARED, "key pair", "disk key")},
    "AMIs": _unbaked_images,
}
