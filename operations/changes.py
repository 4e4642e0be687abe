"""What a change of the cluster file does to a running cluster, in its users' words."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ..config.export import export_config
from ..config.model import Config, Market, Pool
from ..config.node_setup import node_setup
from ..config.problems import KeyPath


class Effect(Enum):
    """In the order in which they are shown."""

    NEW_CLUSTER = "Refused, as it takes a new cluster, which has none of the stored data"
    LOSES_DATA = "Takes stored data away from the cluster, and so needs --allow-data-loss"
    REFUSED = "Refused while the cluster runs"
    DRAINS = "Drains nodes, whose running jobs finish first"
    LIVE = "Applies at once"
    LATER = "Applies to new instances"


@dataclass(frozen=True, slots=True)
class Change:
    effect: Effect
    text: str


def tell(changes: Iterable[Change]) -> str:
    changes = list(dict.fromkeys(changes))
    parts = [
        "\n  ".join([f"{effect.value}:", *texts])
        for effect in Effect
        if (texts := [each.text for each in changes if each.effect is effect])
    ]
    return "\n".join(parts) or "Nothing changes."


def compare(old: Config, new: Config) -> list[Change]:
    identity = {"name": (old.name, new.name), "region": (old.region, new.region)}
    if renamed := [new_cluster(key, *pair) for key, pair in identity.items() if len({*pair}) > 1]:
        return renamed  # Nothing else carries over, so nothing else can be compared.
    keys = _differences(_comparable(old), _comparable(new))
    changes = [_change(old, new, path, before, after) for path, before, after in keys]
    for pool in new.pools():
        queue = old.queues.get(pool.id.queue)
        if queue and (former := queue.pools.get(pool.id.name)):
            changes += _drains(old, former, new, pool)
    return changes


def new_cluster(key: str, before: str, after: str) -> Change:
    return Change(Effect.NEW_CLUSTER, f"{key} cannot change from {before} to {after}. Put it back.")


def dropped(what: str) -> Change:
    return Change(
        Effect.LOSES_DATA,
        f"{what} leaves the cluster, and jobs that use it hang. Its files stay in the account, and "
        "are billed, until `destroy --delete-data`; no later deploy finds them.",
    )


def _comparable(config: Config) -> dict[str, Any]:
    """A local script is its content, wherever this workstation has it."""
    plain = export_config(config)
    owners = [(config.controllers, plain["controllers"])]
    owners += [(queue, plain["queues"][name]) for name, queue in config.queues.items()]
    for owner, keys in owners:
        for stage, scripts in keys["scripts"].items():
            for script, entry in zip(getattr(owner.scripts, stage), scripts, strict=True):
                if script.digest:
                    entry["path"] = f"{script.path.rpartition('/')[2]} ({script.digest[:8]})"
    return plain


def _differences(old: Any, new: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield path, old, new


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        return " ".join(_shown(each) for each in value.values() if each != [])
    return "nothing" if value is None else value if isinstance(value, str) else json.dumps(value)


def _change(old: Config, new: Config, path: KeyPath, before: Any, after: Any) -> Change:
    plain = f"{'.'.join(path)} goes from {_shown(before)} to {_shown(after)}."
    if not all(map(str.isprintable, plain)):
        plain = f"{'.'.join(path)} changes."
    start_afresh = "Run `destroy`, which keeps the data, and then `deploy`."
    match path:
        case ("network", "cidr"):
            return new_cluster("network.cidr", before, after)
        case ("network", "zones"):
            return _zones(old, new, plain, start_afresh)
        case ("network", "domain") | ("users", _, "uid") | ("groups", _, "gid"):
            return Change(Effect.REFUSED, f"{plain} {start_afresh}")
        case ("storage", name) if after is None:
            return dropped(f"The file system {name} ({before['mount']})")
        case ("storage", name):
            return Change(Effect.LIVE, f"A new, empty file system {name} is at {after['mount']}.")
        case ("controllers", "instance_type" | "disk_gib") | ("access", "ssh_key"):
            return Change(Effect.LATER, f"{plain} `roll FILE controllers` makes a new controller.")
        case ("controllers", "scripts", _):
            return Change(Effect.LIVE, f"{plain} Those that are new or changed run at once.")
        case ("queues", name) if after is None:
            return Change(
                Effect.DRAINS,
                f"The queue {name} takes no new job, and goes when it has none. Jobs that wait in "
                "it stay until they are moved or cancelled.",
            )
        case ("queues", queue, "pools", name) if after is None:
            return Change(Effect.DRAINS, f"The pool {queue}/{name} goes once its nodes are empty.")
        case ("queues", queue, "pools", name):
            types = ", ".join(after["instance_types"])
            return Change(
                Effect.LIVE, f"The pool {queue}/{name} is new: up to {after['max']} of {types}."
            )
        case ("queues" | "users" | "groups" as section, name):
            fate = "is new" if before is None else "is removed from every host. Files stay"
            return Change(Effect.LIVE, f"The {section[:-1]} {name} {fate}.")
    return Change(Effect.LIVE, plain)


def _zones(old: Config, new: Config, plain: str, start_afresh: str) -> Change:
    if old.network.home_zone != new.network.home_zone:
        move = f"That moves the controller from {old.network.home_zone}, the first by letter."
        return Change(Effect.REFUSED, f"{plain} {move} {start_afresh}")
    if used := {zone for pool in old.pools() for zone in pool.zones} - {*new.network.zones}:
        return Change(
            Effect.REFUSED,
            f"{plain} Nodes in {', '.join(sorted(used))} would lose their storage. First deploy "
            "queues whose `zones` leave that out.",
        )
    return Change(Effect.LIVE, plain)


def _drains(old: Config, former: Pool, new: Config, pool: Pool) -> Iterator[Change]:
    before, after = node_setup(old, former), node_setup(new, pool)
    keys = [key for key in after if before[key] != after[key]]
    keys += ["the nodes' shape"] if former.shape != pool.shape else []
    if keys:
        yield Change(Effect.DRAINS, f"All of {pool.id} is replaced, for {' and '.join(keys)}.")
        return

    def kinds(each: Pool) -> set[str]:
        markets = ("spot" if market is Market.SPOT else "on-demand" for market in each.markets)
        return {*each.instance_types, *each.zones, *markets}

    if gone := kinds(former) - kinds(pool):
        which = ", ".join(sorted(gone))
        yield Change(Effect.DRAINS, f"Nodes of {pool.id} are replaced if they are on: {which}.")
    fewer = max(former.min - pool.min, 0) + max(former.max - former.min - pool.max + pool.min, 0)
    if fewer:
        yield Change(Effect.DRAINS, f"{fewer} of the nodes of {pool.id} go once they are empty.")
