"""The agent of every static host: it polls for settings, applies them, and reports the result."""

import logging
import sys
import time
import traceback
from dataclasses import replace
from typing import ClassVar

from ...config.catalog.slurm_releases import version_in
from ...contracts import items
from .. import paths
from ..aws.clients import AWS_ERRORS
from ..commands import CommandError, run
from ..retry import is_superseded, repeat, repeat_in_thread, set_up_logging
from ..settings import Settings, save_settings, settings_in_force, with_slurm
from ..units import state_of
from .apply_policy import AgentState, Observation, Step, after, next_step
from .daemons import DaemonReport
from .instance import Host
from .releases import fetch_release, remove_old_units, switch_to
from .setup import resume_host, sync_users_and_timezone

log = logging.getLogger(__name__)

_POLL_SECONDS, _DAEMON_SECONDS, _SYNC_SECONDS = 2, 5, 15


class SettingsAgent:
    """A role gives it `set_up`, and overrides what else differs."""

    ROLE: ClassVar[str]
    DAEMON: ClassVar[str]
    LEADS: ClassVar = False

    def __init__(self, host: Host) -> None:
        self.host, self.state = host, AgentState()
        self._has_resumed, self._sync_at = False, 0.0

    def run(self) -> None:
        set_up_logging()
        remove_old_units(self.ROLE)
        assert self.host.table  # boto3 makes clients on one thread at a time.
        repeat_in_thread("reporting daemons", DaemonReport(self.host, self.ROLE), _DAEMON_SECONDS)
        repeat("applying the settings", self.poll, _POLL_SECONDS, until=is_superseded)
        log.info("handing over to the release %s", paths.CURRENT.resolve().name)

    def poll(self) -> None:
        try:
            if self._step() and not self.state.in_force:
                self._step()  # It may fall back to the last good settings.
        finally:
            is_stranded = not (self.state.in_force or self._has_resumed) and paths.SETTINGS.exists()
            if is_stranded and state_of(self.DAEMON) == "inactive":
                resume_host()  # After a reboot, Slurm must not wait for AWS.
                self._has_resumed = self.start_from_disk()
        if self.state.in_force and time.monotonic() > self._sync_at:
            self._sync_at = time.monotonic() + _SYNC_SECONDS
            if (settings := settings_in_force()).config.network.submitters.sync_users:
                self.sync_users(settings)

    def _step(self) -> Step | None:
        if not (step := next_step(self.state, seen := self.observe())):
            return None
        settings = self.host.fetch_settings(step.key)
        if seen.applied and not seen.leads:
            settings = with_slurm(settings, version_in(seen.applied))
        reason = self.apply(settings, seen)
        if reason:
            log.error("rejected %s: %s", step.key, reason)
        else:
            log.info("applied %s", step.key)
        seen = replace(seen, now=time.monotonic())
        self.state = after(self.state, seen, step, has_failed=bool(reason))
        if step.revision:
            result: items.ApplyResult = {
                "revision": step.revision,
                "status": "rejected" if reason else "applied",
                "reason": reason,
                "instance": self.host.instance_id,
            }
            self.host.table.put(*items.result_key(f"{self.ROLE}-{self.host.slot}"), result)
            self.state = replace(self.state, reported=step.revision)
        return step

    def observe(self) -> Observation:
        desired, applied = (self.host.table.get(*key) for key in (items.DESIRED, items.APPLIED))
        return Observation(desired, applied, self.LEADS, time.monotonic())

    def apply(self, settings: Settings, seen: Observation) -> str:
        """Returns why the settings were rejected, or nothing. It raises to be called again."""
        try:
            release = fetch_release(self.host, settings.runtime, self.ROLE)
            if release != paths.LIB:
                switch_to(release, self.ROLE)
                log.info("handing over to the release %s", release.name)
                sys.exit()  # systemd starts that one.
            self.set_up(settings)
        except AWS_ERRORS:
            raise
        except Exception as error:  # noqa: BLE001 (the deploy must hear of any failure)
            return str(error) if isinstance(error, CommandError) else traceback.format_exc()
        save_settings(settings)
        return ""

    def set_up(self, settings: Settings) -> None:
        raise NotImplementedError

    def start_from_disk(self) -> bool:
        run(["systemctl", "start", "--no-block", self.DAEMON])
        return True

    def sync_users(self, settings: Settings) -> None:
        sync_users_and_timezone(self.host, settings.config)
