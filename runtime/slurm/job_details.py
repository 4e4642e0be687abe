"""What a job asks for, and how it has ended: from squeue, or later from sacct."""

import os
import re
from dataclasses import dataclass, replace

from .nodelists import expand
from .parsing import epoch, job_state

QUEUED_FIELDS = (
    "JobArrayID",
    "State",
    "exit_code",
    "NodeList",
    "TimeLimit",
    "tres-alloc",
    "SubmitTime",
    "UserName",
    "Account",
    "QOS",
    "Dependency",
    "Feature",
    "Licenses",
    "Reservation",
    "StdOut",
    "StdErr",
)
PATH_FIELDS = ("JobArrayID", "WorkDir", "StdOut", "StdErr")
# sacct escapes nothing, so it is asked for no field that a user can fill.
RECORDED_FIELDS = ("JobID", "State", "ExitCode", "NodeList", "Timelimit", "ReqTRES", "Submit")

_UNITS = {"K": 2**-10, "": 1, "M": 1, "G": 2**10, "T": 2**20, "P": 2**30}
_AMOUNT = re.compile(r"([^,=]+)=(\d+(?:\.\d+)?)([KMGTP]?)(?=,|$)")


@dataclass(frozen=True, slots=True)
class JobDetails:
    handle: str
    state: str
    exit_code: str  # The status, a colon and the signal.
    nodes: tuple[str, ...]
    time_limit: str
    tres: dict[str, float]  # What it has, or else asks for. Memory is in MiB.
    submit_time: float
    user: str = ""
    account: str = ""
    qos: str = ""
    dependency: str = ""
    features: str = ""
    licenses: str = ""
    reservation: str = ""
    output: str = ""
    errors: str = ""
    cancelled_by: str = ""  # A uid, which sacct alone knows.

    @property
    def minutes(self) -> int | None:
        """Its time limit, which Slurm writes as [[DAYS-]HOURS:]MINUTES:SECONDS."""
        if not (found := re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):\d+", self.time_limit)):
            return None
        days, hours, minutes = (int(part or 0) for part in found.groups())
        return (days * 24 + hours) * 60 + minutes


def tres_amounts(text: str) -> dict[str, float]:
    return {name: float(number) * _UNITS[unit] for name, number, unit in _AMOUNT.findall(text)}


def job_details(fields: list[str], cancelled_by: str = "") -> JobDetails:
    handle, state, code, nodes, limit, tres, submitted, *texts = fields
    texts = ["" if text == "(null)" else text for text in texts]
    placed = expand(nodes.replace("None assigned", ""))
    known = handle, job_state(state), code, placed, limit, tres_amounts(tres), epoch(submitted)
    return JobDetails(*known, *texts, cancelled_by=cancelled_by)


def with_whole_paths(job: JobDetails, folder: str, output: str, errors: str) -> JobDetails:
    """Takes the paths as they were given. 24.11's squeue expands a relative one with no slash."""

    def whole(given: str, expanded: str) -> str:
        if given.startswith("/") or not expanded:
            return expanded
        return os.path.join(folder, expanded.removeprefix(folder).lstrip("/"))

    return replace(job, output=whole(output, job.output), errors=whole(errors, job.errors))


def parse_recorded(text: str) -> list[JobDetails]:
    found = []
    for fields in (line.split("|") for line in text.splitlines()):
        fields[1], _, uid = fields[1].partition(" by ")
        found.append(job_details(fields, uid))
    return found
