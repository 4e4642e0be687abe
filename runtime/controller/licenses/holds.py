"""Slurm's side: which jobs have a licence, and the reservation that holds back the others.

A reservation needs no slurmdbd, and outlives a restart and a failover.
"""

import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...slurm.client import Slurm
from ...slurm.nodelists import expand
from ...slurm.runner import run_slurm

_PREFIX = "slurmtide-outside-"
# Slurm refuses reservations that together exceed the count, so ours must not reach far ahead.
_SPAN = 24 * 3600
_ASKED = re.compile(r"([^:=]+)(?:[:=]\+?0*([0-9]{1,19}))?")
_RESERVATION = re.compile(
    r"(?m)^ReservationName=(.*?) StartTime=(\d+) EndTime=(\d+) .*? Licenses=(\S+)"
)


@dataclass(frozen=True, slots=True)
class ClusterUse:
    """Of the jobs that have started. One whose node is booting has checked nothing out."""

    count: int
    hosts: frozenset[str]


def _count_in(licenses: str, name: str) -> int:
    """In Slurm's `vcs:2,verdi`. A job's is as its user typed it, and Slurm takes 32 bits."""
    asked = map(_ASKED.fullmatch, re.split("[,;]", licenses))
    return sum(int(each[2] or 1) % 2**32 for each in asked if each and each[1] == name)


def allocated() -> dict[str, int]:
    """Of each licence that Slurm knows."""
    return {name: int(own["Used"]) for name, own in Slurm().settings("licenses").items()}


def _started() -> list[tuple[str, str]]:
    """The licences and the nodes of each job."""
    fields, states = ("State", "NodeList", "Licenses"), "--states=RUNNING,SUSPENDED,COMPLETING"
    rows = Slurm().rows(fields, states)
    # A Slurm that takes a choice, as in `vcs|xcelium`, also has a field for what it has chosen.
    if any("|" in asked for *_, asked in rows):
        rows = Slurm().rows((*fields, "LicensesAlloc"), states)
    return [
        (given[0] if "|" in asked else asked, nodes)
        for state, nodes, asked, *given in rows
        if nodes and state != "CONFIGURING"
    ]


def cluster_use(names: Collection[str]) -> dict[str, ClusterUse]:
    started = _started()

    def use_of(name: str) -> ClusterUse:
        own = [(n, nodes) for licenses, nodes in started if (n := _count_in(licenses, name))]
        hosts = (host.lower() for nodes in {nodes for _, nodes in own} for host in expand(nodes))
        return ClusterUse(sum(n for n, _ in own), frozenset(hosts))

    return {name: use_of(name) for name in names}


def _reservations() -> Iterator[tuple[str, int, int, str]]:
    text = run_slurm(["scontrol", "--oneliner", "show", "reservations"])
    for name, start, end, licenses in _RESERVATION.findall(text):
        yield name, int(start), int(end), licenses


def hold(name: str, wanted: int | None, count: int) -> None:
    """With None, what is held stays so."""
    own, held, ends_at, room, now = _PREFIX + name, 0, 0, count, time.time()
    for other, start, end, licenses in _reservations():
        if other == own:
            held, ends_at = _count_in(licenses, name), end
        elif start < now + _SPAN + 60 and end > now - _SPAN:
            room -= _count_in(licenses, name)
    wanted = min(held if wanted is None else wanted, room)
    licenses = f"licenses={name}:{wanted}"
    if ends_at and (wanted <= 0 or ends_at <= now):
        run_slurm(["scontrol", "delete", f"reservationname={own}"])
    if wanted > 0 and ends_at <= now:
        terms = ("starttime=now", f"endtime=now+{_SPAN}", "users=root", "flags=any_nodes")
        run_slurm(["scontrol", "create", "reservation", f"reservationname={own}", *terms, licenses])
    elif wanted > 0 and (wanted != held or ends_at < now + _SPAN / 2):
        terms = (f"endtime=now+{_SPAN}", licenses)
        run_slurm(["scontrol", "update", f"reservationname={own}", *terms])


def release_all_but(names: Collection[str]) -> None:
    for name, *_ in _reservations():
        if name.startswith(_PREFIX) and name.removeprefix(_PREFIX) not in names:
            run_slurm(["scontrol", "delete", f"reservationname={name}"])
