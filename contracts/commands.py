"""The control API: its commands, and the request and reply that carry them.

A command is declared once. The options of `slurmtide`, on workstations and on hosts, come from its
fields. It travels as its command line, since hosts and workstations of other releases send that.
"""

import argparse
import base64
import json
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import MISSING, Field, asdict, dataclass, field, fields
from typing import Any, ClassVar, NoReturn

from ..errors import BadInputError, SlurmtideError, error_for

_MOST_BYTES = 390_000  # Of an item's 400 KB.


def _option(text: str, default: Any = None, **more: str) -> Any:
    return field(default=default, metadata={"help": text, **more})


def flag_of(option: Field[Any]) -> str:
    return f"--{option.name.removesuffix('_')}"


@dataclass(frozen=True)
class Command:
    """A field with no default is one of the command's arguments."""

    NAME: ClassVar[str]
    IS_LOCAL: ClassVar = False  # It is for the controller that gets it, active or not.

    def argv(self) -> list[str]:
        options, arguments = [], []
        for declared in fields(self):
            value, flag = getattr(self, declared.name), flag_of(declared)
            if declared.default is MISSING:
                arguments.append(value)
            elif value != declared.default:
                options.append(flag if value is True else f"{flag}={value}")
        return [self.NAME, *options, *["--"] * bool(arguments), *arguments]


@dataclass(frozen=True)
class StatusCommand(Command):
    """Show pools, holds, breakers and the manager's health."""

    NAME = "status"
    json: bool = _option("Print JSON.", False)
    watch: bool = _option("Go on showing it, until Ctrl-C.", False)  # The client does this.


@dataclass(frozen=True)
class WhyCommand(Command):
    """Say why a job waits, or what a node is doing."""

    NAME = "why"
    subject: str = field(metadata={"metavar": "JOB_OR_NODE"})
    json: bool = _option("Print JSON.", False)


@dataclass(frozen=True)
class CostCommand(Command):
    """Show what the compute nodes have cost."""

    NAME = "cost"
    by: str = _option("One or more of day,queue,user,account,job.  [default: day]", "day")
    from_: str | None = _option(
        "2026-01-31, today or yesterday, in UTC.  [default: the first of the month]", metavar="DAY"
    )
    to: str = _option("The last day.  [default: today]", "today", metavar="DAY")
    user: str | None = _option("Only this user's jobs.")
    account: str | None = _option("Only this account's jobs, and its sub-accounts'.")
    job: str | None = _option("Only this job, or this array's tasks.")
    json: bool = _option("Print JSON.", False)
    csv: bool = _option("Print CSV.", False)

    def __post_init__(self) -> None:
        if self.json and self.csv:
            raise BadInputError("Give one of --json and --csv.")


@dataclass(frozen=True)
class FleetCommand(Command):
    """Stop, start or pause the fleet, or reset its holds and breakers."""

    NAME = "fleet"
    verb: str = field(metadata={"choices": ("stop", "start", "pause", "reset")})
    now: bool = _option("With stop: do not wait for running jobs.", False)

    def __post_init__(self) -> None:
        if self.now and self.verb != "stop":
            raise BadInputError("--now goes with stop alone.")

    def __str__(self) -> str:
        return f"{self.verb}-now" if self.now else self.verb


@dataclass(frozen=True)
class RollCommand(Command):
    """Replace a queue's instances, one at a time."""

    NAME = "roll"
    queue: str

    def __str__(self) -> str:
        return f"roll:{self.queue}"


@dataclass(frozen=True)
class WarmCommand(Command):
    """Keep N idle nodes up for a while. With 0, stop doing so."""

    NAME = "warm"
    where: str = field(metadata={"metavar": "QUEUE[/POOL]"})
    nodes: str = field(metadata={"metavar": "N"})
    for_: str = _option("How long, from 1m to 7d.  [default: 1h]", "1h", metavar="TIME")

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[0-9]{1,5}", self.nodes):
            raise BadInputError("N is a number of nodes, as in: warm compute 8 --for 2h")

    def __str__(self) -> str:
        return f"warm:{self.where}:{self.nodes}:{self.for_}"


class StepDownCommand(Command):
    """Shut down for a replacement, or print the jobs that prevent that."""

    NAME, IS_LOCAL = "step-down", True


class LeaveFederationCommand(Command):
    """Take this cluster out of its federation."""

    NAME = "leave-federation"


