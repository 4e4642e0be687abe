"""Fixed-size Auto Scaling groups, which replace instances that stop or terminate."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..ec2.launch import Capacity, Order
from ..ec2.model import Ec2
from ..ec2.types import LIVE, Instance
from ..errors import ApiError
from ..iam.roles import LINKED_ROLES, SCALING_SERVICE, Roles
from ..iam.sessions import Session
from .disk_keys import terminate_if_key_is_denied

_SECONDS_BETWEEN_TRIES = 2


@dataclass(frozen=True, slots=True)
class GroupSettings:
    template: dict[str, Any]
    size: int
    zones: list[str]
    tags: dict[str, str]


class ScalingGroup:
    def __init__(self, ec2: Ec2, region: str, settings: GroupSettings) -> None:
        """An account's first group creates the service-linked role that all groups launch as."""
        (roles := Roles(region)).make_linked_role(SCALING_SERVICE)
        role = roles.named(LINKED_ROLES[SCALING_SERVICE])
        assert role
        self._launcher = Session(role, "AutoScaling")
        self._ec2 = ec2
        self._settings = settings
        self._members: list[Instance] = []
        self._next_try = 0.0

    def change(self, settings: GroupSettings) -> None:
        """A new template and new tags are for future launches. Members stay as they are."""
        with self._ec2.lock:
            self._ec2.dependencies.template(settings.template)  # Raises if there is none.
            self._settings = settings
            for member in self._members[settings.size :]:
                self._ec2.terminate_gracefully(member)

    def fill(self) -> None:
        """Raises ApiError if EC2 rejects the launch."""
        ec2 = self._ec2
        with ec2.lock:
            for member in self._members:
                if member.state not in LIVE:
                    ec2.terminate(member)
            self._members = [current for current in self._members if current.state != "terminated"]
            while len(self._members) < self._settings.size:
                template = ec2.dependencies.template(self._settings.template)
                order = Order(
                    template,
                    template.get("InstanceType", ""),
                    None,
                    "on-demand",
                    self._settings.tags,
                )
                instance = Capacity(ec2).take(order)
                if instance.subnet.zone not in self._settings.zones:
                    raise ApiError(
                        "ValidationError", "The network interface is not in the group's zones."
                    )
                ec2.start(instance)
                self._members.append(instance)
                terminate_if_key_is_denied(ec2, [instance], self._launcher)

    def heal(self) -> None:
        if self._ec2.clock() >= self._next_try:
            self._next_try = self._ec2.clock() + _SECONDS_BETWEEN_TRIES
            with suppress(ApiError):
                self.fill()

    def empty(self) -> bool:
        """Terminate every member. Returns whether they have all gone."""
        with self._ec2.lock:
            self._settings = replace(self._settings, size=0)
            for member in self._members:
                self._ec2.terminate_gracefully(member)
            return all(member.state == "terminated" for member in self._members)
