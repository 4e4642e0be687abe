"""What a change of the cluster file does to a running cluster, in its users' words."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from ...config.drift import node_setup
from ...config.errors import KeyPath
from ...config.export import export_config
from ...config.model import Config, Market, Pool, Script
from ...config.model.accounting import accounting_changes
from ...config.model.hooks import HookFile
from ...config.model.keys import keys_of
from ...config.model.updates import Change, Effect, OnUpdate, Update, as_parent
from ...config.slurm_version import keeping_release
from .slurm_upgrade import upgrade_changes


def format_changes(changes: Iterable[Change]) -> str:
    changes = list(dict.fromkeys(changes))
    parts = [
        "\n  ".join([f"{effect.value}:", *texts])
        for effect in Effect
        if (texts := [change.text for change in changes if change.effect is effect])
    ]
    return "\n".join(parts) or "Nothing changes."


def changes_as_data(changes: Iterable[Change]) -> list[dict[str, str]]:
    """For `diff --json`, in the order of the text."""
    ordered = sorted(dict.fromkeys(changes), key=lambda change: list(Effect).index(change.effect))
    return [{"effect": change.effect.name.lower(), "text": change.text} for change in ordered]


def compare(old: Config, new: Config) -> list[Change]:
    new = keeping_release(new, old.slurm.release)
    keys = _differences(_comparable(old), _comparable(new))
    updates = [Update(*key, old, new) for key in keys]
    # Nothing else carries over to another name or region, so nothing else can be compared.
    renames = [update for update in updates if update.path in (("name",), ("region",))]
    changes = [_rule_at(update.path)(update) for update in renames or updates]
    if renames:
        return changes
    changes += [*accounting_changes(old, new), *upgrade_changes(old, new)]
    for pool in new.pools():
        queue = old.queues.get(pool.id.queue)
        if queue and (old_pool := queue.pools.get(pool.id.name)):
            changes += _drains(old, old_pool, new, pool)
    return list(dict.fromkeys(changes))


def _comparable(config: Config) -> dict[str, Any]:
    """Identifies a local script by its content, not by its path on this workstation."""
    plain = export_config(config)
    plain["slurm"]["version"] = config.slurm.release.version
    owners = [(config.controllers, plain["controllers"]), (config.login, plain["login"])]
    owners += [(queue, plain["queues"][name]) for name, queue in config.queues.items()]
    if config.accounting and config.accounting.host:
        owners.append((config.accounting.host, plain["accounting"]["host"]))
    for owner, keys in owners:
        for stage, scripts in keys["scripts"].items():
            for script, entry in zip(getattr(owner.scripts, stage), scripts, strict=True):
                if script.digest:
                    entry["path"] = _by_content(script)
    for name, image in config.images.items():
        if image.script and image.script.digest:
            plain["images"][name]["script"]["path"] = _by_content(image.script)
    hooks, listed = config.slurm.hooks, plain["slurm"]["hooks"]
    files = [(hooks.job_submit, listed.get("job_submit"))]
    files += [p for k, own in hooks.scripts().items() for p in zip(own, listed[k], strict=True)]
    for name, keys in plain["slurm"]["licenses"].items():
        files.append((config.slurm.licenses[name].query, keys.get("query")))
    for hook, entry in files:
        if hook:
            entry["path"] = _by_content(hook)
    if config.on_premises:
        lines = config.on_premises.nodes.items()
        plain["on_premises"]["nodes_file"] = {names: dict(keys) for names, keys in lines}
    for keys in (plain.get("directory", {}), plain.get("accounting", {}).get("database", {})):
        if "ca_certificate" in keys:
            keys["ca_certificate"] = hashlib.sha256(keys["ca_certificate"].encode()).hexdigest()[:8]
    return plain


def _by_content(script: Script | HookFile) -> str:
    return f"{script.path.rpartition('/')[2]} ({str(script.digest)[:8]})"


def _differences(old: Any, new: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield path, old, new


def _rule_at(path: KeyPath) -> OnUpdate:
    """The update rule of the innermost key on the path that declares one."""
    rule, takes = as_parent, Config
    for name in path:
        if isinstance(takes, dict):
            takes = next(iter(takes.values()), None)
        elif isinstance(takes, type) and takes is not str:
            key = dict(keys_of(takes))[name]
            rule, takes = rule if key.on_update is as_parent else key.on_update, key.takes
    return rule


def _drains(old: Config, old_pool: Pool, new: Config, pool: Pool) -> Iterator[Change]:
    before, after = node_setup(old, old_pool), node_setup(new, pool)
    keys = [key for key in after if before[key] != after[key]]
    keys += ["the nodes' shape"] if old_pool.node_line != pool.node_line else []
    if keys:
        yield Change(Effect.DRAINS, f"All of {pool.id} is replaced, for {' and '.join(keys)}.")
        return

    def kinds(version: Pool) -> set[str]:
        markets = ("spot" if market is Market.SPOT else "on-demand" for market in version.markets)
        return {*version.instance_types, *version.zones, *markets}

    if gone := kinds(old_pool) - kinds(pool):
        which = ", ".join(sorted(gone))
        yield Change(Effect.DRAINS, f"Nodes of {pool.id} are replaced if they are on: {which}.")
    fewer = max(old_pool.min - pool.min, 0) + max(
        old_pool.max - old_pool.min - pool.max + pool.min, 0
    )
    if fewer:
        yield Change(Effect.DRAINS, f"{fewer} of the nodes of {pool.id} go once they are empty.")
