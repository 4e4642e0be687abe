"""What every host of the cluster has, whatever its role. All of it is safe to do again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import files, paths
from ..commands import run
from .accounts import set_accounts
from .host import Host
from .mounts import mount_all
from .naming import set_names
from .scripts import ScriptRunner
from .ssh import set_up_ssh


@dataclass(frozen=True, slots=True)
class Part:
    """The part that a host plays."""

    role: str
    name: str
    zone: str
    scripts: Mapping[str, list[dict[str, Any]]]
    access_role: str | None
    variables: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[Path, str] = field(default_factory=dict)
    after_mounts: Callable[[], None] = lambda: None


def prepare_host(host: Host, settings: dict[str, Any], cluster_key: str, part: Part) -> None:
    paths.RUN.mkdir(exist_ok=True)
    run(["nft", "--file", paths.RESOURCES / "root-only.nft"])
    set_up_ssh(cluster_key)  # First, so that an admin can look into whatever fails below.
    set_names(part.name, settings)
    set_accounts(settings["config"])

    changed = files.write(Path("/etc/munge/munge.key"), cluster_key, mode=0o400, owner="munge")
    run(["systemctl", "restart" if changed else "start", "munge"])

    facts = {
        "CLUSTER": host.cluster,
        "REGION": host.region,
        "INSTANCE_ID": host.instance_id,
        "ROLE": part.role,
        "HOST": part.name,
        "ZONE": part.zone,
        **part.variables,
    }
    variables = {f"SLURMTIDE_{key}": value for key, value in facts.items()}
    scripts = ScriptRunner(host, variables, part.access_role)
    addresses = settings["resources"]["storage_addresses"]
    shared = {
        Path(each["mount"]): addresses[name][part.zone]
        for name, each in settings["config"]["storage"].items()
    }
    scripts.run("on_start", part.scripts["on_start"])
    mount_all({**part.mounts, **shared})
    part.after_mounts()
    scripts.run("on_ready", part.scripts["on_ready"])
