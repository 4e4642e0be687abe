"""Reads what a boot and a job will read, as a new EBS volume fetches each block on first use."""

import os
import stat
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Each first read waits for S3, so many at once are that much faster.
_READERS = 16
_CHUNK = 1024 * 1024
_LIBRARIES = ("usr/lib/*-linux-gnu", "usr/lib64", "usr/lib")
_NODES_SERVICES = "dynamodb,logs,s3,secretsmanager,sts"


def _each(folders: Iterable[str], names: str) -> list[str]:
    return [f"{folder}/{name}" for folder in folders for name in names.split(",")]


@dataclass(frozen=True, slots=True)
class Reading:
    files: int
    bytes: int
    is_whole: bool


def wanted(*, has_gpus: bool) -> list[str]:
    """Patterns of files and folders, in the order of need. Those that a system lacks match none."""
    modules = f"usr/lib/modules/{os.uname().release}"
    botocore = (
        "usr/lib/python3/dist-packages/botocore",
        "opt/slurmtide/python/lib/*/site-packages/botocore",
    )
    python = f"python3.{sys.version_info.minor}"
    boot = [
        "opt/slurmtide/releases",
        "etc",
        "usr/sbin",
        *_each(("opt/slurm-*",), "sbin,lib,bin"),
        *_each(
            _LIBRARIES, f"slurm*,security,systemd,{python}/*.py,{python}/*/*.pyc,{python}/*/*.so"
        ),
        *_each(botocore, "*.py,*/*.py,*/*.pyc,*/*/*.pyc,data/*.json*"),
        *_each((f"{each}/data" for each in botocore), _NODES_SERVICES),
        *_each(("usr/lib", "usr/libexec"), "openssh,sudo,sssd"),
        *_each((modules,), "modules.*,kernel/fs,kernel/net,kernel/drivers/md,extra,updates"),
    ]
    gpus = [
        *_each(_LIBRARIES, "libcuda.so*,libnvidia-*,nvidia"),
        "usr/bin/nv*",
        "usr/lib/firmware/nvidia/[0-9]*",
    ]
    job = [
        "usr/bin",
        *_each(_LIBRARIES, "*.so*,pmix*,lua,locale,gconv/gconv-modules*"),
        *_each(("usr/share",), "lmod,lua,zsh"),
        "usr/local/bin",
        "opt/amazon",
        *_each(("usr/lib", "usr/libexec"), "gcc,git-core"),
    ]
    return [*boot, *gpus * has_gpus, *job, *["usr/local/cuda/lib64"] * has_gpus]


def read_ahead(
    patterns: Iterable[str], seconds: float, stop: threading.Event, root: Path = Path("/")
) -> Reading:
    """A file that cannot be read is passed over: at worst, its first use is slow."""
    deadline, lock = time.monotonic() + seconds, threading.Lock()
    left = _files(patterns, root)

    def is_over() -> bool:
        return stop.is_set() or time.monotonic() > deadline

    def reader(_: int) -> list[int]:
        sizes, buffer = [], bytearray(_CHUNK)
        while not is_over():
            with lock:
                if not (path := next(left, None)):
                    break
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                while file.readinto(buffer) and not is_over():
                    pass
                sizes.append(file.tell())
        return sizes

    with ThreadPoolExecutor(_READERS) as pool:
        sizes = [size for each in pool.map(reader, range(_READERS)) for size in each]
    return Reading(len(sizes), sum(sizes), is_whole=not is_over())


def _files(patterns: Iterable[str], root: Path) -> Iterator[str]:
    """Each regular file once. No link is followed: it may lead to a device or to a file server."""
    seen: set[tuple[int, int]] = set()
    for match in (match for pattern in patterns for match in sorted(root.glob(pattern))):
        below = () if match.is_symlink() else os.walk(match)
        for path in (str(match), *(f"{top}/{name}" for top, _, names in below for name in names)):
            with suppress(OSError):
                found = os.lstat(path)
                if (
                    stat.S_ISREG(found.st_mode)
                    and (key := (found.st_dev, found.st_ino)) not in seen
                ):
                    seen.add(key)
                    yield path
