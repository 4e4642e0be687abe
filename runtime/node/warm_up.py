"""Readies a prewarmed instance's disk. Keys, users, mounts and scripts wait until it has a node."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from ...config.model import Config, Pool
from .. import paths
from ..aws.clients import AWS_ERRORS
from ..commands import run
from ..host.instance import Host
from ..host.slurm_supply import provide_slurm
from ..packages import install
from .disk_blocks import read_ahead, wanted
from .later_boots import shorten_later_boots

_READ_SECONDS = 60


class WarmUp:
    """It works beside its caller, and is cut short when that leaves the `with`."""

    def __init__(self, host: Host, config: Config, pool: Pool) -> None:
        self._host, self._config, self._pool = host, config, pool
        self._stop = threading.Event()
        # Only this is waited for: dpkg must not be cut short, and the node needs those packages.
        self._installing = threading.Lock()

    def __enter__(self) -> Self:
        worker = ThreadPoolExecutor(1)
        self._work = worker.submit(self._warm_up)
        worker.shutdown(wait=False)
        return self

    def __exit__(self, *_: object) -> None:
        with self._installing:
            self._stop.set()

    def is_done(self) -> bool:
        """Raises what has gone wrong."""
        return self._work.done() and self._work.result()

    def _warm_up(self) -> bool:
        steps = self._fetch_slurm, self._install, self._read, _compile, shorten_later_boots, _sync
        for step in steps:
            if self._stop.is_set():
                return False
            step()
        return True

    def _fetch_slurm(self) -> None:
        with self._installing, suppress(*AWS_ERRORS):  # The join tries again.
            provide_slurm(self._host, self._config.slurm.release)

    def _install(self) -> None:
        if self._config.queues[self._pool.id.queue].scripts.on_start:
            return  # One may have to set up the package tools first.
        for part, is_needed in (
            ("directory", self._config.directory),
            ("scratch", self._pool.scratch),
        ):
            with self._installing:
                if is_needed and not self._stop.is_set():
                    install(part)

    def _read(self) -> None:
        began, patterns = time.monotonic(), wanted(has_gpus=bool(self._pool.gpus))
        read = read_ahead(patterns, _READ_SECONDS, self._stop)
        print(
            f"slurmtide: read {read.bytes / 1e6:.0f} MB of {read.files} files in "
            f"{time.monotonic() - began:.1f} s{'' if read.is_whole else ', and left the rest'}"
        )


def _compile() -> None:
    """Python has done so for what the boot imports. A node's services and the job API are left."""
    package = paths.LIB / "slurmtide"
    folders = [package / name for name in ("runtime/node", "runtime/host", "jobs")]
    run(["nice", sys.executable, "-m", "compileall", "-q", *folders], timeout=300)


def _sync() -> None:
    run(["sync", "--file-system", "/"], timeout=300)
