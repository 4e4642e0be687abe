"""A controller's Debian 13 in namespaces of its own. Its only network is the loopback."""

import ctypes
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..config.catalog.slurm_releases import SlurmRelease
from ..localcloud.constants import SYSTEM_PATH, sdk_environment
from .shape import CONTROLLER, REGION

ENVIRONMENT = {"PATH": SYSTEM_PATH, **sdk_environment(REGION, "BENCHMARK")}

_MAKE_ROOT = Path(__file__).resolve().parents[1] / "tests/support/plain_slurm.sh"
_CLONE_NEWNET = 0x40000000

T = TypeVar("T")


class BenchmarkError(Exception):
    """A run cannot be made, or did not do what its case is about."""


def leave_the_network() -> None:
    """For good, and for all that this process starts. Call it before any thread."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        cause = os.strerror(ctypes.get_errno())
        raise BenchmarkError(f"Cannot make a network namespace ({cause}). Run this as root.")


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 600) -> T:
    """No figure depends on how often this looks: each time comes from a log."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise BenchmarkError(f"Waited {seconds:g} s for {what}.")
        time.sleep(0.2)
    return value


@dataclass(frozen=True, slots=True)
class Process:
    name: str
    parent: int
    cpu: float
    reaped_cpu: float  # Of the children that have ended.
    threads: int


class Sandbox:
    def __init__(self, init: int, shared: Path, cores: set[int]) -> None:
        self.shared = shared  # It has the same path inside.
        self.root = Path(f"/proc/{init}/root")  # For reading.
        self._enter = ["taskset", "--cpu-list", ",".join(map(str, cores))]
        self._enter += ["nsenter", f"--target={init}", "--mount", "--uts", "--pid"]

    @classmethod
    @contextmanager
    def up(cls, folder: Path, layers: Sequence[str | Path]) -> Iterator["Sandbox"]:
        """`layers` are top first. All its processes end with this one, however that ends."""
        (shared := folder / "shared").mkdir()
        shared.chmod(0o1777)
        apart = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"]
        command = [*apart, "bash", _MAKE_ROOT, ":".join(map(str, layers)), folder]
        with subprocess.Popen(
            command, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as outer:
            if not outer.stdout or outer.stdout.readline() != b"ready\n":
                raise BenchmarkError("The controller's root could not be made, as told above.")
            init = subprocess.check_output(["pgrep", f"--parent={outer.pid}"])
            sandbox = cls(int(init), shared, os.sched_getaffinity(0))
            sandbox.run(f"hostname {CONTROLLER}; echo 127.0.0.1 {CONTROLLER} >>/etc/hosts")
            yield sandbox

    def run(self, script: str, stdin: str = "") -> str:
        done = subprocess.run(
            [*self._enter, "bash", "-ec", script],
            input=stdin,
            env=ENVIRONMENT | {"SLURM_CONF": "/etc/slurm/slurm.conf"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        if done.returncode:
            raise BenchmarkError(f"`{script[:200]}` failed: {done.stderr or done.stdout}")
        return done.stdout.strip()

    def use(self, slurm: SlurmRelease) -> None:
        if not slurm.is_the_systems:
            self.run(f"for bin in bin sbin; do ln -sf {slurm.prefix}/$bin/* /usr/$bin; done")
        if slurm.version not in (found := self.run("slurmctld -V")):
            raise BenchmarkError(f"The image has {found}, and no Slurm {slurm.version}.")

    def detach(self, name: str, command: str) -> None:
        """It logs to NAME.log in the shared folder, and stays in our session for its priority."""
        inner = shlex.quote(f"echo $$ >/run/{name}.pid; exec {command}")
        self.run(f"bash -c {inner} </dev/null >>{self.shared}/{name}.log 2>&1 &")

    def pid(self, name: str) -> int:
        return int((self.root / f"run/{name}.pid").read_text())

    def read(self, path: str | Path) -> str:
        with suppress(FileNotFoundError):
            return (self.root / str(path).lstrip("/")).read_text(errors="replace")
        return ""

    def processes(self) -> dict[int, Process]:
        found, tick = {}, os.sysconf("SC_CLK_TCK")
        for path in (self.root / "proc").glob("[0-9]*"):
            with suppress(OSError, IndexError):  # It has just ended.
                head, _, rest = (path / "stat").read_text().rpartition(")")
                fields = rest.split()
                own, reaped = (sum(map(int, fields[at : at + 2])) / tick for at in (11, 13))
                name, parent, threads = head.partition("(")[2], int(fields[1]), int(fields[17])
                found[int(path.name)] = Process(name, parent, own, reaped, threads)
        return found

    def peak_megabytes(self, name: str) -> float:
        status = self.read(f"/proc/{self.pid(name)}/status")
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def write_layer(folder: Path, files: Mapping[str, str]) -> Path:
    for name, text in files.items():
        path = folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
    return folder
