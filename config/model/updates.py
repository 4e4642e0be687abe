"""What a change of a key does to a live cluster. Every key names one of these rules, or its own."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any


class Effect(Enum):
    """In the order in which they are shown."""

    NEW_CLUSTER = "Refused, as it takes a new cluster, which has none of the stored data"
    LOSES_DATA = "Takes stored data away from the cluster, and so needs --allow-data-loss"
    REFUSED = "Refused while the cluster runs"
    UPGRADES = "Upgrades Slurm in place, in this order"
    DRAINS = "Drains nodes, whose running jobs finish first"
    JOBS = "Concerns jobs that are there now"
    UNDOES = "Undoes what was done by hand with sacctmgr"
    LIVE = "Applies at once"
    LATER = "Applies to new instances"


@dataclass(frozen=True, slots=True)
class Change:
    effect: Effect
    text: str


@dataclass(frozen=True, slots=True)
class Update:
    """One key's value as a file has it, `before` and `after`. `old` and `new` are the configs."""

    path: tuple[str, ...]
    before: Any
    after: Any
    old: Any
    new: Any

    def change(self, effect: Effect, note: str = "") -> Change:
        what = f"goes from {_shown(self.before)} to {_shown(self.after)}"
        if isinstance(self.before or self.after, dict):
            what = "is new" if self.after else "is removed"
        text = f"{'.'.join(self.path)} {what if what.isprintable() else 'changes'}. {note}"
        return Change(effect, text.strip())


OnUpdate = Callable[[Update], Change]


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        return " ".join(_shown(part) for part in value.values() if part != [])
    return "nothing" if value is None else value if isinstance(value, str) else json.dumps(value)


def effect(kind: Effect, note: str = "", when: Callable[[Update], object] = bool) -> OnUpdate:
    """A change for which `when` is false applies at once."""
    return lambda update: update.change(kind, note) if when(update) else update.change(Effect.LIVE)


def entries(added: str, removed: str, removal: Effect = Effect.LIVE) -> OnUpdate:
    """For entries that the user names. Each text may hold `{name}`."""

    def on_update(update: Update) -> Change:
        if not (isinstance(update.before, dict) or isinstance(update.after, dict)):
            return live(update)
        kind, text = (removal, removed) if update.after is None else (Effect.LIVE, added)
        return Change(kind, text.format(name=update.path[-1]))

    return on_update


def cannot_change(key: str, before: str, after: str) -> Change:
    return Change(Effect.NEW_CLUSTER, f"{key} cannot change from {before} to {after}. Put it back.")


def new_cluster(update: Update) -> Change:
    return cannot_change(".".join(update.path), _shown(update.before), _shown(update.after))


REDEPLOY = "Run `destroy`, which keeps the data, and then `deploy`."

live = effect(Effect.LIVE)
# On a pool's key, this also has the manager replace the pool's nodes: see `drift.py`.
drains = effect(Effect.DRAINS)
needs_redeploy = effect(Effect.REFUSED, REDEPLOY)
needs_roll = effect(Effect.LATER, "`roll` makes new ones.")
as_parent = effect(Effect.LIVE)  # A marker: the rule of the enclosing key applies.
