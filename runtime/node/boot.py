"""A compute node's boot: learn the name, prepare the host, start slurmd."""

import json
import random
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ...config.catalog.slurm_releases import RELEASES, version_in
from ...config.model import Pool
from ...contracts import items
from ...contracts.names import BOOT_FAILED
from .. import files, paths
from ..aws.clients import AWS_ERRORS
from ..commands import CommandError, run
from ..host import credentials
from ..host.instance import Host
from ..host.setup import HostSpec, prepare_host
from ..host.slurm_links import use_slurm
from ..host.slurm_supply import provide_slurm
from ..node_logs.access import start_sending_logs
from ..settings import Settings, save_settings
from .boot_log import send_boot_log
from .gpus import check_gpus
from .hardware import HardwareError, check_efa
from .health_hooks import own_checks, write_health_checks
from .isolation import admit_only_users_with_jobs, keep_users_apart
from .later_boots import shorten_later_boots
from .processors import describe_threads_as_cores, take_siblings_offline
from .refresh import refresh
from .registration import announce_instance
from .scratch import mount_scratch
from .task_prolog import write_task_prolog
from .warm_up import WarmUp

_Answer = TypeVar("_Answer")

_WARM_PAUSE = 0.25


def main() -> int:
    host, node = Host.this(), "unnamed"
    try:
        print(f"slurmtide: {host.instance_id} is waiting for its node name")
        host = _retry_forever(_host_that_reaches_aws)
        binding = _wait_for_node(host)
        node = binding["node"]
        _join(host, binding)
    except Exception as error:  # noqa: BLE001 (the manager must hear of any failure)
        print(error if isinstance(error, CommandError) else traceback.format_exc())
        print(BOOT_FAILED)
        # First, since the manager ends this instance as soon as it hears.
        send_boot_log(host, node, within=3)
        report = {"code": error.code} if isinstance(error, HardwareError) else {}
        _report(host, items.BOOT_FAILURE, report)
        return 1
    start_sending_logs(host, node)
    return 0


def _host_that_reaches_aws() -> Host:
    """With cloud-init off, this can start before the network is up. A client that was made then
    has found no credentials, and never looks again."""
    host = Host.this()
    host.table.get(items.BINDING, host.instance_id)
    return host


def _wait_for_node(host: Host) -> dict[str, Any]:
    """A prewarmed instance uses the wait, but a job may take it at any moment."""

    def binding_of_use() -> dict[str, Any] | None:
        found = host.table.get(items.BINDING, host.instance_id)
        return found if found and found["state"] in ("active", "warming") else None

    binding = _retry_forever(binding_of_use)
    if binding["state"] == "active":
        return binding
    print("slurmtide: this instance is warming up")
    settings = _retry_forever(lambda key=binding["settings"]: host.fetch_settings(key))
    with WarmUp(host, settings.config, _pool_of(binding, settings)) as warm_up:
        is_reported = False
        while binding["state"] != "active":
            if not is_reported and warm_up.is_done():
                _report(host, items.WARMED, {})
                print("slurmtide: this instance is warm")
                is_reported = True
            time.sleep(_WARM_PAUSE)
            binding = _retry_forever(binding_of_use)
    return binding


def _report(host: Host, kind: str, data: dict[str, Any]) -> None:
    _retry_forever(lambda: host.table.put(kind, host.instance_id, data) or True)


def _pool_of(binding: dict[str, Any], settings: Settings) -> Pool:
    return settings.config.queues[binding["pool"]["queue"]].pools[binding["pool"]["name"]]


def _own_binding(host: Host) -> dict[str, Any] | None:
    found = host.table.get(items.BINDING, host.instance_id)
    return found if found and found["state"] == "active" else None


