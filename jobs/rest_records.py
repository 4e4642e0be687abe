"""slurmrestd's descriptions of jobs, as records."""

import re
from typing import Any

from .ids import read_indices
from .records import Record

Json = dict[str, Any]

# A job's state is a base and flags. As in squeue, each of these hides the base.
_FLAGS = (
    *("COMPLETING", "STAGE_OUT", "CONFIGURING", "EXPEDITING", "RESIZING", "REQUEUED"),
    *("REQUEUE_FED", "REQUEUE_HOLD", "SPECIAL_EXIT", "STOPPED", "REVOKED", "RESV_DEL_HOLD"),
    "SIGNALING",
)


def _number(value: Json | int | None) -> int | None:
    if isinstance(value, dict):
        return value["number"] if value.get("set") else None
    return value


def _record(job: Json, states: list[str], array: Json, **rest: Any) -> Record:
    parent, task, waiting = _number(array["job_id"]), _number(array["task_id"]), array["task"]
    if waiting.startswith("0x"):  # Accounting keeps them as a bit mask.
        bits = reversed(f"{int(waiting.partition('%')[0], 16):b}")
        indices = [index for index, bit in enumerate(bits) if bit == "1"]
    else:
        indices = read_indices(waiting.rpartition(",")[0] if "..." in waiting else waiting)
    return Record(
        number=parent or job["job_id"],
        raw_number=job["job_id"],
        indices=[task] if parent and task is not None else indices,
        shared=task is None and bool(indices),
        cut_short="..." in waiting,
        slurm_state=next((flag for flag in _FLAGS if flag in states), states[0]),
        exit_code=_number(job["exit_code"].get("return_code")),
        signal=_number(job["exit_code"].get("signal", {}).get("id")),
        restarts=job.get("restart_cnt", 0),
        name=job["name"],
        nodes=job["nodes"],
        **rest,
    )


def read_queued(job: Json) -> Record:
    keys = {"job_id": "array_job_id", "task_id": "array_task_id", "task": "array_task_string"}
    array = {short: job[key] for short, key in keys.items()}
    return _record(
        job,
        job["job_state"],
        array,
        held=_number(job["priority"]) == 0,
        reason=job["state_description"] or job["state_reason"],
        comment=job["comment"],
        admin_comment=job["admin_comment"],
        user=job["user_name"],
        directory=job["current_working_directory"],
        stdout=_pattern(job, "standard_output"),
        stderr=_pattern(job, "standard_error"),
    )


def _pattern(job: Json, key: str) -> str | None:
    path = job[key]
    if "stdout_expanded" in job:  # A version that has this gives the pattern as it was typed.
        return path
    # Otherwise Slurm has filled it in, with nonsense for what the job does not have yet.
    if job["array_task_string"] or "(null)" in path:
        return None
    # It may leave the node, step and task. Any other % is meant as it is.
    return path if "\\" in path else re.sub(r"%(?![0-9]*[Nnst])", "%%", path)


def read_accounted(job: Json) -> Record:
    return _record(
        job,
        job["state"]["current"],
        job["array"],
        comment=job["comment"]["job"],
        user=job["user"],
        directory=job["working_directory"],
        stdout=job.get("stdout"),
        stderr=job.get("stderr"),
    )
