"""The custom resource protocol: whatever happens, CloudFormation gets an answer."""

import json
import time
import traceback
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import boto3
from botocore.config import Config

_MAX_REPLY_BYTES = 4096
_SECONDS_TO_ANSWER = 45


class StepError(Exception):
    """The message becomes the reason that the deploy shows."""


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    stack_id: str
    deleting: bool
    properties: dict[str, Any]
    deadline: float

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def is_rollback(self) -> bool:
        stacks = client("cloudformation").describe_stacks(StackName=self.stack_id)["Stacks"]
        return "ROLLBACK" in stacks[0]["StackStatus"]


def client(service: str, region: str | None = None) -> Any:
    config = Config(
        retries={"mode": "standard", "max_attempts": 5}, connect_timeout=5, read_timeout=20
    )
    return boto3.client(service, region, config=config)


def custom_resource(
    step: Callable[[Request], dict[str, str] | None],
) -> Callable[[dict[str, Any], Any], None]:
    def handler(event: dict[str, Any], context: Any) -> None:
        seconds = context.get_remaining_time_in_millis() / 1000 - _SECONDS_TO_ANSWER
        deleting, deadline = event["RequestType"] == "Delete", time.monotonic() + seconds
        properties = event["ResourceProperties"]
        request = Request(event["RequestId"], event["StackId"], deleting, properties, deadline)
        try:
            outcome = {"Status": "SUCCESS", "Data": step(request) or {}}
        except Exception as error:  # noqa: BLE001 (silence would hang the stack)
            traceback.print_exc()
            prefix = "" if isinstance(error, StepError) else f"{type(error).__name__}: "
            outcome = {"Status": "FAILED", "Reason": f"{prefix}{error}"}
        _answer(event, outcome)

    return handler


def _answer(event: dict[str, Any], outcome: dict[str, Any]) -> None:
    reply = outcome | {key: event[key] for key in ("StackId", "RequestId", "LogicalResourceId")}
    # A new id would make CloudFormation send Delete for the old one, in the midst of an update.
    reply["PhysicalResourceId"] = event.get("PhysicalResourceId", event["LogicalResourceId"])
    while len(body := json.dumps(reply).encode()) > _MAX_REPLY_BYTES:
        reason = reply["Reason"]
        reply["Reason"] = f"{reason[:200]} ... {reason[300:]}"
    # The URL is signed for an empty content type.
    request = urllib.request.Request(event["ResponseURL"], body, {"Content-Type": ""}, method="PUT")
    for attempts_left in reversed(range(4)):
        try:
            with urllib.request.urlopen(request, timeout=5):
                return
        except OSError:
            if not attempts_left:
                raise
            time.sleep(1)
