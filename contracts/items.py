"""The items of the cluster's DynamoDB table that more than one program uses.

The manager's own are in `runtime/manager/records.py`. Kinds, ids and fields are stored, and other
releases read them.
"""

import json
from typing import Any, NotRequired, TypedDict

FORMAT = 1

SETTINGS, REGION, BINDING, SSH_KEY = "settings", "region", "binding", "ssh-key"
BOOT_FAILURE, HEALTH, REQUEST, REPLY = "boot-failure", "health", "request", "answer"
REPLACED_RECORDS = "replaced-records"  # What a restore has kept of the embedded database.
WARMED = "warmed"  # A prewarmed instance says that it may be stopped.

DESIRED, APPLIED = (SETTINGS, "desired"), (SETTINGS, "applied")
HOST_KEY, REST_CA = (SETTINGS, "host-key"), (SETTINGS, "rest-ca")
# When the cluster takes up a database server, its host asks for the embedded database's records.
RECORDS_WANTED, RECORDS_SENT = ("accounting-verdict", "records"), (SETTINGS, "records")
# An upgrade of Slurm: what the first controller asks of the accounting host, and what it has kept.
SLURMDBD_ORDER, SLURM_BACKUP = (SETTINGS, "slurmdbd-order"), (SETTINGS, "slurm-backup")
# Who may ask for `status` may send any command. A restore takes the right to write this too.
SLURM_MOVE = ("slurm-move", "wanted")
EMBEDDED_SCHEMA, SERVER_SCHEMA = (SETTINGS, "schema"), ("accounting-verdict", "schema")
DESTROYED = ("destroyed", "nodes")


class Desired(TypedDict):
    key: str  # Of the settings document, in the bucket.
    revision: str  # It tells a second deploy of the same document from the first.
    is_rollback: NotRequired[bool]  # Slurm then keeps its release, whatever the document says.
    slurm: NotRequired[str]  # A release in place of the document's. A lower one is a restore.


class Applied(TypedDict):
    key: str
    retired: dict[str, str]  # Lists of nodes, by the key of the settings that define them.
    queues: list[str]  # Removed ones that have no nodes of their own.
    regions: NotRequired[dict[str, Any]]
    slurm: NotRequired[str]  # The release that the controllers run.


class ApplyResult(TypedDict):
    """What a deploy waits for from each static host."""

    revision: str
    status: str  # applied or rejected
    reason: str
    instance: str


class RecordsSent(TypedDict):
    revision: str  # Of the deploy in which they were wanted.
    has_records: bool


class SlurmdbdOrder(TypedDict):
    revision: str
    former: str  # The controllers' release of Slurm.
    wanted: str


class SlurmMove(TypedDict):
    request: str
    version: str


class SlurmBackup(TypedDict):
    version: str  # The release that it is of.
    upgraded_to: str
    time: float


class Schema(TypedDict):
    """Which release of Slurm an accounting database is of."""

    version: str
    backup: str  # The name of the one from before its last conversion, if there is any.
    is_torn: bool  # It is being converted or put back, so only that backup counts.


def report_kind(role: str) -> str:
    """A role writes only items of this kind, so it needs no right to write settings."""
    return f"{role}-verdict"


OTHER_REPORTS = (report_kind("login"), report_kind("accounting"))


def result_key(host: str) -> tuple[str, str]:
    role = host.partition("-")[0]
    return (SETTINGS, f"verdict/{host}") if role == "controller" else (report_kind(role), host)


def daemons_key(host: str) -> tuple[str, str]:
    return report_kind(host.partition("-")[0]), f"{host}/daemons"


def ssh_grant_key(instance_id: str, user: str, fingerprint: str) -> tuple[str, str]:
    return SSH_KEY, f"{instance_id} {user} {fingerprint}"


def encode_key(kind: str, id_: str) -> dict[str, Any]:
    return {"kind": {"S": kind}, "id": {"S": id_}}


def encode_item(kind: str, id_: str, data: object) -> dict[str, Any]:
    return encode_key(kind, id_) | {"format": {"N": str(FORMAT)}, "data": {"S": json.dumps(data)}}
