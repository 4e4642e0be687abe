"""The partitions' states across a reconfigure, which loses the launches that are under way.

So no job may start around one. The states to restore are saved first, where every controller
finds them, so the supervisor can end the pause of a deploy that has died.
"""

import fcntl
import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ....waiting import wait_until
from ... import files, paths
from ...commands import NoAnswerError
from ...slurm.client import Slurm

PAUSED_STATES = paths.SLURM_STATE / "paused-partitions.json"  # Their states before the pause.
_CONFIGURED = paths.SLURM_STATE / "configured-partitions.json"
_LOCK = paths.RUN / "pause.lock"
# Each takes or refuses new jobs as it did, and starts none.
_WHILE_PAUSED = {"UP": "DOWN", "DRAIN": "INACTIVE"}
_LONGEST_WAIT = 30
_TIME_TO_SAVE = 7
_TIME_TO_LAUNCH = 2  # For a slurmd that has taken a job, and has yet to start it.


def states_in(slurm_conf: str) -> dict[str, str]:
    lines = re.findall(r"(?m)^PartitionName=(\S+)(.*)", slurm_conf)
    found = ((name, re.search(r"(?i) State=(\w+)", rest)) for name, rest in lines)
    return {name: state[1].upper() if state else "UP" for name, state in found}


@contextmanager
def paused(slurm: Slurm) -> Iterator[None]:
    with _LOCK.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        running = {n: s for n, s in slurm.partition_states().items() if s in _WHILE_PAUSED}
        files.write(PAUSED_STATES, json.dumps(_read(PAUSED_STATES) | running))
        try:
            paths.SCHEDULING_PAUSED.touch()
            for name, state in running.items():
                slurm.set_partition_state(name, _WHILE_PAUSED[state])
            wait_for_messages(slurm, _LONGEST_WAIT)
            time.sleep(_TIME_TO_LAUNCH)
            yield
        finally:
            # The saved states then remain. This must not hide why slurmctld is away.
            with suppress(NoAnswerError):
                _resume(slurm)


def wait_for_messages(slurm: Slurm, seconds: float) -> None:
    """A dead node can hold one up for longer. A launch that is lost all the same is requeued."""
    wait_until(lambda: not slurm.messages_under_way(), seconds, 0.1)


def end_forgotten_pause(slurm: Slurm) -> None:
    if PAUSED_STATES.exists() or paths.SCHEDULING_PAUSED.exists():
        with _LOCK.open("w") as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _resume(slurm)


def _resume(slurm: Slurm) -> None:
    states, changed_at = slurm.partition_states(), 0.0
    for name, state in _read(PAUSED_STATES).items():
        if states.get(name) == _WHILE_PAUSED[state]:
            changed_at = time.time()
            slurm.set_partition_state(name, state)
    paths.SCHEDULING_PAUSED.unlink(missing_ok=True)
    # Until Slurm has saved that, a crash would bring the pause back.
    wait_until(lambda: not changed_at or _is_saved_since(changed_at), _TIME_TO_SAVE, 0.1)
    slurm.partition_states()  # Raises if it has crashed.
    PAUSED_STATES.unlink(missing_ok=True)


def _is_saved_since(when: float) -> bool:
    with suppress(FileNotFoundError):
        return (paths.SLURM_STATE / "state/part_state").stat().st_mtime >= when
    return False


def note_configured_states() -> None:
    """Before slurm.conf is first replaced."""
    if not _CONFIGURED.exists() and paths.SLURM_CONF.exists():
        files.write(_CONFIGURED, json.dumps(states_in(paths.SLURM_CONF.read_text())))


def set_configured_states(slurm: Slurm) -> None:
    """Slurm keeps a partition's state whatever slurm.conf says. A change there must still count."""
    end_forgotten_pause(slurm)
    before, now = _read(_CONFIGURED), states_in(paths.SLURM_CONF.read_text())
    for name, state in now.items():
        if before.get(name, state) != state:
            slurm.set_partition_state(name, state)
    files.write(_CONFIGURED, json.dumps(now))


def _read(path: Path) -> dict[str, str]:
    return json.loads(path.read_text()) if path.exists() else {}
