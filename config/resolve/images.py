"""Resolves the images, and refuses those that cannot serve the hosts that name them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from ..catalog.operating_systems import DEBIAN, SYSTEMS
from ..errors import KeyPath, Report, suggestion
from ..model import Config, Image
from ..validators.aws_values import is_ami
from .hosts import HostKeys

_MAX_IMAGES = 20  # Each takes one of a stack's 200 parameters.
_FEATURES = {"efa": "EFA driver", "lustre": "Lustre client", "nvidia": "NVIDIA driver"}


def systems_with(feature: str) -> str:
    *most, last = (name for name, system in SYSTEMS.items() if getattr(system, feature))
    return f"{', '.join(most)} or {last}"


@dataclass(frozen=True, slots=True)
class Images:
    by_name: Mapping[str, Image]
    report: Report

    def check_use(self, name: str | None, architecture: str, user: str, path: KeyPath) -> None:
        """`user` is the instance type that is to boot it."""
        if not name or is_ami(name) or self.report.has_error(("images", name)):
            return
        if not (image := self.by_name.get(name)):
            hint = suggestion(name, self.by_name, "Add it under images, or write an AMI's id.")
            self.report.add(path, f'no image "{name}". {hint}')
        elif image.architecture != architecture:
            self.report.add(
                path,
                f"the image {name} is for {image.architecture}, and {user} is {architecture}. "
                f"Name an image with arch: {architecture}.",
            )

    def check_debian(self, name: str | None, path: KeyPath) -> None:
        if (image := self.by_name.get(name or "")) and image.os != DEBIAN:
            message = f"this host runs only on Debian, and the image {name} is {image.os}."
            self.report.add(path, f"{message} Name an image with os: {DEBIAN}.")

    def missing_feature(self, name: str | None, feature: str, consequence: str) -> str | None:
        """The error and fix if the image lacks this feature. A user's own AMI is not checked."""
        if name is None:
            image = None
        elif self.report.has_error(("images", name)) or not (image := self.by_name.get(name)):
            return None
        if image and getattr(image, feature):
            return None
        problem = f"has no {_FEATURES[feature]}, so {consequence}."
        if image and getattr(image.system, feature):
            return f"the image {name} {problem} Add {feature}: true to it."
        fix = f"Name an image with {feature}: true, and os: {systems_with(feature)}."
        return f"Debian {problem} {fix}"


def unsupplied_pools(config: Config) -> Iterator[tuple[KeyPath, str]]:
    """Those whose nodes would compile Slurm at each boot, with the error and its fix."""
    release, built_for = config.slurm.release, config.controllers.architecture
    for pool in config.pools():
        is_supplied = release.is_the_systems or pool.image or pool.architecture == built_for
        if not (is_supplied or pool.is_copy):
            own = ("select",) if pool.is_selected else ("pools", pool.id.name)
            yield (
                ("queues", pool.id.queue, *own, "image"),
                f"is missing. The controllers build Slurm {release.version} for {built_for}, so "
                f"each {pool.architecture} node would compile it as it boots. Name one of `images` "
                f"that has arch: {pool.architecture}.",
            )


def resolve_images(data: Mapping[str, Any], hosts: HostKeys, report: Report) -> Images:
    if len(data) > _MAX_IMAGES:
        report.add(("images",), f"a cluster takes {_MAX_IMAGES} images. Remove some.")
    images = {}
    for name, keys in data.items():
        path = ("images", name)
        own = {key: value for key, value in keys.items() if key not in ("arch", "script")}
        script = keys["script"] and hosts.script(keys["script"], (*path, "script"))
        images[name] = image = Image(name=name, architecture=keys["arch"], script=script, **own)
        for feature, what in _FEATURES.items():
            lacks = keys[feature] and not getattr(image.system, feature)
            if lacks and not report.has_error((*path, "os")):
                message = f"{image.system.title} has no {what}. Use os: {systems_with(feature)}."
                report.add((*path, feature), message)
    return Images(MappingProxyType(images), report)
