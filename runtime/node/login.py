"""A login node's agent: it follows the settings that the controller has applied."""

import json
import random
import time
import traceback
from pathlib import Path
from typing import Any

from .. import files, paths
from ..aws.clients import AWS_ERRORS
from ..commands import CommandError, run
from .host import Host
from .preparing import Part, keep_up, prepare_host

_RETRY_SECONDS = 60
_SYNC_SECONDS = 15
_COMMAND = f"""\
#!/bin/sh
PYTHONPATH={paths.CURRENT} exec /usr/bin/python3 -P -m {__package__}.asking "$@"
"""


class Agent:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._name = f"login-{host.slot}"
        self._settings: dict[str, Any] = {}
        self._tried, self._reason, self._reported = "", "", ""
        self._retry_at = self._sync_at = 0.0

    def look(self) -> None:
        table, now = self._host.table, time.monotonic()
        desired, applied = table.get("settings", "desired"), table.get("settings", "applied")
        if not desired or not applied:
            return
        is_judged = desired["key"] != applied["key"] or desired["revision"] == self._reported
        if applied["key"] != self._tried or (
            self._reason and (now > self._retry_at or not is_judged)
        ):
            self._reason = self._apply(self._host.fetch_settings(applied["key"]))
            self._tried, self._retry_at = applied["key"], time.monotonic() + _RETRY_SECONDS
        if not is_judged:
            verdict = {
                "revision": desired["revision"],
                "status": "rejected" if self._reason else "applied",
                "reason": self._reason,
                "instance": self._host.instance_id,
            }
            table.put("login-verdict", self._name, verdict)
            self._reported = desired["revision"]
        config = self._settings.get("config")
        if config and config["network"]["submitters"]["sync_users"] and now > self._sync_at:
            self._sync_at = now + _SYNC_SECONDS
            keep_up(self._host, config)

    def _apply(self, settings: dict[str, Any]) -> str:
        """Returns why that failed, or nothing."""
        zones = {each["name"]: each["zone"] for each in settings["resources"]["logins"]}
        if self._name not in zones:
            return "The settings in force do not have this login node."
        keys = settings["config"]["login"]
        part = Part(
            role="login",
            name=self._name,
            zone=zones[self._name],
            scripts=keys["scripts"],
            access_role=settings["resources"]["access_roles"].get("login"),
            uses=lambda each: each["type"] != "lustre" or bool(keys["image"]),
        )
        try:
            prepare_host(self._host, settings, self._host.fetch_cluster_key(settings), part)
            _start_sackd(settings)
        except AWS_ERRORS:
            raise
        except Exception as error:  # noqa: BLE001 (the deploy must hear of any failure)
            reason = str(error) if isinstance(error, CommandError) else traceback.format_exc()
            print(f"slurmtide: rejected {settings['key']}: {reason}")
            return reason
        files.write(paths.SETTINGS, json.dumps(settings))
        files.write(Path("/usr/local/bin/slurmtide"), _COMMAND, mode=0o755)
        print(f"slurmtide: applied {settings['key']}")
        self._settings = settings
        return ""


def _start_sackd(settings: dict[str, Any]) -> None:
    """It fetches slurm.conf as it starts."""
    servers = ",".join(each["address"] for each in settings["resources"]["controllers"])
    files.write(Path("/etc/default/sackd"), f'SACKD_OPTIONS="--conf-server {servers}"\n')
    try:
        run(["systemctl", "restart", "sackd"], timeout=120)
    except CommandError:
        log = run(["journalctl", "--boot", "--unit=sackd", "--output=cat", "--lines=10"])
        raise CommandError(f"sackd did not start:\n{log}") from None


def main() -> None:
    agent, last_error = Agent(Host.this()), ""
    while True:
        try:
            agent.look()
            last_error = ""
        except (*AWS_ERRORS, CommandError) as error:
            if str(error) != last_error:
                print(f"slurmtide: trying again after: {error}")
            last_error = str(error)
        time.sleep(random.uniform(1.5, 3))


if __name__ == "__main__":
    main()
