"""Runs the control API's commands, whether they came from this host, by TCP or by the table."""

import json
import logging
import socket
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ....contracts import commands
from ....contracts.commands import Command, Reply, Request, reply_to
from ....contracts.status import Status
from ....errors import BadInputError, SlurmtideError
from ... import paths
from ...commands import CommandError
from ...cost.command import cost
from ...cost.store import Store
from ...host.daemons import daemons_down
from ...host.rpc_client import exchange
from ...manager.node_layout import NodeLayout
from ...manager.rules.spares import warm_requests
from ...settings import settings_in_force
from ...slurm.client import Slurm
from ...slurm.nodelists import expand
from ...slurm.runner import run_slurm
from ..apply import plugin
from ..apply.federation import leave_federation
from ..apply.removals import describe_in_use
from ..ha.step_down import jobs_tied_to, step_down
from ..license_counts import read_counts
from ..peers import all_peers
from ..policy.hand_changes import hand_changes
from ..policy.sync import keep_policy
from .budget_text import account_budgets
from .restores import restore_accounting
from .slurm_moves import move_slurm
from .status_text import format_status, is_alive
from .why.command import why

log = logging.getLogger(__name__)

_FLEET_DONE = {
    "start": "The fleet is running.",
    "pause": "The fleet is paused: nodes come and go, but sick ones are left alone.",
    "stop": "The fleet is stopped: no node starts, and each ends when its jobs have.",
    "stop-now": "The fleet is stopped: all nodes end now, and their batch jobs are requeued.",
    "reset": "All holds and breakers are cleared.",
}
_SEE_THE_UNIT = "See `systemctl status slurmtide-manager`."


def handle(
    request: Request, kinds: Iterable[type[Command]], *, is_anonymous: bool = False
) -> Reply:
    try:
        return reply_to(request.argv, kinds, partial(dispatch, is_anonymous=is_anonymous))
    except Exception as error:
        log.exception("%s failed", request.argv[:1])
        return Reply(1, stderr=f"That has failed on the controller: {error!r}\n")


def dispatch(command: Command, *, is_anonymous: bool = False) -> str:
    """Returns its output. An anonymous caller sees only what Slurm's PrivateData shows anyone."""
    try:
        return _run(command, is_anonymous)
    except CommandError as error:
        raise SlurmtideError(f"Slurm gave no answer: {error}") from None


def _run(command: Command, is_anonymous: bool) -> str:
    match command:
        case commands.StatusCommand(watch=False):
            return _full_status(command.json, is_anonymous)
        case commands.WhyCommand():
            slurm = Slurm(partial(run_slurm, user="nobody" if is_anonymous else None))
            found = why(slurm, _status_and_policy(is_anonymous), command.subject, time.time())
            return _lines([json.dumps(found, indent=2)] if command.json else found["sentences"])
        case commands.CostCommand():
            return cost(command, Store(), time.time(), is_anonymous=is_anonymous)
        case commands.FleetCommand():
            return _ask_manager(command, _FLEET_DONE[str(command)])
        case commands.RollCommand():
            return _roll(command)
        case commands.WarmCommand():
            return _warm(command)
        case commands.InUseCommand():
            return _in_use(command)
        case commands.HandChangesCommand():
            return _lines(hand_changes(command.accounting))
        case commands.UndoHandChangesCommand():
            return _lines(keep_policy(undo=True))
        case commands.TiedToCommand():
            return " ".join(jobs_tied_to(command.host)) + "\n"
        case commands.StepDownCommand():
            if not (jobs := jobs_tied_to(socket.gethostname())):
                step_down()
            return " ".join(jobs) + "\n"
        case commands.RestoreAccountingCommand():
            return restore_accounting(command)
        case commands.MoveSlurmCommand():
            return move_slurm(command)
        case commands.LeaveFederationCommand():
            leave_federation(_status()["cluster"])
            return ""
    raise BadInputError("Spell --watch out in full.")


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _status() -> Status:
    try:
        return json.loads(paths.STATUS.read_text())
    except FileNotFoundError:
        raise SlurmtideError(f"The manager has published no status. {_SEE_THE_UNIT}") from None


def _published(path: Path, nothing: Any) -> Any:
    """What the agent has last found."""
    return json.loads(path.read_text()) if path.exists() else nothing


def _status_and_policy(is_anonymous: bool) -> Status:
    status = _status()
    status["licenses"] = read_counts()
    status["account_budgets"] = account_budgets(is_anonymous=is_anonymous)
    return status


def _full_status(as_json: bool, is_anonymous: bool) -> str:
    status, now = _status_and_policy(is_anonymous), time.time()
    status["manager"]["alive"] = is_alive(status, now)
    status["controllers"] = [{"name": peer.name, "role": peer.role} for peer in all_peers()]
    down = _published(paths.DAEMONS_DOWN, {}) | {socket.gethostname(): daemons_down("controller")}
    status["daemons_down"] = {host: names for host, names in sorted(down.items()) if names}
    status["plugin_failure"] = plugin.failure_cause()
    status["pending"] = _published(paths.PENDING, [])
    return _lines([json.dumps(status, indent=2)] if as_json else format_status(status, now))


def _roll(command: commands.RollCommand) -> str:
    status, queue = _status(), command.queue
    if all(pool["queue"] != queue for pool in status["pools"]):
        raise BadInputError(f"The cluster has no queue {queue}. `sinfo` lists them.")
    if status["fleet"] != "running":
        raise SlurmtideError(
            f"The fleet is {status['fleet']}, so no node would be replaced. Run `slurmtide fleet "
            "start` first."
        )
    done = f"The nodes of {queue} are replaced one at a time, each when its jobs have ended."
    return _ask_manager(command, done)


def _warm(command: commands.WarmCommand) -> str:
    requests = warm_requests(NodeLayout(settings_in_force()), command, time.time())
    if not (shares := [f"{each.nodes} of {each.pool}" for each in requests if each.nodes]):
        return _ask_manager(command, f"{command.where} is kept warm no longer.")
    if _status()["fleet"] == "stopped":
        raise SlurmtideError("The fleet is stopped. Run `slurmtide fleet start` first.")
    return _ask_manager(command, f"Idle nodes stay up for {command.for_}: {', '.join(shares)}.")


def _in_use(command: commands.InUseCommand) -> str:
    try:
        lists = ({*expand(names)} for names in (command.nodes, command.queues, command.users))
        return _lines(describe_in_use(*lists))
    except ValueError as error:
        raise BadInputError(str(error)) from None


def _ask_manager(command: Command, done: str) -> str:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(90)
            connection.connect(str(paths.MANAGER_SOCKET))
            Reply(**exchange(connection, Request(command.argv()))).output()
    except (OSError, ValueError) as error:
        raise SlurmtideError(f"The manager does not answer ({error}). {_SEE_THE_UNIT}") from None
    return f"{done}\n"
