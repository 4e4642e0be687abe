"""The status document: what the manager knows, published for any user's `status` and `why`."""

import os
from collections import Counter
from typing import Any

from ...config.model import Pool
from ..slurm.nodelists import fold
from ..slurm.state import Node
from .loop import Manager
from .records import Binding, Use
from .rules.limits import limit_of
from .rules.retirement import spent_nodes, spent_queues
from .rules.rolling import left_to_roll
from .view import View

FORMAT = 1


def status_document(manager: Manager, now: float) -> dict[str, Any]:
    view, troubles = manager.view, manager.troubles.current(now)
    document: dict[str, Any] = {
        "format": FORMAT,
        "cluster": manager.layout.config.name,
        "time": now,
        "manager": {
            "pid": os.getpid(),
            "observed_at": view.now if view else None,
            "troubles": [
                {"what": what, "message": each.message, "since": each.since}
                for what, each in troubles.items()
            ],
        },
        "fleet": view.fleet.mode.value if view else "unknown",
        "pools": [],
        "holds": [],
        "breakers": [],
        "nodes": {},
        "kept": [],
        "retired": {
            "nodes": fold(manager.layout.retired),
            "spent": fold(spent_nodes(view)) if view else "",
            "spent_queues": spent_queues(view) if view else [],
            "queues": sorted(manager.layout.removed_queues),
        },
        "rolls": [],
    }
    if view:
        document["pools"] = [_pool(view, pool) for pool in view.layout.pools.values()]
        document["holds"] = [
            {
                "scope": str(each.scope),
                "kind": each.kind.value,
                "code": each.code,
                "message": each.message,
                "until": each.until,
            }
            for each in view.holds
        ]
        document["breakers"] = [
            {
                "pool": str(each.pool),
                "open": bool(each.openings),
                "failures": each.failures,
                "code": each.code,
                "until": each.until,
            }
            for each in view.records.breaker.values()
        ]
        # A node that is simply powered down is left out, so the size follows what runs.
        document["nodes"] = {
            node.name: _node(view, node) for node in view.nodes() if _condition(node) != "off"
        }
        document["kept"] = [
            {
                "instance": each.id,
                "node": each.node,
                "state": _kept_state(view, each),
                "since": each.since,
            }
            for each in view.records.binding.values()
            if each.state in (Use.KEPT, Use.STOPPED)
        ]
        document["rolls"] = [
            {"queue": each.id, "node": each.node, "left": len(left_to_roll(view, each))}
            for each in view.records.roll.values()
        ]
    return document


def _kept_state(view: View, binding: Binding) -> str:
    instance = view.instance(binding)
    is_stopping = binding.state is Use.STOPPED and not (instance and instance.state == "stopped")
    return "stopping" if is_stopping else binding.state.value


def _condition(node: Node) -> str:
    if node.is_drained_by_admin:
        return "drained"
    if node.is_disabled:
        return "disabled" if node.is_off else "draining"
    if node.is_booting or node.is_about_to_boot or node.is_rebooting:
        return "booting"
    return "off" if node.is_off else "busy" if node.has_jobs else "idle"


def _pool(view: View, pool: Pool) -> dict[str, Any]:
    nodes, limit = list(view.nodes(pool)), limit_of(view, pool)
    return {
        "queue": pool.id.queue,
        "pool": pool.id.name,
        "queues": sorted(view.layout.queues_on(pool)),
        "min": pool.min,
        "max": pool.max,
        "active": any(map(view.is_in_service, nodes)),
        "nodes": dict(Counter(map(_condition, nodes))),
        "limit": limit
        and {"nodes": limit.nodes, "code": limit.code, "cause": limit.cause, "until": limit.until},
    }


def _node(view: View, node: Node) -> dict[str, Any]:
    binding = view.bindings.get(node.name)
    return {
        "pool": str(view.layout.pool_of[node.name].id),
        "condition": _condition(node),
        "reason": node.reason if node.is_disabled else "",
        "instance": binding and binding.id,
        "offering": binding and str(binding.offering),
        "since": binding and binding.since,
    }
