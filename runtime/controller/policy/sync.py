"""Brings slurmdbd in line with the cluster file and the budgets.

Between deploys it makes what is missing, and follows the file, the groups and the budgets. What an
admin has changed by hand is undone only with `undo`, which a deploy asks for.
"""

import fcntl
import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache

from ....config.model import Config
from ....config.model.accounting import lineage
from ... import files, paths
from ...commands import CommandError, CommandTimeoutError, run
from ...cost.accounts import AccountCosts
from ...cost.store import Store
from ...settings import Settings, settings_in_force
from ...slurm.client import Slurm
from ...slurm.references import in_short
from ..apply.activate import staged
from ..apply.partitions import paused
from ..apply.slurmdbd import rows_of
from . import budgets, limits, members, qos, tree
from .record import load_record, save_record
from .state import MARK, ROOT, Entity, Key, Values, parents_in, read_state, unset

_costs = AccountCosts(Store())


@contextmanager
def _one_sync() -> Iterator[None]:
    """Among the agent's threads, a deploy's process and root's commands."""
    paths.POLICY_LOCK.touch(0o600)  # Whoever can open it can hold it.
    with paths.POLICY_LOCK.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def keep_policy(*, undo: bool = False) -> list[str]:
    """Returns a sentence for each change that must wait. The next call tries it again."""
    with _one_sync():
        settings, pending = settings_in_force(), []
        try:
            if settings.resources.slurmdbd and paths.ACTIVE.exists():
                pending = sync(settings.config, undo=undo)
        except CommandError as error:
            pending = [f"The accounts could not be compared with Slurm's: {error}"]
        files.write(paths.PENDING, json.dumps(pending))
        files.write(paths.ACCOUNT_TREE, json.dumps(load_record().parents))
        _publish_budgets(settings.config)
    return pending


def watch_budgets(config: Config) -> None:
    """It asks slurmdbd only when a hold is to be set or lifted."""
    if config.accounting and config.accounting.budgets and paths.ACTIVE.exists():
        with _one_sync():
            is_in_line = _publish_budgets(settings_in_force().config)
        if not is_in_line:
            keep_policy()


def _publish_budgets(config: Config) -> bool:
    """Returns whether the holds are those that are due."""
    if not ((accounting := config.accounting) and accounting.budgets):
        paths.BUDGETS.unlink(missing_ok=True)
        paths.PUBLIC_BUDGETS.unlink(missing_ok=True)
        return True
    record, costs = load_record(), _costs.this_month(time.time())
    return budgets.publish(accounting, costs, record.parents, record.holds) == record.holds


@contextmanager
def policy_ahead(settings: Settings, slurm_conf: str, *, is_joining: bool) -> Iterator[None]:
    """Around a deploy's reconfigure, which needs the new accounts and QOS to be there already.

    Slurm would refuse jobs without the first, and die if a queue named one of the second. Nothing
    is removed yet, as the old files may come back. What fails here is tried again afterwards.
    """
    config, is_running = settings.config, settings.resources.slurmdbd and paths.ACTIVE.exists()
    with _one_sync():
        with suppress(CommandError):
            if is_joining and config.accounting:
                _add_qos(config, slurm_conf)
            elif is_running and config.accounting != settings_in_force().config.accounting:
                sync(config, removes=False)
        yield


def _add_qos(config: Config, slurm_conf: str) -> None:
    assert config.accounting
    with staged(slurm_conf) as env:
        for name in config.accounting.qos:
            with suppress(CommandError):  # It is there already.
                argv = ["sacctmgr", "--immediate", "add", "qos", f"name={name}"]
                run([*argv, f"description={qos.mark_of(config)}"], timeout=30, env=env)


def save_accounts() -> None:
    """slurmctld starts without slurmdbd from its copy, which it writes only every five minutes."""
    with suppress(FileNotFoundError):  # It has stopped.
        paths.SAVE_ACCOUNTS.touch()


