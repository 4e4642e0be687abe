"""Builds the model from checked keys, with the defaults and rules that span several keys."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from ..catalog import ec2_catalog
from ..errors import KeyPath, Report, suggestion
from ..local_files import read_certificates, read_settings
from ..model.cluster import Budget, Config, Health, Mail, Monitoring
from ..model.hosts import Controllers, Hosts, Login
from ..model.network import Access, Network
from ..model.slurm import License, RestApi, Slurm
from ..model.users import Directory
from ..validators.aws_values import check_region
from ..validators.slurm_settings import harmful_options, parse_settings_file
from .accounting import SLURMDBD_SETTINGS, resolve_accounting, resolve_federation
from .hooks import resolve_hooks, resolve_script
from .hosts import HostKeys
from .images import resolve_images, unsupplied_pools
from .limits import check_prices
from .network import PLACED_KEYS, Placer, resolve_network
from .on_premises import resolve_on_premises
from .queues import resolve_queues
from .regions import resolve_regions
from .storage import check_clients, resolve_storage
from .users import resolve_users

_MAX_TAGS = 40  # AWS allows 50 on a resource, and slurmtide adds its own.
_MAX_SSH_RANGES = 20  # Of a group's 60 rules.


def resolve(
    data: dict[str, Any], folder: Path | None, subnet_zones: Mapping[str, str], report: Report
) -> Config:
    """Raises ConfigError with all that this and the earlier steps have found."""
    if not data:
        report.raise_problems()
    name, region = data.get("name", ""), data.get("region", "")
    users, groups = resolve_users(data, report)
    if len(data["tags"]) > _MAX_TAGS:
        report.add(("tags",), f"AWS leaves room for {_MAX_TAGS} tags. Remove some.")
    for queue, keys in data.get("queues", {}).items():
        if keys["tags"] and len({*data["tags"], *keys["tags"]}) > _MAX_TAGS:
            message = f"AWS leaves room for {_MAX_TAGS} tags, with the cluster's. Remove some."
            report.add(("queues", queue, "tags"), message)
    mounts = [(("storage", key, "mount"), keys["mount"]) for key, keys in data["storage"].items()]
    _check_distinct(mounts, "{} is the same path. Choose another.", report)

    network = resolve_network(data["network"], name, region, subnet_zones, report)
    hosts = HostKeys(folder, report)
    images = resolve_images(data["images"], hosts, report)
    regions = resolve_regions(data, network, subnet_zones, report)
    placer = Placer(region, network, subnet_zones, images, report)
    queues = resolve_queues(data.get("queues", {}), placer, regions, hosts)

    def accounting_host(keys: dict[str, Any]) -> Hosts:
        return Hosts(**_hosts(("accounting", "host"), keys, placer, hosts))

    slurm = _slurm(data["slurm"], _rest_api(data, report), folder, report)
    accounting = resolve_accounting(data, network, slurm, accounting_host, folder, report)
    controllers = data["controllers"]
    config = Config(
        version=data["version"],
        name=name,
        region=region,
        timezone=data["timezone"],
        termination_protection=data["termination_protection"],
        tags=data["tags"],
        network=network,
        access=_access(data["access"], network, region, report),
        controllers=Controllers(
            **_hosts(("controllers",), controllers, placer, hosts, controllers["count"])
        ),
        login=_login(data["login"], placer, hosts),
        groups=groups,
        users=users,
        directory=_directory(data["directory"], folder, region, report),
        storage=resolve_storage(data["storage"], network, queues, images, report),
        images=images.by_name,
        queues=queues,
        health=Health(**data["health"]),
        slurm=slurm,
        accounting=accounting,
        monitoring=_monitoring(data["monitoring"], region, report),
        mail=data["mail"] and _mail(data["mail"]),
        budget=_budget(data["budget"], network, region, report),
        regions=regions,
        federation=resolve_federation(data, accounting, report),
        on_premises=resolve_on_premises(data["on_premises"], queues, folder, report),
    )
    check_clients(config, report)
    _check_overrides(config, report)
    if not report.problems:  # After any, an image or a type may be a stand-in.
        for path, message in unsupplied_pools(config):
            report.add(path, message)
    report.raise_problems()
    return config


def _check_distinct(items: Iterable[tuple[KeyPath, Any]], message: str, report: Report) -> None:
    first: dict[Any, KeyPath] = {}
    for path, value in items:
        if first.setdefault(value, path) != path:
            report.add(path, message.format(".".join(first[value])))


def _hosts(
    path: KeyPath, keys: dict[str, Any], placer: Placer, hosts: HostKeys, zone_count: int = 1
) -> dict[str, Any]:
    """By default the hosts spread over `zone_count` zones, starting with the home zone."""
    paths = {key: (*path, key) for key in PLACED_KEYS}
    default_zones = tuple(sorted(placer.network.zones)[:zone_count])
    placed = placer.resolve(keys, paths, default_zones)
    architecture = ec2_catalog.instance_types()[keys["instance_type"]].architecture
    if path != ("login",):
        placer.images.check_debian(placed["image"], paths["image"])
    placer.images.check_use(placed["image"], architecture, keys["instance_type"], paths["image"])
    return hosts.resolve(placed, path) | {"architecture": architecture}


def _login(keys: dict[str, Any], placer: Placer, hosts: HostKeys) -> Login:
    keys = {"count": int(("login",) in placer.report.places), **keys}
    login, network = Login(**_hosts(("login",), keys, placer, hosts)), placer.network
    if login.public_ip and network.egress == "endpoints":
        message = "with egress: endpoints, the VPC has no public side. Remove one of the two."
        placer.report.add(("login", "public_ip"), message)
    elif login.public_ip and network.egress == "nat" and login.zones != (network.home_zone,):
        message = f"the public subnet is in {network.home_zone}. Remove this, or public_ip."
        placer.report.add(("login", "zones"), message)
    return login


def _access(keys: dict[str, Any], network: Network, region: str, report: Report) -> Access:
    keys = {"connect_endpoint": "none" if network.vpc_id else "create", **keys}
    access = Access(**keys)
    if len(access.ssh_from) > _MAX_SSH_RANGES:
        message = f"a security group has room for {_MAX_SSH_RANGES} ranges. Merge some."
        report.add(("access", "ssh_from"), message)
    if access.connect_endpoint.startswith("eice-") and not network.cidr:
        message = "SSH must be opened to the VPC's addresses for this. Add network.cidr."
        report.add(("access", "connect_endpoint"), message)
    for key in ("kms_key", "cluster_key_secret"):
        check_region(keys[key], ("access", key), region, report)
    return access


def _directory(keys: Any, folder: Path | None, region: str, report: Report) -> Directory | None:
    if keys is None:
        return None
    if not report.has_error(("directory",)):
        if not keys["uri"]:
            report.add(("directory", "uri"), "is empty. Name a server.")
        if bool(keys["bind_user"]) != bool(keys["secret"]):
            missing = "secret" if keys["bind_user"] else "bind_user"
            report.add(("directory", missing), "is missing. bind_user and secret go together.")
    check_region(keys["secret"], ("directory", "secret"), region, report)
    authority = None
    with report.catching(("directory", "ca_certificate")):
        authority = read_certificates(keys["ca_certificate"], folder)
    return Directory(**keys | {"ca_certificate": authority})


def _monitoring(keys: dict[str, Any], region: str, report: Report) -> Monitoring:
    path = ("monitoring", "alarm_topic")
    check_region(keys["alarm_topic"], path, region, report)
    if keys["alarm_topic"] and keys["alarm_emails"]:
        report.add(path, "alarm_emails makes a new topic. Keep one of the two.")
    return Monitoring(**keys)


def _mail(keys: dict[str, Any]) -> Mail:
    return Mail(sender=keys["from"], domain=keys.get("domain", keys["from"].rpartition("@")[2]))


def _budget(keys: dict[str, Any], network: Network, region: str, report: Report) -> Budget:
    """Under a budget, no instance starts whose price is unknown."""
    if budget := Budget(**keys):
        check_prices(("budget",), network, region, report)
    return budget


def _rest_api(data: dict[str, Any], report: Report) -> RestApi:
    path = ("slurm", "rest_api")
    rest = RestApi(**{"enabled": path in report.places, **data["slurm"]["rest_api"]})
    if data["directory"] is None and not data["network"]["submitters"]["sync_users"]:
        for name in rest.service_users:
            if name not in data["users"] and not report.has_error(("users", name)):
                hint = suggestion(name, data["users"], "Add it under users, with a uid.")
                report.add((*path, "service_users"), f'no user "{name}". {hint}')
    return rest


def _slurm(keys: dict[str, Any], rest: RestApi, folder: Path | None, report: Report) -> Slurm:
    settings = dict(keys["settings"])
    if keys["include"] and folder:
        with report.catching(("slurm", "include")):
            included = parse_settings_file(read_settings(keys["include"], folder))
            written = {key.lower() for key in settings}
            settings = {k: v for k, v in included.items() if k.lower() not in written} | settings
    licenses = {}
    for name, entry in keys["licenses"].items():
        path = ("slurm", "licenses", name)
        query = entry["query"] and resolve_script(entry["query"], (*path, "query"), folder, report)
        licenses[name] = License(**entry | {"query": query})
        if entry["port"] and not entry["server"]:
            report.add((*path, "server"), "is missing. Add it, or remove port.")
    return Slurm(
        version=keys["version"],
        settings=MappingProxyType(settings),
        cgroup=keys["cgroup"],
        preemption=keys["preemption"],
        licenses=MappingProxyType(licenses),
        rest_api=rest,
        hooks=resolve_hooks(keys["hooks"], folder, report),
        plugstack=keys["plugstack"],
    )


def _check_overrides(config: Config, report: Report) -> None:
    slurm, accounting = config.slurm, config.accounting
    sections: dict[KeyPath, Mapping[str, str]] = {
        ("slurm", "settings"): slurm.settings,
        ("slurm", "cgroup"): slurm.cgroup,
        ("on_premises", "slurm"): config.on_premises.slurm if config.on_premises else {},
    }
    for name, queue in config.queues.items():
        sections["queues", name, "slurm"] = queue.slurm
    for pool in (pool for pool in config.pools() if not pool.is_copy):
        sections["queues", pool.id.queue, "pools", pool.id.name, "slurm"] = pool.slurm
    for path, lines in sections.items():
        named = [((*path, key), key.lower()) for key in lines]
        _check_distinct(named, "Slurm ignores case, so this repeats {}. Keep one.", report)

    has_history = accounting and accounting.job_history != "none"
    setters = [
        ("slurm.licenses", slurm.licenses, ["licenses"]),
        ("slurm.preemption", slurm.preemption != "off", ["preemptmode", "preempttype"]),
        ("slurm.rest_api", slurm.rest_api.enabled, ["authalttypes"]),
        ("slurm.plugstack", slurm.plugstack, ["plugstackconfig"]),
        ("regions", config.regions, ["topologyplugin"]),
        ("accounting", accounting and accounting.has_slurmdbd, SLURMDBD_SETTINGS),
        ("mail", config.mail, ["mailprog", "maildomain"]),
        ("accounting.job_history", has_history, ["jobcomptype", "jobcomploc"]),
    ]
    taken = {name: setter for setter, is_set, names in setters if is_set for name in names}
    for key, value in slurm.settings.items():
        for message in harmful_options(key, value):
            report.add(("slurm", "settings", key), message)
        if key.lower() in taken:
            report.add(("slurm", "settings", key), f"{taken[key.lower()]} sets this. Keep one.")
