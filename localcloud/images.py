"""Debian's published images: the first release of each architecture, and any that follow."""

import time
from dataclasses import dataclass, replace

from .constants import IMAGE_ARCHITECTURES, PUBLIC_IMAGES


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    parameter: str
    architecture: str
    release: int
    published: float


class Images:
    def __init__(self) -> None:
        self.by_id: dict[str, Image] = {}
        self.by_parameter: dict[str, Image] = {}
        self._releases = 0
        self.publish()

    def publish(self) -> None:
        """The public parameters move on to new images. The older ones can still be launched."""
        images = [
            Image(
                id=first.replace("000000", f"{self._releases:06x}"),
                parameter=parameter,
                architecture=IMAGE_ARCHITECTURES[first],
                release=self._releases + 1,
                published=time.time(),
            )
            for parameter, first in PUBLIC_IMAGES.items()
        ]
        self._releases += 1
        self.by_id = self.by_id | {each.id: each for each in images}
        self.by_parameter = {each.parameter: each for each in images}

    def adopt(self, image_id: str, architecture: str) -> None:
        """Know an AMI of another account. It boots as Debian, as all do."""
        like = next(each for each in self.by_id.values() if each.architecture == architecture)
        self.by_id = {image_id: replace(like, id=image_id)} | self.by_id
