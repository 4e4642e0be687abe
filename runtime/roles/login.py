"""A login node's agent: it follows the settings that the controller has applied."""

import shutil
import sys
from pathlib import Path

from ...config.model import Config
from ...contracts import items
from .. import files, paths
from ..commands import CommandError, run
from ..host.instance import Host
from ..host.plugstack import check_plugstack
from ..host.settings_agent import SettingsAgent
from ..host.setup import HostSpec, prepare_host
from ..host.slurm_links import use_slurm
from ..host.slurm_supply import provide_slurm
from ..settings import Settings
from ..units import starting
from .login_credentials import offer_to_users

_COMMAND = f"""\
#!/bin/sh
PYTHONPATH={paths.LIB} exec {sys.executable} -P -m slurmtide.runtime.host.rpc_client "$@"
"""


class LoginAgent(SettingsAgent):
    ROLE, DAEMON = "login", "sackd"

    def set_up(self, settings: Settings) -> None:
        host, resources, name = self.host, settings.resources, f"login-{self.host.slot}"
        zones = {login.name: login.zone for login in resources.logins}
        if name not in zones:
            raise CommandError("The settings in force do not have this login node.")
        spec = HostSpec(
            role=self.ROLE,
            name=name,
            zone=zones[name],
            scripts=settings.config.login.scripts,
            access_role=resources.access_roles.get(self.ROLE),
            mounts=lambda fs: not fs.kind.is_parallel or _has_lustre(settings.config),
        )
        provide_slurm(host, settings.config.slurm.release)
        use_slurm(settings.config.slurm.release)
        files.write(Path("/usr/local/bin/slurmtide"), _COMMAND, mode=0o755)
        prepare_host(host, settings, host.fetch_munge_key(resources.cluster_key), spec)
        check_plugstack(settings.config.slurm.plugstack)
        servers = ",".join(controller.address for controller in resources.controllers)
        files.write(Path("/etc/default/sackd"), f'SACKD_OPTIONS="--conf-server {servers}"\n')
        with starting("sackd"):  # It fetches slurm.conf as it starts.
            run(["systemctl", "restart", "sackd"], timeout=120)
        offer_to_users(spec.access_role, host.region)
        if resources.rest and (authority := host.table.get(*items.REST_CA)):
            files.write(paths.REST_AUTHORITY, authority["pem"])


def _has_lustre(config: Config) -> bool:
    if baked := config.image_of(config.login):
        return baked.lustre
    return bool(config.login.image and shutil.which("mount.lustre"))


if __name__ == "__main__":
    LoginAgent(Host.this()).run()
