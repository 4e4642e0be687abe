"""Blocks the deploy until every static host has applied the desired settings."""

import time
from typing import Any

from ..contracts.items import DESIRED, result_key
from ..contracts.names import BOOT_FAILED
from .instances import console_tail
from .items import get_item
from .responding import Request, StepError, client, custom_resource

_POLLS_FOR_EACH_CONSOLE_READ = 10


@custom_resource
def handler(request: Request) -> None:
    if request.deleting:
        return
    try:
        _wait(request)
    except StepError:
        if "Earlier" in request.properties:  # It only adds time. The last one decides.
            return
        # A failed rollback would lock the stack against the very deploy that fixes it.
        if not request.is_rollback():
            raise


def _wait(request: Request) -> None:
    dynamodb, ec2 = client("dynamodb"), client("ec2")
    cluster = request.properties["Cluster"]
    revision = get_item(dynamodb, request, *DESIRED)["revision"]
    waiting, polls = list(request.properties["Hosts"]), 0
    while True:
        # All are checked each time: one may wait for another that has failed.
        for name in list(waiting):
            result = get_item(dynamodb, request, *result_key(name))
            if result.get("revision") == revision:
                if result["status"] != "applied":
                    raise StepError(f"{name} rejected the settings: {result['reason']}")
                waiting.remove(name)
        if not waiting:
            return
        polls += 1
        if request.out_of_time or polls % _POLLS_FOR_EACH_CONSOLE_READ == 0:
            _check_consoles(ec2, cluster, waiting, request.out_of_time)
        time.sleep(1)


def _check_consoles(ec2: Any, cluster: str, hosts: list[str], is_late: bool) -> None:
    consoles = {name: console_tail(ec2, cluster, name) for name in hosts}
    for name, console in consoles.items():
        if BOOT_FAILED in console:
            raise StepError(f"{name} failed to boot. Its console ends:\n{console}")
    if is_late:
        name = min(hosts)  # Login nodes wait for controllers, and those for the accounting host.
        raise StepError(f"{name} did not answer in time. Its console ends:\n{consoles[name]}")
