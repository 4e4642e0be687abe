"""Holds the deploy until every controller and login node has applied the desired settings."""

import json
import time
from typing import Any

from .instances import BOOT_FAILED, console_tail
from .responding import Request, StepError, client, custom_resource

_POLLS_FOR_EACH_CONSOLE_READ = 10


@custom_resource
def handler(request: Request) -> None:
    if request.deleting:
        return
    try:
        _wait(request)
    except StepError:
        # A failed rollback would lock the stack against the very deploy that mends it.
        stacks = client("cloudformation").describe_stacks(StackName=request.stack_id)["Stacks"]
        if "ROLLBACK" not in stacks[0]["StackStatus"]:
            raise


def _wait(request: Request) -> None:
    dynamodb, ec2 = client("dynamodb"), client("ec2")
    table, cluster = request.properties["Table"], request.properties["Cluster"]
    revision = _read(dynamodb, table, "settings", "desired")["revision"]
    polls = 0
    for name in request.properties["Hosts"]:
        role, key = name.partition("-")[0], verdict_key(name)
        while (verdict := _read(dynamodb, table, *key)).get("revision") != revision:
            polls += 1
            if request.out_of_time or polls % _POLLS_FOR_EACH_CONSOLE_READ == 0:
                console = console_tail(ec2, cluster, role)
                if BOOT_FAILED in console:
                    raise StepError(f"{name} failed to boot. Its console ends:\n{console}")
                if request.out_of_time:
                    raise StepError(f"{name} did not answer in time. Its console ends:\n{console}")
            time.sleep(1)
        if verdict["status"] != "applied":
            raise StepError(f"{name} rejected the settings: {verdict['reason']}")


def verdict_key(host: str) -> tuple[str, str]:
    """A login node's is of a kind of its own, so that it need not be let write any settings."""
    return ("login-verdict", host) if host.startswith("login") else ("settings", f"verdict/{host}")


def _read(dynamodb: Any, table: str, kind: str, name: str) -> dict[str, str]:
    key = {"kind": {"S": kind}, "id": {"S": name}}
    item = dynamodb.get_item(TableName=table, Key=key, ConsistentRead=True).get("Item")
    return json.loads(item["data"]["S"]) if item else {}
