"""Puts one settings document in force, or leaves the old one so.

The agent of any release runs this from the release that the document names, so the command line is
fixed: the document's key in; out, exit code 0, 75 for a new try, or another with the reason.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from ...config.catalog.slurm_releases import RELEASES, SlurmRelease, version_in
from ...config.catalog.storage_types import STORAGE_TYPES
from ...config.monitoring.metrics import controller_mounts
from ...contracts import items
from ...contracts.names import ACCOUNTING_HOST, controller_name
from .. import paths
from ..aws.clients import AWS_ERRORS, error_code
from ..commands import CommandError, NoAnswerError
from ..host import hooks
from ..host.firewall import job_history_rules
from ..host.instance import Host
from ..host.mounts import Mount
from ..host.scripts import forget_scripts_since, scripts_done
from ..host.setup import HostSpec, prepare_host
from ..host.slurm_choice import release_for
from ..host.slurm_links import release_in_use
from ..host.slurm_supply import provide_slurm
from ..host.ssh import public_host_key
from ..host.users.accounts import make_homes
from ..host.users.synced_accounts import all_accounts
from ..settings import Settings, parse_settings, with_slurm
from .apply import plugin
from .apply.activate import activate_or_restore, check_syntax
from .apply.federation import join_federation, leave_federation
from .apply.generated_files import controller_files
from .apply.hook_checks import check_hooks
from .apply.removals import check_removals
from .apply.retired_nodes import retired_nodes, retired_queues, spent
from .apply.slurm_conf import enforces_accounts
from .apply.slurm_files import Snapshot
from .apply.slurmdbd import CLUSTER_ID, has_applied, is_new_slurmdbd, order_slurmdbd, reach_slurmdbd
from .database.service import send_records_if_wanted, start_database, stop_database
from .policy.sync import policy_ahead
from .services.periodic import catch_up
from .services.rest_api import prepare_rest_api
from .upgrade.checks import check_for_older_nodes, check_move
from .upgrade.restored_jobs import hold_ended_jobs
from .upgrade.switch import follow_state, present_release, switched, use_own_release

_Fetch = Callable[[str], Settings]


class _TooEarlyError(Exception):
    """Another host must act first."""


def main(key: str) -> int:
    try:
        _apply(Host.this(), key)
    except AWS_ERRORS as error:
        print(error)
        return 1 if error_code(error) == "ResourceNotFoundException" else os.EX_TEMPFAIL
    except (NoAnswerError, _TooEarlyError) as error:
        print(error)
        return os.EX_TEMPFAIL
    except CommandError as error:
        print(error)
        return 1
    return 0


def _apply(host: Host, key: str) -> None:
    fetch = cache(host.fetch_settings)
    leads = host.slot == 1 or paths.ACTIVE.exists()
    before: items.Applied | None = host.table.get(*items.APPLIED)
    applied = _to_apply(host, fetch, key, before, leads=leads)
    settings = _settings_of(fetch, applied)
    if host.slot > settings.config.controllers.count:
        raise _TooEarlyError("these settings do not have this controller")
    former = fetch(before["key"]) if before else None
    is_joining = is_new_slurmdbd(former, settings)
    federation = former and former.config.federation
    is_moving = leads and (is_joining or federation != settings.config.federation)
    if paths.SETTINGS.exists():  # Before any script runs.
        check_syntax(controller_files(settings, host.slot)[paths.SLURM_CONF], release_in_use())
    snapshot, done = Snapshot.take(), scripts_done()

    def undo_scripts() -> None:
        """What they have left in Slurm's folder could be fatal at slurmctld's next start."""
        snapshot.restore()
        forget_scripts_since(done)

    def undo() -> None:
        undo_scripts()
        if present < wanted:
            follow_state()

    try:
        _prepare(host, settings)
        present, wanted = _releases(host, settings, before, leads=leads)
        applied["slurm"], settings = wanted.version, with_slurm(settings, wanted.version)
        new = controller_files(settings, host.slot)
        new[paths.SETTINGS] = json.dumps(settings.document)
        provide_slurm(host, wanted)
        if present != wanted and _releases(host, settings, before, leads=leads)[1] != wanted:
            raise _TooEarlyError("the deploy has ended while Slurm was being built")
        check_syntax(new[paths.SLURM_CONF], wanted)
        if present == wanted:
            use_own_release(wanted)
        if not before or before["key"] != key:  # Those in force must not keep Slurm from starting.
            check_for_older_nodes(new[paths.SLURM_CONF], wanted)
            check_hooks(settings.config.slurm, settings.config.name)
        if is_moving and federation and not settings.config.federation:
            leave_federation(settings.config.name)
        elif is_moving and federation and is_joining:
            with suppress(CommandError):  # The former slurmdbd may be gone for good.
                leave_federation(settings.config.name)
        _ready_slurmdbd(host, settings, new[paths.SLURM_CONF], present, is_joining=is_joining)
    except CommandError:
        undo_scripts()
        raise
    if wanted > present:
        plugin.provide(wanted)  # So that the pause has no compiling in it.
    with switched(host, present, wanted):
        if not plugin.provide():
            new |= {p: plugin.left_out(new[p]) for p in (paths.SLURM_CONF, paths.OWN_SLURM_CONF)}
        is_afresh = is_joining or present != wanted
        with policy_ahead(settings, new[paths.SLURM_CONF], is_joining=is_afresh):
            activate_or_restore(new, [CLUSTER_ID] if is_joining else [], undo)
    if is_moving and settings.config.federation:
        join_federation(settings.config.name, settings.config.federation)
    if leads:
        host.table.put(*items.APPLIED, applied)
        hold_ended_jobs()
        catch_up(host, settings)
    if host.slot == 1 and not settings.config.has_embedded_database:
        stop_database(host, settings)


def _to_apply(
    host: Host, fetch: _Fetch, key: str, before: items.Applied | None, *, leads: bool
) -> items.Applied:
    """A standby takes the settings just as the active controller has them, with retired nodes."""
    regions = host.table.all(items.REGION)
    applied: items.Applied = {"key": key, "retired": {}, "queues": [], "regions": regions}
    if before and leads:
        change = _settings_of(fetch, before), fetch(key), spent()
        check_removals(change[0].config, change[1].config, regions)
        applied["retired"], applied["queues"] = retired_nodes(*change), retired_queues(*change)
    elif before and before["key"] == key:
        applied = before.copy()
    elif not leads:
        raise _TooEarlyError("the active controller has other settings")
    return applied


def _settings_of(fetch: _Fetch, applied: items.Applied) -> Settings:
    earlier = [
        {"key": old, "config": fetch(old).document["config"], "nodes": nodes}
        for old, nodes in sorted(applied["retired"].items())
    ]
    since = {"retired_queues": applied["queues"], "regions": applied.get("regions", {})}
    return parse_settings(fetch(applied["key"]).document | {"retired": earlier, **since})


def _releases(
    host: Host, settings: Settings, before: items.Applied | None, *, leads: bool
) -> tuple[SlurmRelease, SlurmRelease]:
    """The cluster's release of Slurm, and the one that these settings ask for."""
    last = RELEASES[version_in(before)] if before else settings.config.slurm.release
    if not leads:
        return last, last
    present = present_release() or last
    wanted = release_for(settings, host.table.get(*items.DESIRED), present)
    if wanted != present:
        if host.slot != 1:
            raise _TooEarlyError("only the first controller changes Slurm's release")
        check_move(before, present, wanted)
    return present, wanted


