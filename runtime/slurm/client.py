"""Reads and changes Slurm's state through its commands."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from .. import paths
from ..commands import CommandError
from .arrays import by_array, rests_of_arrays
from .assoc_mgr import Limits, parse_limits
from .job_details import (
    PATH_FIELDS,
    QUEUED_FIELDS,
    RECORDED_FIELDS,
    JobDetails,
    job_details,
    parse_recorded,
    with_whole_paths,
)
from .parsing import (
    FIELD_END,
    JOB_END,
    JOB_FIELDS,
    Memo,
    parse_jobs,
    parse_messages_under_way,
    parse_nodes,
    parse_partition_states,
    parse_reservations,
    parse_settings,
)
from .runner import run_slurm
from .state import Job, Node, Reservation, SlurmState
from .usage import USAGE_FIELDS, Usage, parse_usage

_NAMES_IN_ONE_CALL = 1000  # Linux takes 128 KiB in one argument.
# A job or node that has changed since we read it. Slurm still changes the others in the list.
_HARMLESS = (
    "already finished",
    "already completing",
    "Invalid job id",
    "no longer pending",
    "Invalid node state",
)

Runner = Callable[[Sequence[str]], str]


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    names = list(names)
    for start in range(0, len(names), _NAMES_IN_ONE_CALL):
        yield names[start : start + _NAMES_IN_ONE_CALL]


class Slurm:
    def __init__(self, runner: Runner = run_slurm) -> None:
        self._run = runner
        self._nodes, self._jobs = Memo[Node](), Memo[Job]()

    def read(self, *, with_reservations: bool = False) -> SlurmState:
        """Nodes come first, so that the jobs on a node are never staler than the node."""
        nodes = self.nodes()
        was_paused, states = paths.SCHEDULING_PAUSED.exists(), self.partition_states()
        # What a deploy has made inactive for a few seconds keeps its nodes.
        is_paused = was_paused or paths.SCHEDULING_PAUSED.exists()
        inactive = (name for name, state in states.items() if state == "INACTIVE" and not is_paused)
        reservations = self.reservations() if with_reservations else ()
        return SlurmState(nodes, self.jobs(), frozenset(inactive), reservations)

    def nodes(self) -> dict[str, Node]:
        argv = ["scontrol", "--all", "--oneliner", "show", "nodes"]
        if not (nodes := parse_nodes(self._run(argv), self._nodes)):
            raise CommandError("scontrol listed no nodes")
        return nodes

    def last_boot(self, name: str) -> float:
        """Of the last instance that has joined as that node, or 0."""
        with suppress(CommandError, KeyError):  # PrivateData may hide nodes.
            argv = ["scontrol", "--all", "--oneliner", "show", "nodes", name]
            return parse_nodes(self._run(argv))[name].boot_time
        return 0

    def partition_states(self) -> dict[str, str]:
        argv = ["scontrol", "--all", "--oneliner", "show", "partitions"]
        return parse_partition_states(self._run(argv))

    def reservations(self) -> tuple[Reservation, ...]:
        text = self._run(["scontrol", "--oneliner", "show", "reservations"])
        if not text:  # With none, it says so.
            raise CommandError("scontrol said nothing of reservations")
        return parse_reservations(text)

    def messages_under_way(self) -> int:
        """Those that slurmctld has yet to get to its nodes. A job's launch is one."""
        return parse_messages_under_way(self._run(["sdiag"]))

    def jobs(self, *options: str) -> tuple[Job, ...]:
        jobs = self._listed(*options)
        if options or not any(job.is_rest_of_array for job in jobs):
            return jobs
        # squeue folds a requeued task into the line of those that have yet to start. It is shown
        # when asked for by its own id, and only a listing of all tasks has that.
        known = {job.id: job for job in jobs}
        hidden = {id_ for (id_,) in self.rows(["JobID"], "--array")} - known.keys()
        for batch in _batches(sorted(hidden)):
            known |= {job.id: job for job in self._listed(f"--jobs={','.join(batch)}")}
        return tuple(known.values())

    def _listed(self, *options: str) -> tuple[Job, ...]:
        try:
            return parse_jobs(self._squeue(JOB_FIELDS, *options), None if options else self._jobs)
        except ValueError as error:
            raise CommandError(f"squeue's answer cannot be read: {error}") from None

    def usage(self) -> list[Usage]:
        """With the jobs that have ended, which Slurm remembers for some minutes."""
        return list(parse_usage(self._squeue(USAGE_FIELDS, "--states=all")))

    def details(self, handle: str) -> list[JobDetails]:
        options = "--states=all", f"--jobs={handle}"
        jobs = list(map(job_details, self.rows(QUEUED_FIELDS, *options, "--expand-patterns")))
        paths = {task: own for task, *own in self.rows(PATH_FIELDS, *options)}
        return [
            with_whole_paths(job, *paths[job.handle]) if job.handle in paths else job
            for job in jobs
        ]

    def rows(self, fields: Sequence[str], *options: str) -> list[list[str]]:
        """Those fields of each job, as squeue prints them."""
        records = self._squeue(fields, *options).split(f"{JOB_END}\n")[:-1]
        return [record.split(FIELD_END) for record in records]

    def recorded(self, handle: str) -> list[JobDetails]:
        """From slurmdbd, which remembers a job for good."""
        options = f"--jobs={handle}", f"--format={','.join(RECORDED_FIELDS)}"
        return parse_recorded(self._run(["sacct", "-nPX", "--local", *options]))

    def limits(self) -> Limits:
        argv = ["scontrol", "--oneliner", "show", "assoc_mgr", "flags=assoc,qos"]
        return parse_limits(self._run(argv))

    def settings(self, kind: Literal["partitions", "licenses"]) -> dict[str, dict[str, str]]:
        return parse_settings(self._run(["scontrol", "--all", "--oneliner", "show", kind]))

    def set_weight(self, nodes: Iterable[str], weight: int) -> None:
        self._update("nodename", nodes, f"weight={weight}")

    def set_idle_timer(self, nodelist: str, *, is_on: bool) -> None:
        self._run(["scontrol", "update", f"SuspendExcNodes{'-' if is_on else '+'}={nodelist}"])

    def set_state(self, nodes: Iterable[str], state: str, reason: str | None = None) -> None:
        # scontrol strips one pair of quotes, so a reason's own are safe only inside a pair.
        why = [] if reason is None else [f'reason="{reason}"']
        self._update("nodename", nodes, f"state={state}", *why)

    def set_partition_state(self, name: str, state: str) -> None:
        self._run(["scontrol", "update", f"partitionname={name}", f"state={state}"])

    def delete_partition(self, name: str) -> None:
        """Slurm refuses while it is in use, and takes it from the jobs that only list it."""
        self._run(["scontrol", "delete", f"partitionname={name}"])

    def give_address(self, nodes: Iterable[str]) -> None:
        """Debian's Slurm stalls for 10 s on a name that does not resolve. Registering resets it."""
        for batch in _batches(nodes):
            addresses = ",".join(["127.0.0.1"] * len(batch))
            self._update("nodename", batch, f"nodeaddr={addresses}")

    def update_jobs(self, handles: Iterable[str], *settings: str) -> None:
        for batch in _batches(handles):
            self._update("jobid", by_array(batch), *settings)

    def update_waiting_tasks(self, arrays: Iterable[str], *settings: str) -> None:
        """Those that have never started, which share a record. The array's id would also mean all
        others. And they go in one request, or Slurm would give each a record of its own."""
        rows, ids = self.rows(("JobID", "JobArrayID"), "--array", "--states=PENDING"), set(arrays)
        for tasks in rests_of_arrays(task for id_, task in rows if id_ in ids):
            self._update("jobid", [tasks], *settings)

    def hold(self, handles: Iterable[str]) -> None:
        """A user hold, so that the jobs' owners can release them."""
        for batch in _batches(handles):
            self._change("scontrol", "uhold", ",".join(batch))

    def signal(self, handles: Iterable[str], name: str) -> None:
        for batch in _batches(handles):
            self._change("scancel", f"--signal={name}", "--full", *batch)

    def requeue_running(self, handles: Iterable[str]) -> None:
        # scontrol would also run a job again that has just completed.
        running = {job.handle for job in self.jobs("--states=RUNNING")}
        for batch in _batches(handle for handle in handles if handle in running):
            self._change("scontrol", "requeue", ",".join(batch))

    def _squeue(self, fields: Sequence[str], *options: str) -> str:
        columns = f":{FIELD_END},".join(fields) + f":{JOB_END}"
        return self._run(["squeue", "--all", "--noheader", f"--Format={columns}", *options])

    def _update(self, key: str, names: Iterable[str], *settings: str) -> None:
        for batch in _batches(names):
            self._change("scontrol", "update", f"{key}={','.join(batch)}", *settings)

    def _change(self, *argv: str) -> None:
        try:
            self._run(argv)
        except CommandError as error:
            if not any(words in str(error) for words in _HARMLESS):
                raise
