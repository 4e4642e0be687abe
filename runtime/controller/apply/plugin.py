"""Builds slurmctld's plugin for the Slurm that is installed. Slurm takes no other build.

slurmctld does not start if slurm.conf names a plugin that cannot be loaded. So systemd runs this
before each start, and the name leaves the file if the plugin is beyond repair.
"""

import hashlib
import json
import re
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

from ....config.catalog.slurm_releases import RELEASES, SlurmRelease
from ... import files, paths
from ...commands import CommandError, run
from ...host.slurm_links import SLURMCTLD, release_in_use
from .hooks import PROLOG_TIME
from .slurm_files import note_as_loaded

NAME = "slurmtide"

# Each uses only those before it.
_SOURCES = ("slurmctld", "redirect", "cheapest_set", "price_table", "node_choice", "main")
_DIGESTS = Path("/var/lib/slurmtide")  # Of each release's last build, and of its inputs.
_FAILURE = paths.RUN / "plugin-failure"
_PID_FILE = Path("/run/slurmctld/plugin")  # The plugin writes its process id here.


def source() -> str:
    parts = (paths.RESOURCES / f"controller/plugin/{name}.c" for name in _SOURCES)
    return "".join(f'#line 1 "{part.name}"\n{part.read_text()}' for part in parts)


def compile_command(slurm_version: str, target: Path) -> list[str]:
    """It reads the source from its input. `slurm_version` is what `slurmctld -V` prints."""
    found = re.search(r"((\d+)\.(\d+))\.(\d+)", slurm_version)
    if not found or not (release := RELEASES.get(found[1])):
        raise CommandError(f"slurmtide does not know this release: {slurm_version}")
    year, month, micro = map(int, found.groups()[1:])
    numbers = {
        "SLURM_VERSION": year << 16 | month << 8 | micro,
        "IS_A_CHECKED_MICRO": int(micro in release.checked_micros),
        "OLDEST_PROTOCOL": min(row.protocol for row in RELEASES.values()),
        **{f"LAYOUT_{name}": number for name, number in release.plugin_layout.items()},
    }
    places = {
        "AT_WORK": _PID_FILE,
        "JOB_IDS": paths.NEXT_JOB_ID,
        "MAIL_NOTICE": paths.MAIL_NOTICE,
        "MANAGER_SOCKET": paths.MANAGER_SOCKET,
        "NEW_USERS": paths.NEW_USERS,
        "PAUSED": paths.SCHEDULING_PAUSED,
        "PRICE_TABLE": paths.PRICE_TABLE,
        "PROLOG_TIME": PROLOG_TIME,
        "SAVE_ACCOUNTS": paths.SAVE_ACCOUNTS,
    }
    return [
        *("gcc", "-O2", "-Wall", "-shared", "-fPIC", "-pthread"),
        "-Wl,-z,nodelete",  # Its thread goes on until the process ends.
        *(f"-D{name}={number}" for name, number in numbers.items()),
        *(f"-D{name}={json.dumps(str(path))}" for name, path in places.items()),
        *("-o", str(target), "-x", "c", "-"),
    ]


def library(release: SlurmRelease | None = None) -> Path:
    release = release or release_in_use(SLURMCTLD)
    debians = f"{sysconfig.get_config_var('MULTIARCH')}/slurm-wlm"
    folder = debians if release.is_the_systems else "slurm"
    return Path(release.prefix, "lib", folder, f"job_submit_{NAME}.so")


def provide(release: SlurmRelease | None = None) -> bool:
    """For the release in use, or a later one. Returns whether slurm.conf can name the plugin."""
    try:
        _build_unless_current(release or release_in_use(SLURMCTLD))
    except (CommandError, OSError) as error:
        words = str(error).rpartition("` ")[2]
        files.write(_FAILURE, f"it could not be built: gcc {words[:300]}")
        return False
    _FAILURE.unlink(missing_ok=True)
    return True


def _build_unless_current(release: SlurmRelease) -> None:
    version, text = run([f"{release.prefix}/sbin/slurmctld", "-V"]), source()
    target, noted = library(release), _DIGESTS / f"plugin-{release.version}"

    def digest() -> str:
        inputs = json.dumps([compile_command(version, target), text]).encode()
        return hashlib.sha256(inputs + target.read_bytes()).hexdigest()

    with suppress(FileNotFoundError):
        if noted.read_text() == digest():
            return
    with tempfile.TemporaryDirectory() as folder:
        run(compile_command(version, draft := Path(folder, "plugin.so")), stdin=text)
        files.write(target, draft.read_bytes())
    files.write(noted, digest())


def left_out(slurm_conf: str) -> str:
    """The same settings, less this plugin. It is the first of its line."""
    alone = re.sub(rf"(?im)^JobSubmitPlugins={NAME}\n", "", slurm_conf)
    return re.sub(rf'(?im)^(JobSubmitPlugins="?){NAME},', r"\1", alone)


def failure_cause() -> str:
    """Nothing if it is, or if slurmctld is not running either."""
    with suppress(OSError):
        if Path("/proc", str(int(_PID_FILE.read_text() or 0))).exists():
            return ""
    if not paths.ACTIVE.exists():
        return ""
    return _FAILURE.read_text() if _FAILURE.exists() else "slurmctld has not loaded it"


def main() -> None:
    if not provide():
        print(f"slurmtide: slurmctld starts without its plugin, as {_FAILURE.read_text()}")
        for path in (paths.SLURM_CONF, paths.OWN_SLURM_CONF):
            files.write(path, left_out(path.read_text()))
    note_as_loaded(library())


if __name__ == "__main__":
    main()
