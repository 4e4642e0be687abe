"""Writes a controller's files, and has its services load them."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ....config.catalog.slurm_releases import SlurmRelease
from ....waiting import wait_until
from ... import files, paths
from ...commands import CommandError, run
from ...host.slurm_links import program_of
from ...settings import settings_in_force
from ...slurm.client import Slurm
from ...units import starting, state_of
from ..peers import own_slot
from . import plugin, slurm_files
from .hooks import written_hook_files
from .partitions import note_configured_states, set_configured_states
from .reconfigure import reconfigure, wait_for_slurmctld

REST_UNITS = ("slurmtide-rest", "slurmtide-rest-proxy")

_TIME_TO_STAND_BY = 10
_UNFINISHED = paths.RUN / "activating"  # The files may be newer than the services.


@contextmanager
def staged(slurm_conf: str) -> Iterator[dict[str, str]]:
    """The environment in which Slurm's commands read a slurm.conf that is not yet in force."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(slurm_conf)
        file.flush()
        yield {"SLURM_CONF": file.name}


def check_syntax(slurm_conf: str, release: SlurmRelease) -> None:
    """Every Slurm command parses the file first, and this one then asks no daemon."""
    with staged(slurm_conf) as env:
        try:
            run([program_of(release, "scontrol"), "show", "hostnames", "none"], env=env)
        except CommandError as error:
            words = str(error).partition(" failed: ")[2].replace(env["SLURM_CONF"], "slurm.conf")
            raise CommandError(f"Slurm cannot read its configuration: {words or error}") from None


def activate_or_restore(
    new: Mapping[Path, str], forgotten: list[Path], undo: Callable[[], None]
) -> None:
    """`forgotten` are files of Slurm's own that must go, and come back after a failure.

    `undo` runs before the services start again from the former files.
    """
    dropped = [path for path in written_hook_files() if path not in new]
    old = {path: _read(path) for path in (*dropped, *new) if path.exists()}
    kept = {path: path.read_bytes() for path in forgotten if path.exists()}
    for path in kept:
        path.unlink()
    if paths.SETTINGS in old:
        note_configured_states()
    try:
        _write(new, is_slurms_state_changed=bool(kept))
        for path in dropped:
            path.unlink()
        start_services()
    except CommandError:
        for path, content in kept.items():
            files.write(path, content, mode=0o600, owner="slurm")
        _write(old, is_slurms_state_changed=bool(kept))
        undo()
        with suppress(CommandError):
            if paths.SETTINGS in old:
                start_services()
            else:
                paths.SETTINGS.unlink()
                run(["systemctl", "stop", "slurmtide-supervisor", "slurmtide-manager", "slurmctld"])
        raise


def _read(path: Path) -> str:
    """With its line ends as they are. An admin's own file that ours replaces may not be UTF-8."""
    return path.read_bytes().decode(errors="surrogateescape")


def _write(contents: Mapping[Path, str], *, is_slurms_state_changed: bool) -> None:
    changed = [p for p, text in contents.items() if not p.exists() or _read(p) != text]
    if is_slurms_state_changed or any(path.parent == paths.SLURM_CONF.parent for path in changed):
        slurm_files.note_as_unknown()
    for path in changed:
        _UNFINISHED.touch()
        content = contents[path].encode(errors="surrogateescape")
        files.write(path, content, mode=0o755 if content.startswith(b"#!") else 0o644)


def start_services() -> None:
    """From the files as they are. Only what they have changed for starts afresh."""
    verb = "restart" if _UNFINISHED.exists() else "start"
    is_slurm_current = slurm_files.is_loaded(plugin.library())
    run(["systemctl", "daemon-reload"])
    run(["systemctl", verb, "slurmtide-supervisor"])
    if own_slot() == 1 or paths.ACTIVE.exists():
        _start_as_active(is_slurm_current=is_slurm_current)
        with starting("slurmtide-manager"):
            run(["systemctl", verb, "slurmtide-manager"], timeout=120)
    else:
        _start_as_standby("start" if is_slurm_current else "restart")
    has_rest = settings_in_force().resources.rest
    for unit in REST_UNITS:
        with starting(unit):
            run(["systemctl", verb if has_rest else "stop", unit])
    _UNFINISHED.unlink(missing_ok=True)


def _start_as_active(*, is_slurm_current: bool) -> None:
    if is_slurm_current or state_of("slurmctld") != "active":
        with starting("slurmctld"):
            run(["systemctl", "start" if is_slurm_current else "restart", "slurmctld"], timeout=120)
            wait_for_slurmctld()
    else:
        slurm_files.note_as_unknown()
        reconfigure()
        slurm_files.note_as_loaded(plugin.library())
    set_configured_states(Slurm())


def _start_as_standby(verb: str) -> None:
    """A backup that is still waiting for its turn has not failed."""

    def has_started() -> bool:
        if state_of("slurmctld", "SubState").startswith(("auto-restart", "failed")):
            raise CommandError("It has exited.")
        return not state_of("slurmctld", "Job") and state_of("slurmctld") == "active"

    with starting("slurmctld"):
        run(["systemctl", verb, "--no-block", "slurmctld"])
        time.sleep(0.1)  # The state is at first still that of its last run.
        wait_until(has_started, _TIME_TO_STAND_BY, 0.1)