@dataclass(frozen=True)
class TiedToCommand(Command):
    """Print the jobs that would die with a host."""

    NAME, IS_LOCAL = "tied-to", True
    host: str


@dataclass(frozen=True)
class InUseCommand(Command):
    """Say which jobs use what a deploy would remove."""

    NAME = "in-use"
    nodes: str = _option("A list of nodes.", "")
    queues: str = _option("A list of queues.", "")
    users: str = _option("A list of users.", "")


@dataclass(frozen=True)
class RestoreAccountingCommand(Command):
    """A step of `restore`: load the embedded database from a folder. Prints nothing until done."""

    NAME, IS_LOCAL = "restore-accounting", True
    source: str
    request: str  # Asking again with the same one starts nothing new.


@dataclass(frozen=True)
class MoveSlurmCommand(Command):
    """A step of `restore` and `deploy`: change Slurm's release alone. Prints nothing until done."""

    NAME, IS_LOCAL = "move-slurm", True
    request: str  # Asking again with the same one starts nothing new.


@dataclass(frozen=True)
class HandChangesCommand(Command):
    """Say which changes made with sacctmgr a deploy would undo."""

    NAME = "hand-changes"
    accounting: str | None = _option("The accounts and QOS to be deployed, as JSON.")


class UndoHandChangesCommand(Command):
    """Put the cluster file's accounts, QOS and limits back. Prints what must wait."""

    NAME = "undo-hand-changes"


COMMANDS = tuple(Command.__subclasses__())
PUBLIC = (StatusCommand, WhyCommand, CostCommand)  # The others are root's.
ManagerCommand = FleetCommand | RollCommand | WarmCommand


@dataclass(frozen=True, slots=True)
class Request:
    argv: list[str]
    credential: str | None = None  # Over TCP: munge's proof that root has sent `argv`.
    slot: int | None = None  # In the table: the controller that is to answer, if not any.
    expires: float = 0

    @classmethod
    def of(cls, data: Any) -> "Request":
        """Raises KeyError, TypeError or ValueError for what is not one."""
        argv, credential = [*map(str, data["argv"])], str(data.get("credential") or "")
        return cls(argv, credential, data.get("slot"), float(data.get("expires", 0)))


@dataclass(frozen=True, slots=True)
class Reply:
    code: int
    stdout: str = ""
    stderr: str = ""

    def output(self) -> str:
        if self.code:
            raise error_for(self.code, self.stderr.strip())
        return self.stdout

    def packed(self) -> dict[str, str]:
        """For the table."""
        text = base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode())).decode()
        if len(text) > _MOST_BYTES:
            words = "The answer is too long for the table. Ask for less, or use `slurmtide ssh`.\n"
            return Reply(1, stderr=words).packed()
        return {"packed": text}

    @classmethod
    def unpacked(cls, data: dict[str, str]) -> "Reply":
        return cls(**json.loads(zlib.decompress(base64.b64decode(data["packed"]))))


class _UsageError(Exception):
    """Its argument is the reply."""


class _Parser(argparse.ArgumentParser):
    """A server must neither print nor exit."""

    def print_help(self, file: object = None) -> NoReturn:
        raise _UsageError(Reply(0, self.format_help()))

    def error(self, message: str) -> NoReturn:
        raise _UsageError(Reply(2, stderr=f"{self.format_usage()}error: {message}\n"))


def reply_to(argv: list[str], kinds: Iterable[type[Command]], run: Callable[[Any], str]) -> Reply:
    """Parses one of these kinds of command, and runs it."""
    parser = _Parser(prog="slurmtide", description="Look at this cluster, or control its fleet.")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for kind in kinds:
        subparser = subparsers.add_parser(kind.NAME, help=kind.__doc__, description=kind.__doc__)
        subparser.set_defaults(kind=kind)
        for declared in fields(kind):
            name, about = declared.name, dict(declared.metadata)
            if declared.default is not MISSING:
                action = "store_true" if declared.default is False else "store"
                about |= {"dest": name, "default": declared.default, "action": action}
            subparser.add_argument(flag_of(declared) if "dest" in about else name, **about)
    try:
        values = vars(parser.parse_args(argv))
        return Reply(0, run(values.pop("kind")(**values)))
    except _UsageError as error:
        return error.args[0]
    except SlurmtideError as error:
        return Reply(error.exit_code, stderr=f"{error}\n")
