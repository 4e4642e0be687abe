"""Slurm through slurmrestd."""

from collections.abc import Sequence

from .errors import JobError, NoAnswerError, RefusedError, UnavailableError
from .failures import failure
from .ids import JobId
from .records import Record
from .rest_api import Caller, RestApi
from .rest_options import job_description
from .rest_records import Json, read_accounted, read_queued
from .submission import Submission

# The newest first. Each release of Slurm adds one, and drops its oldest of about four.
_VERSIONS = ("v0.0.45", "v0.0.44", "v0.0.43", "v0.0.42", "v0.0.41")
_IDS_IN_ONE_URL = 400  # A proxy may allow a URL only 8 KiB.
_INVALID_JOB_ID, _ALREADY_DONE = 2017, 2021
_NO_CAUSE = (-1, 1)


class Rest:
    def __init__(self, api: RestApi, timeout: float) -> None:
        self._caller, self._pinned = Caller(api, timeout), api.version
        self._version = api.version

    def submit(self, submission: Submission) -> JobId:
        reply = self._controller("POST", "job/submit", {"job": job_description(submission)})
        # A job that cannot start yet is queued, and may have an error all the same.
        if number := reply.get("job_id"):
            return JobId(number)
        raise _failure(reply["errors"]) if reply["errors"] else NoAnswerError("No job id came.")

    def queued(self, numbers: Sequence[int] | None, cluster: str | None) -> list[Record]:
        _refuse_other(cluster)
        # The API has no way to name several jobs.
        path = f"job/{numbers[0]}" if numbers and len(numbers) == 1 else "jobs/"
        reply = self._controller("GET", path)
        if errors := [e for e in reply["errors"] if e.get("error_number") != _INVALID_JOB_ID]:
            raise _failure(errors)
        return [read_queued(job) for job in reply["jobs"]]

    def accounted(self, numbers: Sequence[int], cluster: str | None) -> list[Record] | None:
        jobs = []
        for start in range(0, len(numbers), _IDS_IN_ONE_URL):
            some = "&".join(f"step={n}" for n in numbers[start : start + _IDS_IN_ONE_URL])
            reply = self._call("GET", "slurmdb", f"jobs/?{some}")
            if reply is None:
                return None
            if reply["errors"]:
                raise UnavailableError(str(_failure(reply["errors"])))
            jobs += reply["jobs"]
        jobs.sort(key=lambda job: (job["time"]["submission"], job.get("restart_cnt", 0)))
        return [read_accounted(job) for job in jobs]

    def cancel(self, jobs: Sequence[str], cluster: str | None) -> None:
        _refuse_other(cluster)
        # Without accounting, slurmctld 24.11 deadlocks when it checks whether one user may cancel
        # another's job. A filter on the user is applied before that check, and root skips it.
        user = self._caller.user()
        if user and not (jobs := self._kill(jobs, {} if user == "root" else {"user_name": user})):
            return
        if self.accounted([JobId.parse(jobs[0]).number], None) is None:
            raise RefusedError(
                f"Access denied: job {jobs[0]} is not {user}'s."
                if user
                else "The token names no user. To cancel jobs, give RestApi a `user`."
            )
        if left := self._kill(jobs, {}):
            raise RefusedError(f"Slurm did not cancel job {left[0]}.")

    def _kill(self, jobs: Sequence[str], only: Json) -> list[str]:
        """Returns the jobs that the filter left out."""
        reply = self._controller("DELETE", "jobs/", {"jobs": [*jobs], "signal": "SIGKILL", **only})
        if any(error.get("error_number") in _NO_CAUSE for error in reply["errors"]):
            self.queued([JobId.parse(jobs[0]).number], None)  # This fails with the true cause.
            raise NoAnswerError("The controller did not confirm that the jobs are cancelled.")
        if reply["errors"]:
            raise _failure(reply["errors"])
        left = []
        for result in reply.get("status") or ():
            if "filter user" in result["error"]["message"]:
                left.append(result["step_id"])
            elif result["error"]["code"] not in (0, _INVALID_JOB_ID, _ALREADY_DONE):
                raise failure(f"Job {result['step_id']}: {result['error']['message']}")
        return left

    def _controller(self, method: str, path: str, body: object = None) -> Json:
        if (reply := self._call(method, "slurm", path, body)) is None:
            raise RefusedError(f"The server has no /slurm/{self._version}/{path}. Check the URL.")
        return reply

    def _call(self, method: str, service: str, path: str, body: object = None) -> Json | None:
        """None if the server has the version, and not that path.

        An upgrade, or a change to another controller, can take the version away. A request for a
        path that is not there has done nothing, so even a job may be sent again.
        """
        version = self._version or self._choose_version()
        for _ in _VERSIONS:
            reply = self._caller.call(method, f"/{service}/{version}/{path}", body)
            if reply is not None or self._serves(version):
                return reply
            version = self._choose_version()
        raise UnavailableError("The versions that the server has keep changing.")

    def _choose_version(self) -> str:
        known = (self._pinned,) if self._pinned else _VERSIONS
        if not (version := next(filter(self._serves, known), None)):
            paths = " or ".join(f"/slurm/{each}" for each in known)
            raise RefusedError(f"The server has no {paths}. Check the URL and `version`.")
        self._version = version
        return version

    def _serves(self, version: str) -> bool:
        try:
            return self._caller.call("GET", f"/slurm/{version}/licenses/") is not None
        except NoAnswerError as error:  # To this probe, not to a job's submission.
            raise UnavailableError(str(error)) from error


def _refuse_other(cluster: str | None) -> None:
    if cluster:
        raise RefusedError(f"A REST API serves one cluster. Use {cluster}'s URL and the bare id.")


def _failure(errors: list[Json]) -> JobError:
    parts = (error.get(key) for error in errors for key in ("description", "error"))
    message = ": ".join(dict.fromkeys(filter(None, parts)))
    if "authentication" in message.lower():
        return RefusedError(f"{message}. Check the token, which may have expired.")
    return failure(message)
