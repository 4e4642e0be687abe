"""`logs`: reads the cluster's log group, which outlasts its nodes and the cluster itself."""

import heapq
import json
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import filterfalse
from operator import itemgetter
from typing import Any

from botocore.exceptions import ClientError, ConnectionError, HTTPClientError

from ...config.monitoring.metrics import log_group_name
from ...contracts.admin_commands import LogsCommand
from ...contracts.names import CLOUD_NODE
from ...errors import SlurmtideError
from ..aws.clients import AWS_ERRORS, error_code
from .terminal import harmless, until_the_pipe_closes
from .times import look_back

_Event = dict[str, Any]

_TIME = itemgetter("timestamp")
_FOLLOW_SECONDS = 3
# A line has the time at which it was written. Those of a boot are sent when that is over.
_LATEST_ARRIVAL = 300


def show_logs(logs: Any, cluster: str, command: LogsCommand, now: Callable[[], float]) -> None:
    search, start = _Search(logs, log_group_name(cluster), command), now() - look_back(command)
    try:
        with until_the_pipe_closes():
            if command.follow:
                with suppress(KeyboardInterrupt):
                    for event in _follow(search, start, now):
                        print(_as_json(event) if command.json else _as_text(event), flush=True)
            elif not _print_all(search.since(start), as_json=command.json):
                hint = "A longer --since looks further back."
                print(f"No such line in the last {command.since}. {hint}", file=sys.stderr)
    except AWS_ERRORS as error:
        if error_code(error) == "ResourceNotFoundException":
            raise SlurmtideError(
                f"{cluster} has no logs in {logs.meta.region_name} of this account. Check "
                "AWS_PROFILE, or run `slurmtide deploy`."
            ) from None
        raise SlurmtideError(f"Could not read the logs: {error}") from None


class _Search:
    def __init__(self, logs: Any, group: str, command: LogsCommand) -> None:
        self._logs, self._group = logs, group
        self._node, self._job = command.node, command.job
        # The ways of slurmctld, slurmd, slurmstepd, the kernel and our own events.
        before = r'job ?id=|stepid=|job[ _]|"job": "|(?<![\w\]])\[(?=\S+\.\w+\])|jobid=\S+\('
        self._names_the_job = re.compile(rf"(?i)(?:{before}){command.job}(?!\d)")
        self._sluids: set[str] = set()

    def since(self, start: float) -> Iterator[_Event]:
        if not self._job:
            return self._with(start, None)
        # CloudWatch narrows it down by a phrase, which also finds job 112 for job 12.
        found: list[Iterator[_Event]] = [filter(self._has_the_id, self._with(start, self._job))]
        self._note_sluids(start)
        found += (filterfalse(self._has_the_id, self._with(start, each)) for each in self._sluids)
        return heapq.merge(*found, key=_TIME)

    def _has_the_id(self, event: _Event) -> bool:
        return bool(self._names_the_job.search(event["message"]))

    def _note_sluids(self, start: float) -> None:
        """Slurm 26.05 names a job's cgroup by one, so the kernel's lines have no job id."""
        phrase = f"JobId={self._job} SLUID="
        for prefix in self._prefixes():
            for event in self._filter(start, prefix, phrase):
                self._sluids.update(re.findall(rf"{phrase}(s[0-9A-Z]{{13}})", event["message"]))

    def _with(self, start: float, phrase: str | None) -> Iterator[_Event]:
        node = self._node
        found = [self._filter(start, prefix, phrase) for prefix in self._prefixes()]
        if node:
            names_the_node = re.compile(rf"(?<![\w-]){node}(?![\w-])").search
            events = self._filter(start, "events", node)
            found.append(event for event in events if names_the_node(event["message"]))
        return heapq.merge(*found, key=_TIME)

    def _prefixes(self) -> list[str | None]:
        if not (node := self._node):
            return [None]
        is_static = not re.fullmatch(rf"{CLOUD_NODE}|unnamed", node)
        return [f"{node}/"] if is_static else [f"nodes/{node}/", f"consoles/{node}/"]

    def _filter(self, start: float, prefix: str | None, phrase: str | None) -> Iterator[_Event]:
        request = {"logGroupName": self._group, "startTime": max(int(start * 1000), 0)}
        request |= {"logStreamNamePrefix": prefix} if prefix else {}
        request |= {"filterPattern": f'"{phrase}"'} if phrase else {}
        for page in self._logs.get_paginator("filter_log_events").paginate(**request):
            yield from page["events"]


def _follow(search: _Search, start: float, now: Callable[[], float]) -> Iterator[_Event]:
    shown: dict[str, float] = {}
    while True:
        began = now()
        horizon = max(start, began - _LATEST_ARRIVAL)
        try:
            for event in search.since(start):
                if event["eventId"] not in shown:
                    shown[event["eventId"]] = event["timestamp"] / 1000
                    yield event
            start = horizon
            shown = {id_: at for id_, at in shown.items() if at >= start - 1}
        except (ClientError, ConnectionError, HTTPClientError) as error:
            if not _may_pass(error):
                raise
            print(f"Trying again after: {error}", file=sys.stderr)
        time.sleep(min(max(_FOLLOW_SECONDS, now() - began), 30))


def _may_pass(error: Exception) -> bool:
    passing = ("ThrottlingException", "ServiceUnavailableException", "InternalFailure")
    return not isinstance(error, ClientError) or error_code(error) in passing


def _print_all(events: Iterable[_Event], *, as_json: bool) -> int:
    """As they come, since a week of a large cluster's would not fit into memory."""
    count = 0
    for count, event in enumerate(events, 1):
        if as_json:
            print("[" if count == 1 else ",", _as_json(event))
        else:
            print(_as_text(event))
    if as_json:
        print("]" if count else "[]")
    return count


def _time(event: _Event) -> str:
    at = datetime.fromtimestamp(event["timestamp"] / 1000, UTC)
    return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _as_json(event: _Event) -> str:
    fields = {"time": _time(event), "stream": event["logStreamName"], "message": event["message"]}
    return json.dumps(fields)


def _as_text(event: _Event) -> str:
    stream, text = event["logStreamName"], event["message"]
    if stream == "events":
        with suppress(KeyError, TypeError, ValueError):
            text = "{event}: {message}".format_map(json.loads(text))
    return harmless(f"{_time(event)} {stream} {text.rstrip()}")
