"""Which nodes stay in slurm.conf although the settings no longer have them as they are.

Slurm ends the jobs of a node that leaves the file, with no requeue. So such a node stays as it was
until the manager has drained it, and says that it is spent.
"""

import json
from collections import defaultdict
from collections.abc import Collection

from .. import paths
from ..manager.layout import Layout
from ..settings import Settings
from ..slurm.nodelists import expand, fold


def retired_nodes(old: Settings, new: Settings, spent: Collection[str]) -> dict[str, str]:
    """Lists of nodes, by the key of the settings that define them."""
    before, after = Layout(old), Layout(new)
    # What is spent under the old settings may be all that keeps a queue's jobs under the new.
    spent = spent if old.key == new.key else ()
    retired = defaultdict(list)
    for name, pool in before.pool_of.items():
        successor = after.pool_of.get(name)
        is_same = successor and (successor.id, successor.shape) == (pool.id, pool.shape)
        if not is_same and not (name in before.retired and name in spent):
            retired[before.retired.get(name, old.key)].append(name)
    return {key: fold(names) for key, names in retired.items()}


def spent_nodes() -> frozenset[str]:
    try:
        return frozenset(expand(json.loads(paths.STATUS.read_text())["retired"]["spent"]))
    except FileNotFoundError:
        return frozenset()
