"""Starts and stops the embedded database, and hands its records to a server that takes over."""

import shutil
import tempfile
from pathlib import Path

from ....config.catalog.slurm_releases import SlurmRelease
from ....contracts import items
from ....contracts.names import MOVING_RECORDS, controller_name
from ....resources.rendering import render
from ... import files, paths
from ...commands import CommandError, run
from ...host.database_upgrade import Database, match_database
from ...host.instance import Host
from ...packages import install
from ...settings import Settings
from ...slurm.slurmdbd_conf import slurmdbd_conf
from ...units import starting, state_of
from . import server

UNIT = "slurmtide-database"

_UNITS = {
    f"{UNIT}.service": "database.service",
    f"{UNIT}-dump.service": "database-dump.service",
    f"{UNIT}-dump.timer": "database-dump.timer",
    "slurmdbd.service.d/slurmtide.conf": "slurmdbd-unit.conf",
}
# Not in Slurm's own folder, where a change would have slurmctld reconfigured.
_CONF = paths.OWN_SLURM_CONF.with_name("slurmdbd.conf")
_HAS_MOVED = server.BACKUPS / "moved"  # A server has had these records, and gone on from them.
_TIME_TO_REBUILD = 2 * 3600


def start_database(host: Host, settings: Settings, former: SlurmRelease, *, wait: bool) -> bool:
    """Without `wait`, Slurm starts while the database is still being rebuilt.

    Returns whether a running slurmdbd was restarted.
    """
    _set_up()
    _HAS_MOVED.unlink(missing_ok=True)
    storage = {"Host": "localhost", "Loc": server.NAME, "User": "slurm"}
    conf = slurmdbd_conf(controller_name(1), storage, settings)
    has_changed = files.write(_CONF, conf, mode=0o600, owner="slurm")
    if is_stale := has_changed and state_of("slurmdbd") == "active":
        run(["systemctl", "stop", "slurmdbd"], timeout=600)
    variables = (f"MYSQL_UNIX_PORT={server.SOCKET}",)
    database = Database(items.EMBEDDED_SCHEMA, conf, _back_up, _put_back, variables)
    is_stale |= match_database(host, database, former, settings.config.slurm.release)
    if wait:
        _start_mariadb()
    run(["systemctl", "start", "--no-block", "slurmdbd"])
    return is_stale


def _back_up(name: str) -> None:
    _start_mariadb()
    (folder := server.BACKUPS / name).mkdir(exist_ok=True)
    server.dump(folder / server.DUMP, "--user=root")
    run(["chown", "-R", "slurm:", folder])


def _put_back(name: str) -> None:
    """MariaDB rebuilds itself from the highest folder, as it starts."""
    run(["systemctl", "stop", UNIT], timeout=600)
    draft = server.BACKUPS / "putting-back"
    run(["cp", "--archive", "-T", server.BACKUPS / name, draft], timeout=server.TIMEOUT)
    draft.rename(server.next_folder())
    _start_mariadb()


def _set_up() -> None:
    if not all(Path("/usr/sbin", name).exists() for name in ("mariadbd", "slurmdbd")):
        try:
            install("database")
        except CommandError as error:
            raise CommandError(
                "MariaDB and slurmdbd cannot be installed, or not in this controller's release of "
                "Slurm. Deploy with `accounting: {database: none}`, run `slurmtide roll FILE "
                f"controllers` onto a current image, and remove that key again. {error}"
            ) from None
    values = {"paths": paths, "server": server, "module": server.__name__, "package": __package__}
    texts = {unit: render(f"database/{name}.j2", **values) for unit, name in _UNITS.items()}
    if [unit for unit, text in texts.items() if files.write(paths.UNITS / unit, text)]:
        run(["systemctl", "daemon-reload"])
    server.BACKUPS.mkdir(mode=0o700, exist_ok=True)
    shutil.chown(server.BACKUPS, "slurm", "slurm")


def _start_mariadb() -> None:
    with starting(UNIT):
        run(["systemctl", "start", UNIT], timeout=_TIME_TO_REBUILD)


def stop_database(host: Host, settings: Settings) -> None:
    """For settings that are in force, and have none. Its records stay."""
    if (paths.UNITS / f"{UNIT}.service").exists():
        run(["systemctl", "stop", "slurmdbd", UNIT], timeout=600)
    if settings.config.database_server and _has_records():
        host.s3.delete_object(Bucket=host.bucket, Key=MOVING_RECORDS)
        _HAS_MOVED.touch()


def _has_records() -> bool:
    return bool(server.folders()) and not _HAS_MOVED.exists()


def send_records_if_wanted(host: Host) -> None:
    """From here on slurmctld keeps new records itself, until it joins the next slurmdbd."""
    keys = (items.DESIRED, items.RECORDS_WANTED, items.RECORDS_SENT)
    desired, wanted, sent = ((host.table.get(*key) or {}).get("revision") for key in keys)
    if wanted != desired or sent == desired:
        return
    if has_records := _has_records():
        _set_up()
        run(["systemctl", "stop", "slurmdbd"], timeout=600)
        _start_mariadb()
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            server.dump(dump := Path(folder, "records.sql.gz"), "--user=root")
            with dump.open("rb") as file:
                host.s3.put_object(Bucket=host.bucket, Key=MOVING_RECORDS, Body=file)
    host.table.put(*items.RECORDS_SENT, {"revision": desired, "has_records": has_records})
