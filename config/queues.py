"""Resolves queues and pools: inherited keys, node shapes and node names."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from . import catalogue
from .checking import key_name
from .hosts import HostKeys
from .keys import PLACED_DEFAULTS, POOL, POOL_DEFAULTS
from .model import Market, NodeShape, Pool, PoolId, Queue
from .network import Placer
from .problems import KeyPath, Report

MOST_NODES = 65_000  # Slurm's limit is 65,536.
_LONGEST_HOST_NAME = 63
_POOL_KEYS = frozenset(key_name(key) for key in POOL)


def resolve_queues(
    data: dict[str, Any], placer: Placer, hosts: HostKeys, report: Report
) -> Mapping[str, Queue]:
    if not data and not report.is_spoiled(("queues",)):
        report.add(("queues",), "is empty. Add a queue with at least one pool.")
    default = _default_queue(data, report)
    queues = {
        name: _queue(name, hosts.resolve(keys, ("queues", name)), name == default, placer, report)
        for name, keys in data.items()
    }
    _check_node_names([pool for queue in queues.values() for pool in queue.pools.values()], report)
    return MappingProxyType(queues)


def _default_queue(data: dict[str, Any], report: Report) -> str | None:
    marked = [name for name, keys in data.items() if keys.get("default")]
    for name in marked[1:]:
        report.add(("queues", name, "default"), f"{marked[0]} is the default already. Keep one.")
    unmarked = [name for name, keys in data.items() if "default" not in keys]
    return next(iter(marked + unmarked), None)


def _queue(name: str, keys: dict[str, Any], default: bool, placer: Placer, report: Report) -> Queue:
    if not keys["pools"] and not report.is_spoiled(("queues", name, "pools")):
        report.add(("queues", name, "pools"), "is empty. Add a pool with its instance_types.")
    inherited = POOL_DEFAULTS | {key: value for key, value in keys.items() if key in _POOL_KEYS}
    own = {key: value for key, value in keys.items() if key not in _POOL_KEYS}
    pools = {
        pool_name: pool
        for pool_name, pool_keys in keys["pools"].items()
        if (pool := _pool(PoolId(name, pool_name), inherited, pool_keys, placer))
    }
    for pool in pools.values():
        _check_pool(pool, keys["pools"][pool.id.name], report)
    if (
        own["on_idle"] == "stop"
        and pools
        and all(p.markets == (Market.SPOT,) for p in pools.values())
    ):
        report.add(
            ("queues", name, "on_idle"), "Spot instances cannot stop. Remove this, or add a market."
        )
    return Queue(**own | {"default": default, "pools": MappingProxyType(pools)})


def _path(pool: PoolId, *rest: str) -> KeyPath:
    return ("queues", pool.queue, "pools", pool.name, *rest)


def _pool(
    pool_id: PoolId, inherited: dict[str, Any], own: dict[str, Any], placer: Placer
) -> Pool | None:
    paths = {
        key: _path(pool_id, key) if key in own else ("queues", pool_id.queue, key)
        for key in ("zones", *PLACED_DEFAULTS)
    }
    keys, report = placer.resolve(inherited | own, paths, placer.network.zones), placer.report
    path = _path(pool_id, "instance_types")
    types = [catalogue.instance_types()[name] for name in keys.get("instance_types", ())]
    if not types:
        if not report.is_spoiled(path, ("queues", pool_id.queue, "instance_types")):
            report.add(path, "names no type. Add at least one, as in instance_types: [c7i.large].")
        return None
    return Pool(id=pool_id, shape=_shape(types, path, report), **keys)


def _check_pool(pool: Pool, own_keys: dict[str, Any], report: Report) -> None:
    def refuse(key: str, message: str) -> None:
        path = _path(pool.id, key) if key in own_keys else ("queues", pool.id.queue, key)
        report.add(path, message if key in own_keys else f"for the pool {pool.id.name}, {message}")

    def is_sound(key: str) -> bool:
        return not report.is_spoiled(_path(pool.id, key), ("queues", pool.id.queue, key))

    for key, count in (("min", pool.min), ("spare", pool.spare)):
        if count > pool.max and is_sound("max"):
            refuse(key, f"{count} is more than max ({pool.max}). Raise max.")
    if not is_sound("markets"):
        return
    if not pool.markets:
        refuse("markets", "no market is named. Add one, or remove the key.")
    if pool.reservation and not any(market.is_prepaid for market in pool.markets):
        refuse("reservation", "no market uses it. Add reserved or capacity-block to markets.")
    if Market.CAPACITY_BLOCK in pool.markets and not pool.reservation and is_sound("reservation"):
        refuse("markets", "capacity-block needs the block's id. Add reservation.")
    if pool.spot_max_price and Market.SPOT not in pool.markets:
        refuse("spot_max_price", "no market uses it. Add spot to markets.")
    if pool.markets == (Market.SPOT,):
        for name in pool.instance_types:
            if not catalogue.instance_types()[name].spot:
                refuse(
                    "markets", f"{name} is not sold as Spot. Add on-demand, or use another type."
                )


def _shape(types: list[catalogue.InstanceType], path: KeyPath, report: Report) -> NodeShape:
    first = types[0]
    for other in types[1:]:
        for what, mine, theirs in [
            ("architecture", first.architecture, other.architecture),
            ("vCPUs", first.vcpus, other.vcpus),
            ("GPUs", first.gpus, other.gpus),
        ]:
            if mine != theirs:
                report.add(
                    path,
                    f"{first.name} and {other.name} differ in {what} ({mine} and {theirs}). "
                    "Put them in separate pools.",
                )
    memory = min(each.usable_memory_mib for each in types)
    return NodeShape(first.architecture, first.vcpus, memory, first.gpus)


def _check_node_names(pools: list[Pool], report: Report) -> None:
    owners: dict[str, PoolId] = {}
    for pool in pools:
        last = f"{pool.dynamic_prefix}-{pool.max}"
        if len(last) > _LONGEST_HOST_NAME:
            report.add(
                _path(pool.id),
                f"the node name {last} is longer than a host name may be ({_LONGEST_HOST_NAME}). "
                "Shorten the name of the queue or the pool.",
            )
        for prefix in (pool.static_prefix, pool.dynamic_prefix):
            if (owner := owners.setdefault(prefix, pool.id)) != pool.id:
                report.add(
                    _path(pool.id), f"its nodes would have the names of {owner}'s. Rename one."
                )
    if (total := sum(pool.max for pool in pools)) > MOST_NODES:
        report.add(
            ("queues",), f"{total} nodes are too many for Slurm. Lower max to {MOST_NODES} in all."
        )
