"""Runs Slurm's commands on a controller."""

import os
import re
import secrets
from collections.abc import Callable, Sequence
from functools import partial

from .. import paths
from ..commands import CommandError, CommandTimeoutError, NoAnswerError, run
from .parsing import FIELD_END, JOB_END

_FORMAT = "--Format="
_UNANSWERED = re.compile(
    "timed out|Unable to contact slurm controller|Zero Bytes|Connection (reset|refused)"
)


def run_slurm(argv: Sequence[str], timeout: float = 20, user: str | None = None) -> str:
    # A user's own filters and formats would change the answer.
    env = {name: None for name in os.environ if name.startswith(("SQUEUE_", "SACCT_"))}
    # With FederationParameters=fed_display, Slurm would also list the siblings' nodes and jobs.
    env |= dict.fromkeys(("SCONTROL_LOCAL", "SINFO_LOCAL", "SQUEUE_LOCAL"), "1")
    env |= {**paths.OWN_SLURM, "SLURM_TIME_FORMAT": "%s"}
    # With no TZ, glibc looks at that file again for each time printed: half of squeue's work.
    env["TZ"] = os.environ.get("TZ", ":/etc/localtime")
    try:
        # A pipe gives megabytes in small pieces, and each would wait for the interpreter's lock.
        with open(os.memfd_create("answer"), "w+", errors="replace") as answer:
            ask = partial(run, timeout=timeout, user=user, stdout=answer)
            return _squeue(argv, ask, env) if argv[0] == "squeue" else ask(argv, env=env)
    except CommandError as error:
        if isinstance(error, CommandTimeoutError) or _UNANSWERED.search(str(error)):
            raise NoAnswerError(str(error)) from None
        raise


def _squeue(argv: Sequence[str], run: Callable[..., str], env: dict[str, str | None]) -> str:
    """squeue escapes nothing, and users can put any character into a job's fields. So it is given
    separators that they cannot guess, and not as an argument, which they could read."""
    secret = secrets.token_hex(8)
    field_end, job_end = f"<{secret}", f">{secret}"
    (columns,) = (arg.removeprefix(_FORMAT) for arg in argv if arg.startswith(_FORMAT))
    columns = columns.replace(FIELD_END, field_end).replace(JOB_END, job_end)
    others = [arg for arg in argv if not arg.startswith(_FORMAT)]
    text = run(others, env=env | {"SQUEUE_FORMAT2": columns})
    text = text.replace(FIELD_END, "\N{SYMBOL FOR UNIT SEPARATOR}")
    text = text.replace(JOB_END, "\N{SYMBOL FOR RECORD SEPARATOR}")
    return text.replace(field_end, FIELD_END).replace(job_end, JOB_END)
