"""When to look at AWS. Events bring most news sooner; this is what backs them up."""

import re
from collections.abc import Iterator

from ..actions import Action, Chore, SetNames
from ..view import View

# Also of a node that a deploy has removed.
_NODE_NAME = re.compile(r"[a-z0-9-]+-(st|dy)-[a-z0-9-]+-[0-9]+")


def do_chores(view: View) -> Iterator[Action]:
    booting = any(not each.joined_at for each in view.bindings.values())
    every = {Chore.INSTANCES: 2 if _is_unsettled(view) else 30, Chore.EVENTS: 0}
    if view.bindings and view.layout.config.health.ec2_checks:
        every[Chore.CHECKS] = (
            10 if booting or not view.facts.checks.keys().isdisjoint(view.records.binding) else 30
        )
    if booting:
        every[Chore.BOOT_FAILURES] = 3
    for chore, seconds in every.items():
        if view.now - view.facts.looked_at.get(chore, 0) >= seconds:
            yield chore


def _is_unsettled(view: View) -> bool:
    def is_changing(instance_id: str) -> bool:
        instance = view.facts.instances.get(instance_id)
        return not instance or instance.state in ("pending", "stopping", "shutting-down")

    return bool(view.records.intent) or any(map(is_changing, view.records.binding))


def publish_names(view: View) -> Iterator[Action]:
    """For people and their programs. Neither Slurm nor a launch waits for this."""
    if (published := view.facts.names) is None:
        yield Chore.NAMES
        return
    changes = {
        name: "" for name in published if name not in view.bindings and _NODE_NAME.fullmatch(name)
    }
    for name, binding in view.bindings.items():
        if (instance := view.instance(binding)) and instance.address not in (
            "",
            published.get(name),
        ):
            changes[name] = instance.address
    if changes:
        yield SetNames(tuple(changes.items()))
