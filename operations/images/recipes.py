"""What goes into an image. An AMI is tagged with its recipe's digest, to detect staleness."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from ...config.catalog.operating_systems import DEBIAN
from ...config.local_files import read_script
from ...config.model import Config, Image
from ...contracts.names import split_s3_address
from ...errors import BadInputError
from ...resources.rendering import FOLDER as RESOURCES
from ...script_text import runnable
from ..aws.account import Account, aws_errors

INSTALL_SECONDS = 2 * 3600

_DEFAULT_DISK_GIB = 40
_FEATURES = ("containers", "efa", "lustre", "nvidia")
_MAX_SCRIPT_BYTES = 64 * 1024 * 1024
_TRIM = RESOURCES / "trim.sh"


@dataclass(frozen=True, slots=True)
class Recipe:
    image: Image
    install_args: tuple[str, ...]  # For install.sh.
    script: bytes | None
    # No host can have a smaller disk than its AMI, so this is the smallest disk that boots it.
    disk_gib: int
    digest: str

    @property
    def compiles_slurm(self) -> bool:
        return self.image.os != DEBIAN or any(w.startswith("slurm-") for w in self.install_args)

    @property
    def seconds(self) -> float:
        return INSTALL_SECONDS + (self.image.script.timeout if self.image.script else 0)

    def bundle(self, config: Config) -> bytes:
        """All that the baking instance needs, as a zip file."""
        script = self.image.script
        plan = {
            "words": self.install_args,
            "packages": self.image.packages,
            "install_seconds": INSTALL_SECONDS,
            "script": script
            and {"path": script.path, "args": script.args, "seconds": float(script.timeout)},
            "variables": {
                **dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), config.region),
                "SLURMTIDE_CLUSTER": config.name,
                "SLURMTIDE_IMAGE": self.image.name,
                "SLURMTIDE_SLURM_PREFIX": config.slurm.release.prefix,
            },
        }
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("plan.json", json.dumps(plan))
            archive.writestr("script", self.script or b"")
            for file in _files(RESOURCES):
                archive.writestr(f"resources/{file.relative_to(RESOURCES)}", file.read_bytes())
        return content.getvalue()


def _files(folder: Path) -> list[Path]:
    return sorted(
        file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts
    )


def install_files() -> list[Path]:
    return [RESOURCES / "install.sh", *_files(RESOURCES / "systems")]


def recipe_of(account: Account, config: Config, image: Image) -> Recipe:
    # Every role that the system can have, so that a new kind of host needs no new image.
    install_args = ["compute", "login", "tools"]
    if image.os == DEBIAN:
        install_args += ["controller", "accounting"]
    if config.controllers.image == image.name:
        install_args += ["database", "rest"] if config.slurm.rest_api.enabled else ["database"]
    install_args += ["directory"] if config.directory else []
    install_args += [feature for feature in _FEATURES if getattr(image, feature)]
    if any(pool.scratch and pool.image == image.name for pool in config.pools()):
        install_args.append("scratch")
    if not (release := config.slurm.release).is_the_systems:
        install_args.append(f"slurm-{release.version}")
    script = _script(account, image)
    inputs = [
        [image.os, image.architecture, image.base, install_args, config.access.kms_key],
        sorted(image.packages),
        image.script and [hashlib.sha256(script or b"").hexdigest(), image.script.args],
        [hashlib.sha256(file.read_bytes()).hexdigest() for file in (*install_files(), _TRIM)],
    ]
    disks = (hosts.disk_gib for hosts in config.placed() if hosts.image == image.name)
    digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]
    return Recipe(image, tuple(install_args), script, min(disks, default=_DEFAULT_DISK_GIB), digest)


def _script(account: Account, image: Image) -> bytes | None:
    """Reads S3 scripts too, so new content changes the recipe and the bake needs no S3 access."""
    if not image.script:
        return None
    path, key_path = image.script.path, f"images.{image.name}.script"
    if not path.startswith("s3://"):
        try:
            return read_script(Path(path))
        except ValueError as error:
            raise BadInputError(f"{key_path}: {error}") from None
    bucket, key = split_s3_address(path)
    with aws_errors(
        f"read {path}, which is {key_path}", "Check the address, and your rights to it."
    ):
        found = account.client("s3").get_object(Bucket=bucket, Key=key)
        if found["ContentLength"] > _MAX_SCRIPT_BYTES:
            raise BadInputError(f"{key_path}: {path} is over 64 MiB. Have a script download it.")
        content = found["Body"].read()
    try:
        return runnable(content)
    except ValueError as error:
        raise BadInputError(f"{key_path}: {path} {error}") from None
