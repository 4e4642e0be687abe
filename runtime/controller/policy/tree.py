"""Changes the account tree in steps that Slurm gets right.

A slurmdbd without `updates_sub_accounts` passes a change on to the next level only (SchedMD's
ticket 22650). Further down, slurmctld keeps the former limits until it restarts, and after a move
the associations keep their former path, by which they would be deleted with the former parent.
"""

from collections.abc import Collection, Iterator, Mapping

from ....config.model.accounting import lineage
from .state import ROOT, Entity, Key, Values, parents_in

_INHERITED = ("DefaultQOS", "MaxJobs", "MaxSubmitJobs", "MaxWall", "QOS")


def moves(
    now: Mapping[str, str], then: Mapping[str, str], *, whole_branches: bool = False
) -> tuple[list[str], dict[str, str]]:
    """Returns the accounts to move to root, and then each one's new parent, both in order.

    Without `whole_branches`, a branch is taken apart, and put together in its new place.
    """
    moved = {name for name in now if then[name] != now[name]}
    below = [] if whole_branches else [n for n in now if not moved.isdisjoint(lineage(n, now)[1:])]
    below.sort(key=lambda name: (-len(lineage(name, now)), name))
    tree, attached = {**now, **dict.fromkeys(below, ROOT)}, {}
    for name in sorted(now, key=lambda n: (len(lineage(n, then)), n not in moved, n)):
        # The file may put an account under one that an admin has put under it. The file wins.
        if tree[name] != then[name] and name not in lineage(then[name], tree):
            tree[name] = attached[name] = then[name]
    return below, attached


def to_inherit_anew(changed: Collection[Key], values: Values) -> Iterator[tuple[Entity, list[str]]]:
    """The fields to clear once more, parents first. That sends slurmctld what they inherit."""
    parents = parents_in(values)
    of_accounts = {(entity.name, name) for entity, name in changed if entity.kind == "account"}
    sources = {account for account, name in of_accounts if name in (*_INHERITED, "Parent")}
    for account in sorted(parents, key=lambda name: (len(lineage(name, parents)), name)):
        entity, above = Entity("account", account), lineage(account, parents)[1:]
        is_stale = (account, "Parent") in of_accounts or not sources.isdisjoint(above)
        if is_stale and (names := [name for name in _INHERITED if not values[entity, name]]):
            yield entity, names
