"""Runs MariaDB so that its records outlast this controller. Its units run this as `slurm`.

MariaDB's manual advises against a data directory on NFS, where a crash leaves it locked. So that
is on the root disk. Slurm's state gets what rebuilds it, and takes no lock: a daily dump, and the
binary log, which has each transaction before it counts as committed.

Each data directory has a numbered folder there. The highest one with a dump is the truth.
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ....contracts.names import RECORDS_FOLDER
from ....waiting import wait_until
from ... import files, paths
from ...commands import CommandError, run, run_pipeline

NAME = "slurm_acct_db"
BACKUPS = paths.SLURM_STATE / RECORDS_FOLDER
HOME = Path("/var/lib/slurmtide-database")
SOCKET = Path("/run/slurmtide-database/socket")

_DATA = HOME / "data"
_OWN_FOLDER = HOME / "folder"  # The name of this data directory's, once it is whole.
PRIVATE_SOCKET = SOCKET.with_name("rebuilding")
DUMP = "dump.sql.gz"
TIMEOUT = 12 * 3600
_MIB = 1024**2
_EMPTY_LOG_BYTES = 4
# AWS Backup copies one file after another, so a dump may have to do with a later day's logs.
_PURGE = "PURGE BINARY LOGS BEFORE NOW() - INTERVAL 3 DAY"


def folders(parent: Path = BACKUPS) -> list[Path]:
    """Oldest first."""
    found = (dump.parent for dump in parent.glob(f"*/{DUMP}") if dump.parent.name.isdecimal())
    return sorted(found, key=lambda folder: int(folder.name))


def _server(socket: Path, *options: str) -> list[str]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return [
        *("/usr/sbin/mariadbd", "--no-defaults", f"--datadir={_DATA}", f"--socket={socket}"),
        "--skip-networking",
        "--character-set-server=utf8mb4",
        "--collation-server=utf8mb4_general_ci",
        "--character-set-collations=utf8mb4=utf8mb4_general_ci",
        f"--innodb-buffer-pool-size={min(memory // 8 // _MIB, 4096)}M",
        "--innodb-lock-wait-timeout=900",
        "--innodb-snapshot-isolation=OFF",  # slurmdbd does not retry what this would refuse.
        "--max-allowed-packet=256M",
        *options,
    ]


def client(program: str, socket: Path = SOCKET) -> list[str]:
    return [program, "--no-defaults", f"--socket={socket}", "--user=slurm"]


def loader() -> list[str]:
    """The private server's client, for statements on its standard input."""
    return [*client("mariadb", PRIVATE_SOCKET), "--binary-mode", "--max-allowed-packet=1G", NAME]


def dump(target: Path, *options: str, socket: Path = SOCKET) -> None:
    """A consistent one, while slurmdbd goes on writing."""
    command = [*client("mariadb-dump", socket), "--single-transaction", "--max-allowed-packet=1G"]
    draft = target.with_name(f".{target.name}")
    script = '"${@:2}" | gzip >"$1"; sync "$1"'
    run_pipeline(script, draft, *command, *options, NAME, timeout=TIMEOUT)
    draft.replace(target)


def prepare() -> None:
    """Before each start. It can be cut short anywhere."""
    newest = next(reversed(folders()), None)
    own = _OWN_FOLDER.read_text() if _OWN_FOLDER.exists() else None
    if newest and newest.name == own:
        return
    if newest or not own:
        rebuild(newest)
        return
    print(f"{BACKUPS} has no records, so it gets those of this disk")
    with _own_next_folder() as folder, private_server():
        dump(folder / DUMP, socket=PRIVATE_SOCKET)


def next_folder() -> Path:
    last = max((int(name) for name in os.listdir(BACKUPS) if name.isdecimal()), default=0)
    return BACKUPS / str(last + 1)


@contextmanager
def _own_next_folder() -> Iterator[Path]:
    """It becomes this data directory's."""
    (folder := next_folder()).mkdir()
    try:
        yield folder
    except CommandError:
        shutil.rmtree(folder)
        raise
    files.write(_OWN_FOLDER, folder.name)
    for older in folders()[:-2]:
        shutil.rmtree(older)