def _ready_slurmdbd(
    host: Host, settings: Settings, slurm_conf: str, present: SlurmRelease, *, is_joining: bool
) -> None:
    """It changes its release ahead of the controllers."""
    config, wanted, has_restarted = settings.config, settings.config.slurm.release, False
    if host.slot == 1 and config.has_embedded_database:
        has_restarted = start_database(host, settings, present, wait=is_joining)
    elif host.slot == 1 and config.database_server:
        order_slurmdbd(host, present, wanted)
    if is_joining:
        _wait_for_own_slurmdbd(host, settings, settings.key)
    elif present != wanted and config.database_server:
        _wait_for_accounting_host(host, settings.key)
    # In a restore, the commands in use are too new for it.
    if (
        present <= wanted
        and (is_joining or has_restarted or present < wanted)
        and settings.resources.slurmdbd
    ):
        reach_slurmdbd(settings, slurm_conf)


def _wait_for_accounting_host(host: Host, key: str) -> None:
    if not has_applied(host, ACCOUNTING_HOST, key):
        raise _TooEarlyError("slurmdbd has not started yet")


def _wait_for_own_slurmdbd(host: Host, settings: Settings, key: str) -> None:
    if settings.config.database_server and host.slot == 1:
        send_records_if_wanted(host)
    if settings.config.database_server:
        _wait_for_accounting_host(host, key)
    is_elsewhere = settings.config.has_embedded_database and host.slot != 1
    if is_elsewhere and not has_applied(host, controller_name(1), key):
        raise _TooEarlyError("the first controller has not started slurmdbd yet")


def _prepare(host: Host, settings: Settings) -> None:
    name, resources = controller_name(host.slot), settings.resources
    zone = next(peer.zone for peer in resources.controllers if peer.name == name)
    state_address, efs = resources.state_addresses[zone], STORAGE_TYPES["efs"]

    def after_mounts() -> None:
        make_homes(all_accounts(host, settings.config))
        modes = {CLUSTER_ID.parent: 0o700, paths.JOB_HISTORY.parent: 0o755, paths.MAIL_SPOOL: 0o700}
        modes[hooks.FOLDER] = 0o755
        if enforces_accounts(settings.config):
            modes[paths.NEW_USERS] = 0o700
        else:
            shutil.rmtree(paths.NEW_USERS, ignore_errors=True)
        for folder, mode in modes.items():
            folder.mkdir(mode=mode, exist_ok=True)
            shutil.chown(folder, "slurm", "slurm")

    spec = HostSpec(
        role="controller",
        name=name,
        zone=zone,
        scripts=settings.config.controllers.scripts,
        access_role=resources.access_roles.get("controller"),
        mounts=lambda fs: fs.mount in controller_mounts(settings.config).values(),
        own_mounts=(Mount(paths.SLURM_STATE, f"{state_address}:/", efs.fstype, efs.options),),
        firewall_rules=job_history_rules(resources.job_history_url, resources.job_history_range),
        after_mounts=after_mounts,
    )
    cluster_key = host.fetch_munge_key(resources.cluster_key)
    host.table.put(*items.HOST_KEY, {"key": public_host_key(cluster_key)})
    prepare_host(host, settings, cluster_key, spec)
    prepare_rest_api(host, settings)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
