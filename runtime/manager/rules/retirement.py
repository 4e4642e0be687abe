"""Nodes that the settings no longer have. The health rules drain those that are up."""

from collections.abc import Iterator

from ..actions import Action, Disable
from ..view import View
from .diagnosis import RETIRED


def disable_retired_nodes(view: View) -> Iterator[Action]:
    nodes = filter(None, map(view.slurm.nodes.get, view.layout.retired))
    unused = (node for node in nodes if node.is_off and not node.is_about_to_boot)
    reasons = tuple(
        (node.name, str(RETIRED))
        for node in unused
        if not node.is_disabled and node.name not in view.claimed
    )
    if reasons:
        yield Disable(reasons)


def spent_nodes(view: View) -> Iterator[str]:
    """Those that can leave slurm.conf at no cost."""
    kept_queues = _kept_queues(view)
    for node in filter(None, map(view.slurm.nodes.get, view.layout.retired)):
        if (
            node.is_off
            and node.is_disabled
            and not (node.has_jobs or node.is_leaving)
            and node.name not in view.bindings
            and node.name not in view.haunted
            and view.layout.pool_of[node.name].id.queue not in kept_queues
        ):
            yield node.name


def spent_queues(view: View) -> list[str]:
    """Of the removed ones that have no nodes to go with."""
    return sorted(view.layout.removed_queues - view.layout.queues.keys() - _kept_queues(view))


def _kept_queues(view: View) -> set[str]:
    """The removed ones that still have jobs, which Slurm would end if the partition went."""
    jobs = view.slurm.jobs
    return {
        name for name in view.layout.removed_queues if any(name in job.partitions for job in jobs)
    }
