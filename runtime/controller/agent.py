"""Polls for the desired settings, applies them, and records the verdict that a deploy waits for."""

import json
import logging
import os
import subprocess
import sys
import threading
import time

from ...config.names import controller_name
from .. import paths
from ..aws.clients import AWS_ERRORS
from ..commands import CommandError
from ..node.accounts import make_homes
from ..node.host import Host
from ..node.preparing import keep_up
from .queries import serve_queries
from .releases import fetch_release, switch_to
from .requests import serve_requests
from .retiring import spent

log = logging.getLogger(__name__)

_POLL_SECONDS = 2
_RETRY_SECONDS = 60
# Each trim reconfigures Slurm, so nodes that empty one by one go in batches.
_SECONDS_BETWEEN_TRIMS = 15
_SECONDS_BETWEEN_SYNCS = 15


class _UnjudgedError(Exception):
    """AWS gave no answer, which says nothing against the settings."""


class Agent:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._judged: dict[str, str] | None = None
        self._in_force = ""
        self._retry_at = 0.0
        self._trim_at = 0.0
        self._syncs_users = False
        self._sync_at = 0.0

    def look(self) -> None:
        desired, now = self._host.table.get("settings", "desired"), time.monotonic()
        # A controller that runs nothing has nothing to lose by trying again.
        if desired and (desired != self._judged or (not self._in_force and now > self._retry_at)):
            self._judge(desired)
            self._judged, self._retry_at = desired, time.monotonic() + _RETRY_SECONDS
        elif self._in_force and now > self._trim_at and spent():
            self._trim_at = now + _SECONDS_BETWEEN_TRIMS
            self._apply(self._in_force)
        elif self._syncs_users and now > self._sync_at:
            self._sync_at = now + _SECONDS_BETWEEN_SYNCS
            make_homes(keep_up(self._host, json.loads(paths.SETTINGS.read_text())["config"]))

    def _judge(self, desired: dict[str, str]) -> None:
        table, reason = self._host.table, self._apply(desired["key"])
        verdict = {
            "revision": desired["revision"],
            "status": "rejected" if reason else "applied",
            "reason": reason,
            "instance": self._host.instance_id,
        }
        table.put("settings", f"verdict/{controller_name(self._host.slot)}", verdict)
        if not self._in_force:  # After a reboot or a replacement, run on the last good settings.
            applied = table.get("settings", "applied")
            if applied and applied["key"] != desired["key"]:
                self._apply(applied["key"])

    def _apply(self, key: str) -> str:
        """Returns why the settings were rejected, or nothing."""
        document = self._host.fetch_settings(key)
        try:
            release = fetch_release(self._host, document["runtime"])
        except CommandError as error:
            log.error("rejected %s: %s", key, error)
            return str(error)
        done = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.applying", key],
            env=os.environ | {"PYTHONPATH": str(release)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
        if done.returncode == os.EX_TEMPFAIL:
            raise _UnjudgedError(done.stdout.strip())
        if done.returncode:
            log.error("rejected %s: %s%s", key, done.stdout, done.stderr)
            return done.stdout.strip() or done.stderr.strip()[-1500:] or "It was killed."
        log.info("applied %s as %s", key, paths.SETTINGS)
        self._in_force = key
        self._syncs_users = document["config"]["network"]["submitters"]["sync_users"]
        if release != paths.CURRENT.resolve():
            switch_to(release)
        return ""


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="slurmtide: %(message)s")
    logging.getLogger("botocore").setLevel(logging.WARNING)
    host, last_error = Host.this(), ""
    agent = Agent(host)
    # boto3 makes clients on one thread at a time, so this one is made here.
    threading.Thread(target=serve_requests, args=(host.table,), daemon=True).start()
    threading.Thread(target=serve_queries, daemon=True).start()
    while paths.CURRENT.resolve() == paths.LIB:
        try:
            if not paths.STEPPING_DOWN.exists():
                agent.look()
            last_error = ""
        except (*AWS_ERRORS, CommandError, _UnjudgedError) as error:
            if str(error) != last_error:
                log.warning("trying again after: %s", error)
            last_error = str(error)
        time.sleep(_POLL_SECONDS)
    log.info("handing over to the release %s", paths.CURRENT.resolve().name)


if __name__ == "__main__":
    main()
