"""Checked keys into the model: the defaults and rules that span several keys."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from . import catalogue
from .hosts import HostKeys
from .model import Access, Config, Controllers, FileSystem, Group, Health, Network, Slurm, User
from .problems import KeyPath, Report, suggestion
from .queues import resolve_queues

_MOST_TAGS = 40  # AWS allows 50 on a resource, and slurmtide adds its own.
_MOST_SSH_RANGES = 40  # Of a group's 60 rules.
_MOST_FILE_SYSTEMS = 20  # Each takes up to 16 of a stack's 500 resources, and 8 of 200 parameters.


def resolve(data: dict[str, Any], folder: Path | None, report: Report) -> Config:
    """Raises ConfigError with all that this and the earlier steps have found."""
    if not data:
        report.raise_problems()
    name, region = data.get("name", ""), data.get("region", "")
    controller_type = catalogue.instance_types()[data["controllers"]["instance_type"]]
    _check_accounts(data["users"], data["groups"], report)
    if len(data["tags"]) > _MOST_TAGS:
        report.add(("tags",), f"AWS leaves room for {_MOST_TAGS} tags. Remove some.")
    if len(data["access"]["ssh_from"]) > _MOST_SSH_RANGES:
        message = f"a security group has room for {_MOST_SSH_RANGES} ranges. Merge some."
        report.add(("access", "ssh_from"), message)
    for section in ("settings", "cgroup"):
        keys = [(("slurm", section, key), key.lower()) for key in data["slurm"][section]]
        _check_distinct(keys, "Slurm ignores case, so this repeats {}. Keep one.", report)

    network = _network(data["network"], name, region, report)
    hosts = HostKeys(folder, report)
    controllers = hosts.resolve(data["controllers"], ("controllers",))
    config = Config(
        version=data["version"],
        name=name,
        region=region,
        tags=data["tags"],
        network=network,
        access=Access(**data["access"]),
        controllers=Controllers(architecture=controller_type.architecture, **controllers),
        groups=MappingProxyType({key: Group(**keys) for key, keys in data["groups"].items()}),
        users=MappingProxyType({key: User(**keys) for key, keys in data["users"].items()}),
        storage=_storage(data["storage"], report),
        queues=resolve_queues(data.get("queues", {}), network.zones, hosts, report),
        health=Health(**data["health"]),
        slurm=Slurm(**data["slurm"]),
    )
    report.raise_problems()
    return config


def _check_distinct(items: Iterable[tuple[KeyPath, Any]], message: str, report: Report) -> None:
    first: dict[Any, KeyPath] = {}
    for path, value in items:
        if first.setdefault(value, path) != path:
            report.add(path, message.format(".".join(first[value])))


def _network(keys: dict[str, Any], name: str, region: str, report: Report) -> Network:
    path, known = ("network", "zones"), catalogue.zones_by_region()
    zones = keys.get("zones", known.get(region, ())[:2])
    if region and not zones and not report.is_spoiled(path):
        if "zones" in keys:
            report.add(path, "is empty. Name at least one zone, or remove the key.")
        else:
            hint = suggestion(region, known, "Check its spelling.")
            report.add(
                ("region",), f'no region "{region}". {hint} If it is new, set network.zones.'
            )
    for zone in zones:
        if region and zone[:-1] != region:
            report.add(path, f"{zone} is not in {region}. Write {region}{zone[-1]}.")
    return Network(keys["cidr"], zones, keys.get("domain", f"{name}.internal"))


def _check_accounts(users: dict[str, Any], groups: dict[str, Any], report: Report) -> None:
    # Each user has a group of their own name and number, so all share one space of both.
    numbers = [(("users", name, "uid"), keys["uid"]) for name, keys in users.items()]
    numbers += [(("groups", name, "gid"), keys["gid"]) for name, keys in groups.items()]
    _check_distinct(numbers, "{} has this number already. Choose another.", report)
    for name in groups.keys() & users.keys():
        report.add(("groups", name), f"the user {name} has a group of this name. Rename the group.")
    for name, keys in users.items():
        for group in keys["groups"]:
            if group not in groups and not report.is_spoiled(("groups", group)):
                hint = suggestion(group, groups, "Add it under groups, with a gid.")
                report.add(("users", name, "groups"), f'no group "{group}". {hint}')


def _storage(data: dict[str, Any], report: Report) -> Mapping[str, FileSystem]:
    mounts = [(("storage", name, "mount"), keys["mount"]) for name, keys in data.items()]
    _check_distinct(mounts, "{} is the same path. Choose another.", report)
    if len(data) > _MOST_FILE_SYSTEMS:
        report.add(("storage",), f"a cluster takes {_MOST_FILE_SYSTEMS} file systems. Remove some.")
    storage = {name: FileSystem(**keys) for name, keys in data.items()}
    if all(each.mount != "/home" for each in storage.values()):
        if "home" in storage:
            message = '"home" names the file system at /home. Mount it there, or rename it.'
            report.add(("storage", "home"), message)
        storage["home"] = FileSystem("efs", "/home")
    return MappingProxyType(storage)