def _join(host: Host, binding: dict[str, Any]) -> None:
    print(f"slurmtide: this is {binding['node']}")
    # The settings under which it was bound have its queue, whatever has been deployed since.
    settings = _retry_forever(lambda: host.fetch_settings(binding["settings"]))
    save_settings(settings)
    cluster_key = _retry_forever(lambda: host.fetch_munge_key(settings.resources.cluster_key))
    pool = _pool_of(binding, settings)
    release = RELEASES[version_in(binding)]
    _retry_forever(lambda: provide_slurm(host, release) or True)
    use_slurm(release)
    prepare_host(host, settings, cluster_key, spec := _host_spec(binding, settings, pool))
    if pool.gpus:  # A script may have installed the drivers.
        check_gpus(pool.gpus)
    if pool.efa:
        check_efa()
    keep_users_apart(Path(pool.scratch) if pool.scratch else None)
    storage = settings.config.storage.items()
    mounts = {name: str(Path(fs.mount).resolve()) for name, fs in storage if spec.mounts(fs)}
    files.write(paths.WATCHED, json.dumps({"mounts": mounts, "gpus": pool.gpus}))
    if spec.access_role:
        credentials.start_service(spec.access_role)
    write_task_prolog(settings.config)
    write_health_checks(settings.config)
    if fault := own_checks():
        raise HardwareError(fault.code, f"This node {fault.text}")

    if _has_lost_its_node(host, settings):
        print("slurmtide: this instance has lost its node, and stays out of the cluster")
        return
    _start_slurmd(host, binding, settings, pool)
    announce_instance(host.instance_id, binding["offering"]["instance_type"])
    print(f"slurmtide: {binding['node']} has joined")
    if settings.config.queues[pool.id.queue].on_idle == "stop":
        shorten_later_boots()
    with suppress(*AWS_ERRORS, CommandError):
        services = ("slurmtide-confirm", "slurmtide-monitor", "slurmtide-refresh.timer")
        run(["systemctl", "start", *services])
        refresh(host)


def _has_lost_its_node(host: Host, settings: Settings) -> bool:
    """The manager may have given up on a slow boot meanwhile."""
    # Only a kept instance runs on beside its successor, whose jobs its registration would end.
    if settings.config.health.keep_failed:
        return not _retry_forever(lambda: [_own_binding(host)])[0]
    with suppress(*AWS_ERRORS):
        return not _own_binding(host)
    return False


def _host_spec(binding: dict[str, Any], settings: Settings, pool: Pool) -> HostSpec:
    queue, offering = pool.id.queue, binding["offering"]
    return HostSpec(
        role="compute",
        name=binding["node"],
        zone=offering["zone"],
        scripts=settings.config.queues[queue].scripts,
        access_role=settings.resources.access_roles.get(f"queue/{queue}"),
        mounts=lambda file_system: file_system.serves(queue),
        variables={
            "QUEUE": queue,
            "POOL": pool.id.name,
            "INSTANCE_TYPE": offering["instance_type"],
        },
        before_users=admit_only_users_with_jobs,
        after_mounts=lambda: _set_up_hardware(pool),
    )


def _set_up_hardware(pool: Pool) -> None:
    if not pool.smt:
        take_siblings_offline()
    if pool.scratch:
        mount_scratch(Path(pool.scratch))


def _retry_forever(ask: Callable[[], _Answer | None]) -> _Answer:
    """There is no limit here: the manager ends a slow boot, and the watchdog a forgotten one."""
    pause, last_error = 0.2, ""
    while True:
        try:
            if answer := ask():
                return answer
        except AWS_ERRORS as error:
            if str(error) != last_error:
                print(f"slurmtide: trying again after: {error}")
            last_error = str(error)
        time.sleep(random.uniform(pause / 2, pause))
        pause = min(pause * 1.5, 3)


def _start_slurmd(host: Host, binding: dict[str, Any], settings: Settings, pool: Pool) -> None:
    controllers = ",".join(peer.address for peer in settings.resources.controllers)
    options = (
        f"-N {binding['node']} --conf-server {controllers} --instance-id {host.instance_id} "
        f"--instance-type {binding['offering']['instance_type']}"
    )
    files.write(paths.BIN / "peers", (paths.RESOURCES / "compute/peers.sh").read_text(), mode=0o755)
    variables = {"SLURMD_OPTIONS": options}
    if pool.vcpus_are_cores:
        describe_threads_as_cores(machine := paths.RUN / "machine.xml")
        variables |= {"HWLOC_XMLFILE": str(machine), "HWLOC_THISSYSTEM": "1"}
    files.write(paths.RUN / "slurmd.env", "".join(f'{k}="{v}"\n' for k, v in variables.items()))
    # After a reboot the true uptime serves. With -b it would be so short that Slurm could take a
    # late registration for another reboot, and the plugin's pings guard only new nodes from that.
    if not binding.get("joined_at"):
        files.write(paths.RUN / "first-start.env", "FIRST_START=-b\n")
    try:
        run(["systemctl", "start", "slurmd"], timeout=12 * 3600)
    except CommandError as error:
        log = run(["journalctl", "--boot", "--unit=slurmd", "--output=cat", "--lines=15"])
        raise CommandError(f"slurmd did not start:\n{log}") from error


if __name__ == "__main__":
    sys.exit(main())
