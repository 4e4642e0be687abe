"""Every key of the cluster file, with its rule, its default and its meaning."""

from types import MappingProxyType
from typing import Any

from schema import Literal, Optional

from . import values
from .duration import Duration
from .launch_data import LaunchData
from .model import Market, Scaling

_UNSET: Any = object()


def _required(name: str, meaning: str) -> Literal:
    return Literal(name, description=meaning)


def _optional(name: str, meaning: str, default: Any = _UNSET) -> Optional:
    key = Literal(name, description=meaning)
    return Optional(key) if default is _UNSET else Optional(key, default=default)


class Shorthand(dict[Any, Any]):
    """A section that may be written as the value of its first key alone."""


class Repeatable(list[Any]):
    """A list that may hold one value twice."""


SCRIPT = Shorthand(
    {
        _required("path", "A file beside this one, or an s3:// address"): values.script_path,
        _optional("args", "Its arguments", ()): Repeatable([values.argument]),
        _optional("timeout", "How long it may take", Duration.parse("5m")): (
            values.duration("1s", "1h")
        ),
    }
)

BUCKET_PATH = Shorthand(
    {
        _required("path", "A bucket, or a folder or object in one"): values.bucket_path,
        _optional("write", "Whether it may be changed too", False): values.boolean,
    }
)

# For every role that a host can have.
HOST = {
    _optional("scripts", "Programs that root runs at each boot"): {
        _optional("on_start", "Before the storage is mounted", ()): [SCRIPT],
        _optional("on_ready", "Before Slurm starts", ()): [SCRIPT],
    },
    _optional("aws_access", "What jobs and scripts may do in AWS"): {
        _optional("s3", "Where in S3 they may read", ()): [BUCKET_PATH],
        _optional("policies", "Managed IAM policies", ()): [values.policy_arn],
    },
}

# A pool inherits these from its queue, so their defaults apply only after that.
POOL_DEFAULTS = {
    "min": 0,
    "max": 10,
    "spare": 0,
    "markets": (Market.ON_DEMAND,),
    "reservation": None,
    "spot_max_price": None,
    "placement_group": False,
    "disk_gib": 40,
    "launch_overrides": MappingProxyType({}),
}
POOL = {
    _optional("instance_types", "Types to launch, in order of preference"): [values.instance_type],
    _optional("min", "Static nodes, which stay up"): values.whole(0, 50_000),
    _optional("max", "The most nodes at one time"): values.whole(1, 50_000),
    _optional("spare", "Idle nodes to keep ready"): values.whole(0, 50_000),
    _optional("markets", "Where to buy, in order"): [values.one_of("market", list(Market))],
    _optional("zones", "Where to launch, in order of preference"): [values.zone],
    _optional("reservation", "A capacity reservation or Capacity Block"): values.reservation,
    _optional("spot_max_price", "The most dollars an hour for a Spot node"): values.price,
    _optional("placement_group", "Whether to keep nodes close together"): values.boolean,
    _optional("disk_gib", "Size of each node's root disk"): values.whole(8, 16_384),
    _optional("launch_overrides", "Further launch template data"): LaunchData(),
}

QUEUE = {
    _optional("default", "Whether jobs that name no partition go here"): values.boolean,
    _optional("idle_timeout", "How long an idle node stays up", Duration.parse("5m")): (
        values.duration("1s", "365d", never=True)
    ),
    _optional("boot_timeout", "How long a node may take to join", Duration.parse("15m")): (
        values.duration("10s", "12h")
    ),
    _optional(
        "scaling", "What to do when only some of a job's nodes fit", Scaling.ALL_OR_NOTHING
    ): (values.one_of("way of scaling", list(Scaling))),
    _optional("on_idle", "What becomes of an idle node's instance", "terminate"): (
        values.one_of("choice", ["terminate", "stop"])
    ),
    _optional("max_stopped", "How long a stopped instance is kept", Duration.parse("1h")): (
        values.duration("1s", "365d")
    ),
    _optional("spot_signal", "The signal for jobs on a Spot notice", None): values.or_none(
        values.one_of("signal", ["HUP", "INT", "QUIT", "TERM", "URG", "USR1", "USR2", "XCPU"])
    ),
    **HOST,
    _required("pools", "Sets of interchangeable nodes"): {values.label("pool name"): POOL},
    **POOL,
}

HEALTH = {
    _optional("capacity_hold", "How long what EC2 refused is left alone", Duration.parse("30s")): (
        values.duration("1s", "1h")
    ),
    _optional("boot_failures", "Failures in a row that open a pool's breaker", 10): values.whole(
        1, 1000
    ),
    _optional(
        "keep_failed", "How long one failed instance of a pool is kept", None
    ): values.or_none(values.duration("1s", "12h")),
    _optional(
        "ec2_checks", "Whether to act on EC2's status checks and events", True
    ): values.boolean,
    _optional("controller_loss", "When a node with no controller ends", Duration.parse("15m")): (
        values.duration("10s", "7d")
    ),
}

NETWORK = {
    _optional("cidr", "The VPC's addresses", "10.20.0.0/16"): values.vpc_range,
    _optional("zones", "Availability zones, in order of preference"): [values.zone],
    _optional("domain", "The private DNS zone that holds node names"): values.domain,
}

CONTROLLERS = {
    _optional("instance_type", "The controller's type", "m6i.large"): values.instance_type,
    _optional("disk_gib", "Size of the controller's root disk", 40): values.whole(8, 16_384),
    **HOST,
}

ACCESS = {
    _optional("ssh_key", "An EC2 key pair for the admin account", None): values.key_pair,
    _optional("ssh_from", "Address ranges that may reach SSH", ()): [values.address_range],
    _optional("connect_endpoint", "What `slurmtide ssh` tunnels through", "create"): (
        values.connect_endpoint
    ),
}

GROUP = {_required("gid", "The group's number"): values.account_id}

USER = {
    _required("uid", "The number of the user, and of the user's own group"): values.account_id,
    _optional("groups", "Further groups, from `groups`", ()): [values.account_name],
    _optional("sudo", "Whether the user may become root on every host", False): values.boolean,
}

FILE_SYSTEM = {
    _required("type", "The kind of file system"): values.one_of("storage type", ["efs"]),
    _required("mount", "Where every host mounts it"): values.mount_point,
}

SLURM = {
    _optional("settings", "Lines for slurm.conf"): {values.setting_name: values.setting_value},
    _optional("cgroup", "Lines for cgroup.conf"): {values.setting_name: values.setting_value},
}

CLUSTER = {
    _optional("version", "The version of the file format", 1): values.version,
    _required("name", "The name of the cluster and of its stacks"): values.cluster_name,
    _required("region", "The AWS region"): values.region,
    _optional("tags", "Tags for every resource"): {values.tag_key: values.tag_value},
    _optional("network", "The VPC that slurmtide makes"): NETWORK,
    _optional("access", "How admins reach the hosts"): ACCESS,
    _optional("controllers", "The host that runs slurmctld and the manager"): CONTROLLERS,
    _optional("groups", "Unix groups, on every host"): {values.account_name: GROUP},
    _optional("users", "Unix users, on every host"): {values.account_name: USER},
    _optional("storage", "Shared file systems"): {values.label("storage name"): FILE_SYSTEM},
    _required("queues", "Slurm partitions"): {values.queue_name: QUEUE},
    _optional("health", "How shortages and sick nodes are handled"): HEALTH,
    _optional("slurm", "Slurm's own settings"): SLURM,
}
