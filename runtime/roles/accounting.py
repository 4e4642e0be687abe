"""The accounting host's agent. It applies new settings first, as slurmctld needs slurmdbd."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...config.catalog.slurm_releases import RELEASES, SlurmRelease, version_in
from ...contracts import items
from ...contracts.names import ACCOUNTING_HOST, SLURMDBD_PORT
from ...waiting import wait_until
from .. import files, paths
from ..commands import CommandError, run
from ..host.database_upgrade import Database, is_listening, match_database
from ..host.instance import Host, secret_text
from ..host.settings_agent import SettingsAgent
from ..host.setup import HostSpec, prepare_host
from ..host.slurm_choice import release_for
from ..host.slurm_links import use_slurm
from ..host.slurm_supply import provide_slurm
from ..host.system import this_system
from ..settings import Settings
from ..slurm.slurmdbd_conf import slurmdbd_conf
from ..units import starting, state_of
from .controller_answers import wait_for_answer
from .database_server import Server
from .record_import import take_records

_CONF = Path("/etc/slurm/slurmdbd.conf")
_AUTHORITY = Path("/etc/slurmtide/database-ca.pem")
_TIMEOUT = 90


class AccountingAgent(SettingsAgent):
    ROLE, DAEMON, LEADS = "accounting", "slurmdbd", True

    def set_up(self, settings: Settings) -> None:
        host, resources, keys = self.host, settings.resources, settings.config.accounting
        if not (resources.database and resources.accounting and keys and keys.host):
            return  # This host is about to go.
        spec = HostSpec(
            role=self.ROLE,
            name=resources.accounting.name,
            zone=resources.accounting.zone,
            scripts=keys.host.scripts,
            access_role=resources.access_roles.get(self.ROLE),
            mounts=lambda _: False,
        )
        prepare_host(host, settings, host.fetch_munge_key(resources.cluster_key), spec)
        password = password_in(host.fetch_secret(resources.database.secret))
        jwt_key = host.fetch_secret(resources.rest.key) if resources.rest else ""
        changed = [
            files.write(_CONF, conf := server_conf(settings, password), mode=0o600, owner="slurm"),
            files.write(_AUTHORITY, _authorities(settings)),
            files.write(paths.JWT_KEY, jwt_key, mode=0o400, owner="slurm"),
        ]
        try:
            with Server.of(resources.database, password, _authority_file(settings)) as server:
                take_records(host, settings, server)
                former, wanted = _releases(host, settings)
                provide_slurm(host, wanted)
                use_slurm(wanted)
                back_up, put_back = partial(server.back_up, host), partial(server.put_back, host)
                database = Database(items.SERVER_SCHEMA, conf, back_up, put_back)
                match_database(host, database, former, wanted)
            with starting("slurmdbd"):
                run(["systemctl", "restart" if any(changed) else "start", "slurmdbd"], timeout=120)
                if not wait_until(_is_listening, _TIMEOUT, 0.2):
                    raise CommandError("It does not listen.")
        except CommandError as error:
            if "TLS/SSL error" not in str(error):
                raise
            fix = "Give accounting.database the server's ca_certificate, and a host that it names."
            raise CommandError(f"{error}\n{fix}") from None


def _releases(host: Host, settings: Settings) -> tuple[SlurmRelease, SlurmRelease]:
    """The controllers' own, and the one that they are to have. Only the first of them can read
    Slurm's state, and it checks all that it can before the database is converted."""
    desired, applied = host.table.get(*items.DESIRED), host.table.get(*items.APPLIED)
    if applied and "slurm" not in desired:
        present = RELEASES[version_in(applied)]
        if release_for(settings, desired, present) == present:
            return present, present
    order: items.SlurmdbdOrder = wait_for_answer(
        host, items.SLURMDBD_ORDER, desired["revision"], "named Slurm's release"
    )
    return RELEASES[order["former"]], RELEASES[order["wanted"]]


def _authorities(settings: Settings) -> str:
    """Nothing stands for the system's own."""
    if own := settings.config.database and settings.config.database.ca_certificate:
        return own
    if of_rds := settings.resources.database_authorities:
        # RDS Proxy has a public authority's certificate.
        return f"{of_rds}\n{Path(this_system().authorities).read_text()}"
    return ""


def _authority_file(settings: Settings) -> str:
    return str(_AUTHORITY) if _authorities(settings) else this_system().authorities


def password_in(secret: str | bytes) -> str:
    """A secret is JSON with a `password`, as RDS writes it, or the password alone."""
    password = secret_text(secret)
    with suppress(KeyError, TypeError, ValueError):
        password = str(json.loads(password)["password"])
    if not password or not password.isprintable() or '"' in password:
        raise CommandError(
            "slurmdbd cannot use the database's password. The secret must hold one line with no "
            'double quote, or JSON with that as its "password".'
        )
    return password


def server_conf(settings: Settings, password: str) -> str:
    database = settings.resources.database
    assert database
    storage = {
        # Debian's client library checks no certificate unless it is told to, and Slurm has no
        # setting for that. The library takes its options in place of a host.
        "Host": f"host={database.host};ssl_verify_server_cert=1",
        "Port": database.port,
        "Loc": database.name,
        "User": database.user,
        "Pass": '"{}"'.format(password.replace("\\", "\\\\").replace("#", "\\#")),
        "Parameters": f"SSL_CA={_authority_file(settings)}",
    }
    return slurmdbd_conf(ACCOUNTING_HOST, storage, settings)


def _is_listening() -> bool:
    """It is once it has its tables. Without the database, it only keeps trying."""
    if is_listening(SLURMDBD_PORT):
        return True
    if int(state_of("slurmdbd", "NRestarts")) > 3:
        raise CommandError("It does not listen.")
    return False


if __name__ == "__main__":
    AccountingAgent(Host.this()).run()
