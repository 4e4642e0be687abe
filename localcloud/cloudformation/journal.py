"""A stack's status, its events, and the last word on each of its resources."""

import logging
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from .resource import REFUSALS

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, stack_id: str, stack_name: str) -> None:
        self.events: list[dict[str, Any]] = []
        self.listed: dict[str, dict[str, Any]] = {}
        self.status, self.reason = "", ""
        self._id, self._name = stack_id, stack_name

    def set_status(self, status: str, reason: str = "") -> None:
        self.status, self.reason = status, reason
        self._add(self._name, self._id, "AWS::CloudFormation::Stack", status, reason)

    def note(self, name: str, kind: str, physical_id: str, status: str, reason: str = "") -> None:
        event = self._add(name, physical_id, kind, status, reason)
        # What a clean-up deletes is no longer the stack's, though it may share a logical id.
        if "CLEANUP" not in self.status:
            self.listed[name] = event

    def attempt(
        self,
        operation: str,
        name: str,
        kind: str,
        physical_id: Callable[[], str],
        work: Callable[[], object],
    ) -> bool:
        """Tell of a piece of work on a resource. Returns whether it succeeded."""
        self.note(name, kind, physical_id(), f"{operation}_IN_PROGRESS")
        try:
            work()
        except Exception as error:
            if not (expected := isinstance(error, REFUSALS)):
                log.exception("%s of %s crashed", operation, name)
            reason = str(error) if expected else repr(error)
            self.note(name, kind, physical_id(), f"{operation}_FAILED", reason)
            return False
        self.note(name, kind, physical_id(), f"{operation}_COMPLETE")
        return True

    def _add(
        self, name: str, physical_id: str, kind: str, status: str, reason: str
    ) -> dict[str, Any]:
        event = {
            "StackId": self._id,
            "StackName": self._name,
            "EventId": str(uuid.uuid4()),
            "Timestamp": datetime.now(UTC),
            "LogicalResourceId": name,
            "PhysicalResourceId": physical_id,
            "ResourceType": kind,
            "ResourceStatus": status,
            "ResourceStatusReason": reason or None,
        }
        self.events.append(event)
        return event
