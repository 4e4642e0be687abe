"""Brings an accounting database and its slurmdbd to another release of Slurm, wherever they run.

It can be cut short anywhere. slurmctld keeps its records to itself meanwhile, so none is lost when
the backup is put back.
"""

import re
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...config.catalog.slurm_releases import RELEASES, SlurmRelease
from ...contracts.items import DESIRED, Schema
from ...contracts.names import slurm_backup_name
from ...waiting import wait_until
from .. import files, paths
from ..commands import CommandError, run
from ..units import starting, state_of
from .instance import Host
from .slurm_links import release_in_use, use_slurmdbd
from .slurm_supply import provide_slurm

REPLACED = "replaced-by-restore"

_CONVERTER = "slurmtide-convert"
_CONVERTERS_CONF = paths.RUN / "converter/slurmdbd.conf"
# No cluster knows it, so nothing is recorded that a failure would lose. No user can listen on it.
_CONVERTERS_PORT = 819


@dataclass(frozen=True, slots=True)
class Database:
    schema_item: tuple[str, str]
    slurmdbd_conf: str
    back_up: Callable[[str], None]  # Each takes a backup's name.
    put_back: Callable[[str], None]
    environment: tuple[str, ...] = ()  # slurmdbd's.


def match_database(
    host: Host, database: Database, former: SlurmRelease, wanted: SlurmRelease
) -> bool:
    """Those two are the controllers' releases. Only a restore takes the database back.

    Returns whether slurmdbd was stopped. It is started again only after a failure.
    """
    known: Schema | None = host.table.get(*database.schema_item)
    schema: Schema = known or {"version": former.version, "backup": "", "is_torn": False}

    def note(version: SlurmRelease, backup: str, *, is_torn: bool) -> None:
        nonlocal schema
        if is_torn:
            files.write(paths.DATABASE_IS_TORN, "")
        schema = {"version": version.version, "backup": backup, "is_torn": is_torn}
        host.table.put(*database.schema_item, schema)

    def mend() -> None:
        """The backup's release is noted already."""
        _stop_all()
        database.put_back(schema["backup"])
        note(RELEASES[schema["version"]], "", is_torn=False)

    present = RELEASES[schema["version"]]
    is_restore = wanted < present and _is_asked_to_restore(host, wanted)
    has_work = schema["is_torn"] or is_restore or present < wanted
    if is_restore and not schema["backup"]:
        raise CommandError(
            f"The accounting database has no backup of Slurm {wanted.version}, as it is newer than "
            "the upgrade. Deploy with `accounting: {database: none}` first."
        )
    provide_slurm(host, wanted if is_restore else max(present, wanted))
    try:
        if is_restore:
            _stop_all()
            database.back_up(REPLACED)
            note(wanted, schema["backup"], is_torn=True)
        if schema["is_torn"]:
            mend()
        if RELEASES[schema["version"]] < wanted:
            _stop_all()
            database.back_up(name := slurm_backup_name(wanted.version))
            note(present, name, is_torn=True)
            try:
                _convert(database, wanted)
            except CommandError as error:
                mend()
                raise CommandError(
                    f"Slurm {wanted.version} could not convert the accounting database, which is "
                    f"back as it was. {error}"
                ) from None
            note(wanted, name, is_torn=False)
        elif not known:
            note(present, "", is_torn=False)
    except CommandError:
        if not schema["is_torn"]:
            _choose_slurmdbd(RELEASES[schema["version"]])
            run(["systemctl", "start", "--no-block", "slurmdbd"])
        raise
    return _choose_slurmdbd(RELEASES[schema["version"]]) or has_work


def _is_asked_to_restore(host: Host, wanted: SlurmRelease) -> bool:
    return (host.table.get(*DESIRED) or {}).get("slurm") == wanted.version


def _choose_slurmdbd(release: SlurmRelease) -> bool:
    """Returns whether another release was in use."""
    if is_other := release_in_use("/usr/sbin/slurmdbd") != release:
        _stop_all()
        use_slurmdbd(release)
    paths.DATABASE_IS_TORN.unlink(missing_ok=True)
    return is_other


def _stop_all() -> None:
    for unit in ("slurmdbd", _CONVERTER):
        if state_of(unit) != "inactive":
            run(["systemctl", "stop", unit], timeout=600)


def _convert(database: Database, release: SlurmRelease) -> None:
    """A slurmdbd converts the database as it starts, and listens when it has."""

    def has_converted() -> bool:
        if state_of(_CONVERTER) != "active":
            raise CommandError("It has exited.")
        return is_listening(_CONVERTERS_PORT)

    conf = re.sub(r"(?m)^DbdPort=.*", f"DbdPort={_CONVERTERS_PORT}", database.slurmdbd_conf)
    files.write(_CONVERTERS_CONF, conf, mode=0o600, owner="slurm")
    variables = (f"SLURM_CONF={_CONVERTERS_CONF.with_name('slurm.conf')}", *database.environment)
    options = [
        f"--unit={_CONVERTER}",
        "--collect",
        "--uid=slurm",
        "--property=RuntimeDirectory=slurmdbd",
    ]
    options.append("--property=AmbientCapabilities=CAP_NET_BIND_SERVICE")
    options += [f"--setenv={variable}" for variable in variables]
    with starting(_CONVERTER):
        run(["systemd-run", *options, "--", Path(release.prefix, "sbin/slurmdbd"), "-D"])
        wait_until(has_converted, pause=0.2)
    _stop_all()
    _CONVERTERS_CONF.unlink()


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5):
        return True
    return False