def sync(config: Config, *, undo: bool = False, removes: bool = True) -> list[str]:
    work = _Sync(config, undo)
    # Slurm puts a user's default account in place of an unknown one. With none, `-A` stays a free
    # label, by which `sacct` and `cost` can group.
    if config.has_embedded_database and not (work.accounting.enforced or work.state.marked):
        return []
    work.add_accounts_and_qos()
    work.place_members(removes=removes)
    work.set_values()
    if removes:
        work.remove_accounts()
        work.remove_qos()
    return work.pending


class _Sync:
    def __init__(self, config: Config, undo: bool) -> None:
        assert config.accounting
        self._config, self.accounting, self._undo = config, config.accounting, undo
        self._members = members.wanted_members(self.accounting)
        self._jobs = cache(qos.current_jobs)
        self.state, self.pending = read_state(config.name), []
        # What has been removed by hand is made anew, with all its values.
        record = load_record()
        applied = {key: value for key, value in record.values.items() if key in self.state.values}
        self._record = replace(record, values=applied)

    def add_accounts_and_qos(self) -> None:
        there = self.state.parents
        missing = (name for name in self._members if name not in there)
        accounts = (["add", "account", f"name={name}", f"description={MARK}"] for name in missing)
        self._run_all([*qos.qos_claims(self._config, self.state), *accounts])

    def place_members(self, *, removes: bool) -> None:
        by_hand = members.added_by_hand(self._members, self.state, self._record.members)
        spared = frozenset() if self._undo else by_hand
        changes = members.member_changes(self._members, members.known_users(), self.state, spared)
        self._run_all(command for command in changes if removes or command[0] != "remove")
        self._save(members=members.memberships(self.state) - spared)

    def set_values(self) -> None:
        actual, holds = budgets.without_holds(self.state.values)
        wanted = self._wanted_values()
        applied = self._record.values
        goal = limits.targets(wanted, actual, applied, undo=self._undo)
        are_open = qos.open_qos(self._config, self.state)
        if are_open or self._record.open_qos:
            theirs = qos.names_in(actual.get(qos.ROOTS_LIST, "")) - self._record.open_qos
            goal[qos.ROOTS_LIST] = ",".join(sorted(theirs | are_open))
        kept, notes = qos.kept_for_jobs(goal, self.state, self._jobs)
        self.pending += notes
        goal, wanted = goal | kept, wanted | kept
        parents = parents_in(actual | goal)
        due = self._due_holds(parents, holds)

        # Until slurmdbd has taken a change, the record has the old value. So it is tried again.
        def unfinished(keys: Iterable[Key]) -> dict[Key, str]:
            own = (key for key in keys if key in goal and key != qos.ROOTS_LIST)
            return {key: actual[key] for key in own if goal[key] != actual[key]}

        all_open = are_open | self._record.open_qos
        self._save(values={**applied, **unfinished(goal)}, open_qos=all_open)
        # After a crash, a value may be in slurmdbd and yet not have been passed down the tree.
        changed = {k for k, value in applied.items() if value != wanted.get(k, unset(k[1]))}
        changed |= {key for key in goal if goal[key] != actual[key]}
        failed = self._write(budgets.with_holds(actual | goal, due), changed)
        self._save(
            values=wanted | unfinished(failed),
            open_qos=all_open if qos.ROOTS_LIST in failed else are_open,
            parents=self.state.parents,
            holds=budgets.without_holds(self.state.values)[1],
        )

    def _write(self, values: Values, changed: set[Key]) -> list[Key]:
        """Returns what slurmdbd has refused."""
        failed: list[Key] = []

        def modify(entity: Entity, fields: dict[str, str]) -> None:
            if not self._run(limits.modify_command(entity, fields)):
                failed.extend((entity, name) for name in fields)

        # Another cluster's slurmdbd is never older than our slurmctld. If it is newer, the further
        # steps do no harm.
        whole = self._config.slurm.release.updates_sub_accounts
        apart, attached = tree.moves(self.state.parents, parents_in(values), whole_branches=whole)
        # Meanwhile those accounts are free of their parents' limits, so no job may start.
        with paused(Slurm()) if apart else nullcontext():
            for name, parent in (*((name, ROOT) for name in apart), *attached.items()):
                modify(Entity("account", name), {"Parent": parent})
            for entity, fields in limits.modifications(values, self.state.values):
                modify(entity, fields)
            if values != self.state.values:
                self.state = read_state(self._config.name)
            # No release tells slurmctld what an account inherits in its new place.
            untold = {key for key in changed - {*failed} if not whole or key[1] == "Parent"}
            for entity, names in tree.to_inherit_anew(untold, self.state.values):
                modify(entity, dict.fromkeys(names, ""))
        return failed

    def _wanted_values(self) -> dict[Key, str]:
        wanted = limits.wanted_values(self.accounting, self.state)
        theirs = {n for n in self.state.qos if not qos.may_change(n, self._config, self.state)}

        def is_theirs(key: Key) -> bool:
            return key[0].kind == "qos" and key[0].name in theirs

        differing = (
            key for key in filter(is_theirs, wanted) if wanted[key] != self.state.values[key]
        )
        self.pending += [
            f"The QOS {name} keeps its own values, since this cluster neither made it nor runs the "
            f"slurmdbd. Give yours another name, or write {name}: {{}} to use it as it is."
            for name in sorted({entity.name for entity, _ in differing})
        ]
        ours = {key: value for key, value in self._record.values.items() if not is_theirs(key)}
        self._record = replace(self._record, values=ours)
        return {key: value for key, value in wanted.items() if not is_theirs(key)}

    def _due_holds(self, parents: dict[str, str], holds: dict[str, str]) -> dict[str, str]:
        if not self.accounting.budgets:
            return {}
        spent = budgets.spending(_costs.this_month(time.time()), parents)
        return budgets.due_holds(self.accounting.budgets, spent, holds, afresh=self._undo)

    def remove_accounts(self) -> None:
        parents = self.state.parents
        gone = self.state.marked & parents.keys() - self._members.keys()
        for name in sorted(gone, key=lambda name: (-len(lineage(name, parents)), name)):
            # sacctmgr would remove these with it.
            if below := sorted(child for child, parent in parents.items() if parent == name):
                names = in_short(below, ", ")
                self.pending.append(f"The account {name} goes when these have left it: {names}.")
            elif self._run(["remove", "account", "where", f"name={name}"]):
                del parents[name]

    def remove_qos(self) -> None:
        for name in qos.removed_qos(self._config, self.state):
            if reason := qos.still_in_use(name, self._jobs()):
                self.pending.append(reason)
            else:
                self._run(["remove", "qos", "where", f"name={name}"])

    def _save(self, **changes: object) -> None:
        self._record = replace(self._record, **changes)
        save_record(self._record)

    def _run_all(self, commands: Iterable[list[str]]) -> None:
        if [self._run(command) for command in commands]:
            self.state = read_state(self._config.name)

    def _run(self, command: list[str]) -> bool:
        # A shared slurmdbd would otherwise do it to all its clusters.
        cluster = [f"cluster={self._config.name}"] * (command[1] != "qos")
        try:
            rows_of("sacctmgr", "--immediate", *command[:3], *cluster, *command[3:])
        except CommandTimeoutError:
            raise  # So would each of the others.
        except CommandError as error:
            self.pending.append(_refusal(command, str(error).partition("` ")[2]))
            return False
        save_accounts()
        return True


def _refusal(command: list[str], words: str) -> str:
    values = dict(word.split("=", 1) for word in command if "=" in word)
    if command[0] != "remove" or not (jobs := re.findall(r"JobID = (\d+)", words)):
        return f"`sacctmgr {' '.join(command)}` {' '.join(words.split())[:300]}"
    what = f"The account {values['name']} goes"
    if command[1] == "user":
        what = f"{values['name']} leaves the account {values['account']}"
    return f"{what} when these jobs have ended: {in_short(dict.fromkeys(jobs), ', ')}."