def rebuild(source: Path | None, amend: Callable[[], None] = lambda: None) -> None:
    """`amend` runs on the private server. Until all is done, the former folder is the truth."""
    with _own_next_folder() as folder:
        _fill(source, folder, amend)


def _fill(source: Path | None, folder: Path, amend: Callable[[], None]) -> None:
    _OWN_FOLDER.unlink(missing_ok=True)
    shutil.rmtree(_DATA, ignore_errors=True)
    install = ["mariadb-install-db", "--no-defaults", f"--datadir={_DATA}", "--skip-test-db"]
    run([*install, "--skip-name-resolve", "--auth-root-socket-user=slurm"], timeout=600)
    (_DATA / NAME).mkdir()
    if not source:
        (draft := folder / f".{DUMP}").write_bytes(gzip.compress(b""))
        draft.replace(folder / DUMP)
        return
    print(f"rebuilding the database from {source}")
    load = loader()
    with private_server("--innodb-flush-log-at-trx-commit=0"):
        run_pipeline('gzip -dc "$1" | "${@:2}"', source / DUMP, *load, timeout=TIMEOUT)
        for log, position in logs_since_the_dump(source):
            replay = 'mariadb-binlog --no-defaults --start-position="$2" "$1" | "${@:3}"'
            run_pipeline(replay, log, str(position), *load, timeout=TIMEOUT)
        amend()
        dump(folder / DUMP, socket=PRIVATE_SOCKET)


def logs_since_the_dump(folder: Path) -> Iterator[tuple[Path, int]]:
    """Each with the place to start at. A folder's first dump precedes all its logs."""
    with gzip.open(folder / DUMP) as file:
        said = re.search(rb"MASTER_LOG_FILE='binlog\.(\d+)', MASTER_LOG_POS=(\d+)", file.read(2000))
    first, position = map(int, said.groups()) if said else (1, _EMPTY_LOG_BYTES)
    logs = {
        int(log.suffix[1:]): log for log in folder.glob("binlog.*") if log.suffix[1:].isdecimal()
    }
    for number in range(first, max(logs, default=0) + 1):
        if number not in logs:
            raise CommandError(f"{folder} lacks binlog.{number:06}. Restore it from AWS Backup.")
        if logs[number].stat().st_size > position:
            yield logs[number], position
        position = _EMPTY_LOG_BYTES


@contextmanager
def private_server(*options: str) -> Iterator[None]:
    """It writes no binary log, and slurmdbd does not find it."""

    def answers() -> bool:
        if process.poll() is not None:
            raise CommandError("MariaDB has exited.")
        with suppress(CommandError):
            return bool(run([*client("mariadb-admin", PRIVATE_SOCKET), "ping"]))
        return False

    with subprocess.Popen(_server(PRIVATE_SOCKET, *options)) as process:
        try:
            wait_until(answers, TIMEOUT, 0.1)
            yield
        finally:
            process.terminate()


def serve() -> None:
    logs = BACKUPS / _OWN_FOLDER.read_text() / "binlog"
    options = [f"--log-bin={logs}", "--sync-binlog=1", "--server-id=1", "--max-binlog-size=256M"]
    options += ["--binlog-format=ROW", "--binlog-row-image=MINIMAL"]
    options += ["--binlog-annotate-row-events=OFF", "--slave-connections-needed-for-purge=0"]
    os.execv((command := _server(SOCKET, *options))[0], command)


def back_up() -> None:
    dump(BACKUPS / _OWN_FOLDER.read_text() / DUMP, "--flush-logs", "--master-data=2")
    run(client("mariadb"), stdin=_PURGE, timeout=600)


if __name__ == "__main__":
    try:
        {"prepare": prepare, "serve": serve, "back-up": back_up}[sys.argv[1]]()
    except CommandError as error:
        sys.exit(f"error: {error}")
