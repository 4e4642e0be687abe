"""Puts one settings document in force, or leaves the old one so.

The agent of any release runs this from the release that the document names, so the command line is
fixed: the document's key in; out, exit code 0, 75 for a new try, or another with the reason.
"""

import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ...config.names import EFS_OPTIONS, controller_name
from .. import files, paths
from ..aws.clients import AWS_ERRORS, error_code
from ..commands import CommandError, run
from ..node.accounts import make_homes
from ..node.host import Host
from ..node.mounts import Mount
from ..node.preparing import Part, prepare_host
from ..node.ssh import public_host_key
from ..node.synced_accounts import all_accounts
from ..settings import Settings, parse_settings
from .layout import controller_files
from .retiring import retired_nodes, retired_queues, spent

_SLURM = {"SLURM_CONF": str(paths.SLURM_CONF)}


def main(key: str) -> int:
    try:
        _apply(Host.this(), key)
    except AWS_ERRORS as error:
        print(error)
        return 1 if error_code(error) == "ResourceNotFoundException" else os.EX_TEMPFAIL
    except CommandError as error:
        print(error)
        return 1
    return 0


def _apply(host: Host, key: str) -> None:
    fetch = cache(host.fetch_settings)

    def document_of(applied: Mapping[str, Any]) -> dict[str, Any]:
        earlier = [
            {"key": old, "config": fetch(old)["config"], "nodes": nodes}
            for old, nodes in sorted(applied["retired"].items())
        ]
        return fetch(applied["key"]) | {"retired": earlier, "retired_queues": applied["queues"]}

    applied = {"key": key, "retired": {}, "queues": []}
    if before := host.table.get("settings", "applied"):
        change = parse_settings(document_of(before)), parse_settings(fetch(key)), spent()
        applied |= {"retired": retired_nodes(*change), "queues": retired_queues(*change)}
    document = document_of(applied)
    settings = parse_settings(document)
    new = controller_files(settings) | {paths.SETTINGS: json.dumps(document)}
    _check_syntax(new[paths.SLURM_CONF])
    _prepare(host, document, settings)
    _activate_or_restore(new)
    host.table.put("settings", "applied", applied)


def _prepare(host: Host, document: dict[str, Any], settings: Settings) -> None:
    name = controller_name(host.slot)
    zone = next(each.zone for each in settings.resources.controllers if each.name == name)
    state_address = settings.resources.state_addresses[zone]

    def after_mounts() -> None:
        make_homes(all_accounts(host, document["config"]))
        state = paths.SLURM_STATE / "state"
        state.mkdir(mode=0o700, exist_ok=True)
        shutil.chown(state, "slurm", "slurm")

    part = Part(
        role="controller",
        name=name,
        zone=zone,
        scripts=document["config"]["controllers"]["scripts"],
        access_role=document["resources"]["access_roles"].get("controller"),
        # What only some queues need must not be able to keep a controller from starting.
        uses=lambda each: each["queues"] is None and each["type"] != "lustre",
        own_mounts=(Mount(paths.SLURM_STATE, f"{state_address}:/", "nfs4", EFS_OPTIONS),),
        after_mounts=after_mounts,
    )
    cluster_key = host.fetch_cluster_key(document)
    host.table.put("settings", "host-key", {"key": public_host_key(cluster_key)})
    prepare_host(host, document, cluster_key, part)


def _activate_or_restore(new: Mapping[Path, str]) -> None:
    old = {path: path.read_text() for path in new if path.exists()}
    try:
        _activate(new)
    except CommandError:
        with suppress(CommandError):
            if paths.SETTINGS in old:
                _activate(old)
            else:
                paths.SETTINGS.unlink()
                run(["systemctl", "stop", "slurmtide-manager", "slurmctld"])
        raise


def _check_syntax(slurm_conf: str) -> None:
    """Every Slurm command parses the file first, and this one then asks no daemon."""
    with tempfile.TemporaryDirectory() as staging:
        staged = Path(staging, "slurm.conf")
        staged.write_text(slurm_conf)
        try:
            run(["scontrol", "show", "hostnames", "none"], env={"SLURM_CONF": str(staged)})
        except CommandError as error:
            words = str(error).partition(" failed: ")[2].replace(f"{staging}/", "")
            raise CommandError(f"Slurm cannot read its configuration: {words or error}") from None


def _activate(contents: Mapping[Path, str]) -> None:
    changed = [
        files.write(path, text, mode=0o755 if text.startswith("#!") else 0o644)
        for path, text in contents.items()
    ]
    run(["systemctl", "daemon-reload"])
    if any(changed) and _is_active("slurmctld"):
        _with_log("slurmctld", ["scontrol", "reconfigure"])
    else:
        _with_log("slurmctld", ["systemctl", "start", "slurmctld"])
    # slurmctld says that it is ready before it has loaded all its plugins and its state.
    _with_log("slurmctld", ["scontrol", "show", "partitions"])
    verb = "restart" if any(changed) else "start"
    _with_log("slurmtide-manager", ["systemctl", verb, "slurmtide-manager"])


def _is_active(unit: str) -> bool:
    return run(["systemctl", "show", "--property=ActiveState", "--value", unit]).strip() == "active"


def _with_log(unit: str, argv: list[str]) -> None:
    """Run a command that starts a unit. Its failure says little, so add what the unit logged."""
    since = int(time.time()) - 5
    try:
        run(argv, timeout=120, env=_SLURM)
    except CommandError as error:
        run(["journalctl", "--sync"])
        journal = run(["journalctl", f"--unit={unit}", f"--since=@{since}", "--output=cat"])
        log = journal.splitlines()
        telling = [line for line in log if re.search("error|fatal", line, re.IGNORECASE)] or log
        words = "\n".join(list(dict.fromkeys(telling))[-8:])
        raise CommandError(f"{unit} did not start: {words or error}") from None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
