"""The settings document, typed: the resolved config, and what the stacks made."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from types import UnionType
from typing import Any, get_args, get_origin

from ..config.duration import NEVER, Duration
from ..config.model import Config
from . import files, paths

FORMAT = 1


@dataclass(frozen=True, slots=True)
class StaticHost:
    name: str
    zone: str
    address: str


@dataclass(frozen=True, slots=True)
class LaunchTemplate:
    id: str
    version: str


@dataclass(frozen=True, slots=True)
class Slurmdbd:
    host: str
    port: int
    secret: str = ""  # With its munge key, if that is not the cluster's.


@dataclass(frozen=True, slots=True)
class DatabaseLogin:
    host: str
    port: int
    name: str
    user: str
    secret: str


@dataclass(frozen=True, slots=True)
class Rest:
    key: str
    tokens: Mapping[str, str]  # The secret of each service user.


@dataclass(frozen=True, slots=True)
class Ami:
    name: str
    id: str
    created: str


@dataclass(frozen=True, slots=True)
class Resources:
    table: str
    hosted_zone_id: str
    events_queue_url: str
    subnets: Mapping[str, str]
    state_addresses: Mapping[str, str]
    controllers: tuple[StaticHost, ...]
    launch_templates: Mapping[str, LaunchTemplate]
    placement_groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    slurmdbd: Slurmdbd | None = None
    job_history_url: str = ""
    job_history_range: str = ""  # Of the subnet that the cluster's own domain is in.
    rest: Rest | None = None
    images: tuple[Ami, ...] = ()
    cluster_key: str = ""
    logins: tuple[StaticHost, ...] = ()
    accounting: StaticHost | None = None
    database: DatabaseLogin | None = None
    database_authorities: str = ""
    access_roles: Mapping[str, str] = field(default_factory=dict)  # By role, or by queue/NAME.
    storage_sources: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # Name, zone.


@dataclass(frozen=True, slots=True)
class Registration:
    """What the stack of a secondary region has made."""

    launch_templates: Mapping[str, LaunchTemplate] = field(default_factory=dict)
    placement_groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Retired:
    """Nodes that earlier settings defined, and that stay as those had them until they are empty."""

    key: str
    config: Config
    nodes: str


@dataclass(frozen=True, slots=True)
class Settings:
    config: Config
    resources: Resources
    key: str = ""
    retired: tuple[Retired, ...] = ()
    retired_queues: tuple[str, ...] = ()  # Removed ones that had no nodes of their own.
    regions: Mapping[str, Registration] = field(default_factory=dict)
    runtime: str = ""  # The release's key in the bucket.
    document: Any = field(default=None, compare=False, repr=False)  # All this, as it was read.


def parse_settings(document: Mapping[str, Any]) -> Settings:
    if document["format"] != FORMAT:
        raise ValueError(
            f"this runtime reads settings of format {FORMAT}, not {document['format']}"
        )
    return replace(_structure(document, Settings), document=document)


def _structure(value: Any, kind: Any) -> Any:
    """Nodes have no cattrs. Fields that only a later release knows are ignored."""
    origin, parts = get_origin(kind), get_args(kind)
    if value is None or kind is Any:
        return value
    if origin is UnionType:
        return value if type(value) in parts else _structure(value, parts[0])
    if origin is tuple:
        return tuple(_structure(item, parts[0]) for item in value)
    if origin is Mapping:
        return {name: _structure(item, parts[1]) for name, item in value.items()}
    if hasattr(kind, "__dataclass_fields__"):
        known = (declared for declared in fields(kind) if declared.name in value)
        return kind(**{f.name: _structure(value[f.name], f.type) for f in known})
    return NEVER if kind is Duration and value == "never" else kind(value)


def read_settings(text: bytes, key: str) -> Settings:
    """From the bucket. The upgrade step is a script for hosts of the first release only."""
    document = json.loads(text) | {"key": key}
    config = document["config"]
    for keys in filter(None, [config["login"], (config["accounting"] or {}).get("host")]):
        stages = keys["scripts"]
        stages["on_start"] = [s for s in stages["on_start"] if s["path"] != "slurmtide:upgrade"]
    return parse_settings(document)


def with_slurm(settings: Settings, version: str) -> Settings:
    """With the release that the cluster runs. The file may name none, or a restore undone it."""
    config = settings.document["config"]
    slurm = config["slurm"] | {"version": version}
    return parse_settings(settings.document | {"config": config | {"slurm": slurm}})


def settings_in_force() -> Settings:
    return _parse_once(paths.SETTINGS.read_text())


_parse_once = lru_cache(maxsize=1)(lambda text: parse_settings(json.loads(text)))


def save_settings(settings: Settings) -> None:
    files.write(paths.SETTINGS, json.dumps(settings.document))
