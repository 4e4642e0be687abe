"""What a compute node takes from the config as it boots, and keeps until it ends."""

import hashlib
import json
from dataclasses import astuple
from typing import Any

from .catalog.slurm_releases import FIRST
from .model import Config, Pool
from .model.keys import keys_of
from .model.updates import drains


def node_setup(config: Config, pool: Pool) -> dict[str, Any]:
    """By the keys' names. A change to any of these drains the pool's nodes, and replaces them."""
    queue = config.queues[pool.id.queue]
    # A key at its default is None, so that a release which adds one drains nothing by itself.
    declared = {
        name: None if (value := getattr(pool, name)) == key.default else _or_off(value)
        for name, key in keys_of(Pool)
        if key.on_update is drains
    }
    return declared | {
        "disk_gib": pool.disk_gib,
        "subnets": sorted(subnet.id for subnet in pool.subnets),
        "security_groups": sorted(pool.security_groups),
        "gpus": pool.gpus,
        "jobs' private folders": pool.tmp_disk_mib is not None,
        "scripts": [
            [(script.digest or script.path, script.args) for script in stage]
            for stage in (queue.scripts.on_start, queue.scripts.on_ready)
        ],
        # What the role allows can change under a node. Whether there is one cannot.
        "aws_access": bool(queue.aws_access),
        "access.ssh_key": config.regions.get(pool.region, config.access).ssh_key,
        "storage": {
            name: (storage.mount, storage.all_options, storage.id or storage.source)
            for name, storage in config.storage.items()
            if storage.serves(pool.id.queue)
        },
        "slurm.version": config.slurm.release != FIRST and config.slurm.version,
        "/apps": any(storage.holds_apps for storage in config.storage.values()),
        "network.proxy": config.network.proxy and [config.network.proxy, *config.network.no_proxy],
        "directory": config.directory and astuple(config.directory),
    }


def _or_off(value: Any) -> Any:
    return "off" if value in (False, None) else value


def setup_digest(config: Config, pool: Pool, *, has_job_role: bool = False) -> str:
    """The table stores this. `has_job_role` is for a role that a CDK app has added."""
    setup = node_setup(config, pool) | ({"aws_access": True} if has_job_role else {})
    text = json.dumps({k: v for k, v in setup.items() if v}, sort_keys=True, default=dict)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
