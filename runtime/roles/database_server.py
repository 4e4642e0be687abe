"""The accounting database on Aurora or the user's own server, by MariaDB's client."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...contracts.names import DUMPS
from ...waiting import retry
from ..commands import CommandError, run, run_pipeline
from ..host.instance import Host
from ..packages import install
from ..settings import DatabaseLogin

# It has the time of the import, and tells ours from records that must not be overwritten.
_MARK = "slurmtide_import"
_LONGEST_DEPLOY = 2 * 3600
_TIME_TO_COPY = 12 * 3600
_TIME_TO_CONNECT = 90  # A new security group rule takes a while to work.
# The tables take the server's own collation, which slurmdbd's procedures will compare them in.
_IMPORT = r"""
gzip -dc "$1" | LC_ALL=C sed -E '/^\) ENGINE=/s/ COLLATE=\w+//' | "${@:2}"
"""


class _UnreachableError(CommandError):
    pass


class Server:
    def __init__(self, login: DatabaseLogin, password: str, authorities: str, folder: Path) -> None:
        """`folder` is private, and takes the password."""
        escaped = password.replace("\\", "\\\\")
        (options := folder / "client.cnf").write_text(f'[client]\npassword="{escaped}"\n')
        self._name, self._dump = login.name, folder / "dump.sql.gz"
        self._options = [
            f"--defaults-file={options}",
            *(f"--host={login.host}", f"--port={login.port}", f"--user={login.user}"),
            *("--protocol=tcp", f"--ssl-ca={authorities}", "--ssl-verify-server-cert"),
            "--max-allowed-packet=1G",
        ]
        self._client = ["mariadb", *self._options, "--batch", "--skip-column-names"]

    @classmethod
    @contextmanager
    def of(cls, login: DatabaseLogin, password: str, authorities: str) -> Iterator["Server"]:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            yield cls(login, password, authorities, Path(folder))

    def back_up(self, host: Host, name: str) -> None:
        """slurmdbd makes its stored procedures anew at each start."""
        install("mariadb-client")  # A host of the first release lacks it.
        command = ["mariadb-dump", *self._options, "--single-transaction", "--no-tablespaces"]
        script = '"${@:2}" | gzip >"$1"'
        run_pipeline(script, self._dump, *command, self._name, timeout=_TIME_TO_COPY)
        host.s3.upload_file(str(self._dump), host.bucket, f"{DUMPS}{name}.sql.gz")

    def put_back(self, host: Host, name: str) -> None:
        """The database itself stays, with its character set."""
        host.download(f"{DUMPS}{name}.sql.gz", self._dump)
        if tables := self._rows("SHOW TABLES"):
            self._rows(f"DROP TABLE {', '.join(f'`{table}`' for table in tables)}")
        script = 'gzip -dc "$1" | "${@:2}"'
        run_pipeline(script, self._dump, *self._client, self._name, timeout=_TIME_TO_COPY)

    def import_unless_used(self, host: Host, key: str, cluster: str) -> bool:
        """It replaces an earlier import only if that one's deploy did not go through."""
        host.download(key, self._dump)
        create = f"CREATE DATABASE IF NOT EXISTS `{self._name}`"
        retry(lambda: self._sql(create), _UnreachableError, _TIME_TO_CONNECT)
        tables, jobs = self._rows("SHOW TABLES"), f"{cluster}_job_table"
        if tables and _MARK not in tables:
            return False
        later = (
            f"SELECT 1 FROM `{jobs}`, {_MARK} WHERE time_submit > at + {_LONGEST_DEPLOY} LIMIT 1"
        )
        if jobs in tables and self._rows(later):
            return False
        self._rows(
            f"CREATE TABLE IF NOT EXISTS {_MARK} (id int PRIMARY KEY, at bigint);"
            f"REPLACE INTO {_MARK} VALUES (1, UNIX_TIMESTAMP())"
        )
        run_pipeline(_IMPORT, self._dump, *self._client, self._name, timeout=_LONGEST_DEPLOY)
        return True

    def _rows(self, statement: str) -> list[str]:
        return self._sql(f"USE `{self._name}`; {statement}").splitlines()

    def _sql(self, statement: str) -> str:
        try:
            return run(self._client, stdin=statement, timeout=600)
        except CommandError as error:
            if any(f"ERROR {code}" in str(error) for code in (2002, 2003, 2005)):
                raise _UnreachableError(*error.args) from None
            raise
