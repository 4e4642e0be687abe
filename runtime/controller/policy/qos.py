"""Whose each QOS is, who may use it, and when it can go. All clusters of a slurmdbd share them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ....config.model import Config
from ....config.model.accounting import lineage
from ... import paths
from ...slurm.client import Slurm
from ...slurm.parsing import job_state
from ...slurm.references import in_short
from .state import MARK, ROOT, Entity, Key, SlurmdbdState, Values, listed, parents_in

ROOTS_LIST = (Entity("account", ROOT), "QOS")


class Job(NamedTuple):
    id: str
    state: str
    user: str
    account: str
    qos: str


def current_jobs() -> list[Job]:
    fields = "ArrayJobID", "State", "UserName", "Account", "QOS"
    return [Job(*row) for row in Slurm().rows(fields, "--sort=i")]


def mark_of(config: Config) -> str:
    return f"{MARK} {config.name}"


def may_change(name: str, config: Config, state: SlurmdbdState) -> bool:
    """The cluster that runs the slurmdbd may change any. Others, only those that they made."""
    return bool(config.database) or state.qos.get(name) == mark_of(config)


def qos_claims(config: Config, state: SlurmdbdState) -> Iterator[list[str]]:
    assert config.accounting
    for name in config.accounting.qos:
        mark, has = f"description={mark_of(config)}", state.qos.get(name)
        if has is None:
            yield ["add", "qos", f"name={name}", mark]
        elif config.database and has.startswith(f"{MARK} ") and has != mark_of(config):
            yield ["modify", "qos", "where", f"name={name}", "set", mark]


def open_qos(config: Config, state: SlurmdbdState) -> frozenset[str]:
    """Anyone may use one that no account names. One that an admin made keeps its own users."""
    assert config.accounting
    named = {name for account in config.accounting.accounts.values() for name in account.qos}
    others = config.accounting.qos.keys() - named
    return frozenset(name for name in others if state.qos.get(name, "").startswith(f"{MARK} "))


def names_in(text: str) -> set[str]:
    return {*text.split(",")} - {""}


def _allowed(account: str, values: Values, parents: dict[str, str]) -> set[str]:
    names: set[str] = set()
    for above in lineage(account, parents)[::-1]:
        own = names_in(values.get((Entity("account", above), "QOS"), ""))
        if all(name[0] in "+-" for name in own):
            added, taken = ({name[1:] for name in own if name[0] == sign} for sign in "+-")
            names = (names | added) - taken
        else:
            names = own
    return names


def kept_for_jobs(
    goal: Values, state: SlurmdbdState, jobs: Callable[[], Sequence[Job]]
) -> tuple[dict[Key, str], list[str]]:
    """Slurm never starts a waiting job whose account loses its QOS. So that loss is put off."""
    after = {**state.values, **goal}
    old, new = state.parents, parents_in(after)
    left = {name: _allowed(name, after, new) for name in old}
    lost = {name: _allowed(name, state.values, old) - left[name] for name in old}
    waiting = defaultdict(list)
    for job in jobs() if any(lost.values()) else ():
        # A job from before the first account has none, and gets its user's default.
        account = job.account if job.account in old else state.defaults.get(job.user.lower(), "")
        if job_state(job.state) in ("PENDING", "CONFIGURING"):
            for name in names_in(job.qos) & lost.get(account, set()):
                waiting[account, name].append(job.id)
    for account, name in waiting:
        left[account].add(name)
    lists = {(Entity("account", name), "QOS"): ",".join(sorted(left[name])) for name, _ in waiting}
    notes = [
        f"The account {account} loses the QOS {name} when these jobs have started: {_ids(ids)}."
        for (account, name), ids in sorted(waiting.items())
    ]
    return lists, notes


def _ids(jobs: list[str]) -> str:
    return in_short(dict.fromkeys(jobs), ", ")


def removed_qos(config: Config, state: SlurmdbdState) -> list[str]:
    """With other clusters, whose queues could name it and then not start, a QOS stays."""
    assert config.accounting
    ours = {name for name, description in state.qos.items() if description == mark_of(config)}
    gone = sorted(ours - config.accounting.qos.keys())
    return gone if gone and len([*listed("cluster", ["Cluster"])]) == 1 else []


def still_in_use(name: str, jobs: Sequence[Job]) -> str:
    """Why it cannot go yet, if so. sacctmgr would remove it all the same."""
    if ids := [job.id for job in jobs if name in names_in(job.qos)]:
        return f"The QOS {name} goes when these jobs have ended: {_ids(ids)}."
    if re.search(rf'(?i)\sQOS="?{name}("|\s|$)', paths.SLURM_CONF.read_text()):
        return f"The QOS {name} goes when no queue's `slurm` names it."
    rows = listed("association", ["Account", "User", "QOS"], "woplimits")
    naming = (row for row in rows if name in names_in(row["QOS"].replace("+", "")))
    if holders := [row["User"] or row["Account"] for row in naming]:
        return f"The QOS {name} goes when sacctmgr has taken it from: {_ids(holders)}."
    return ""
