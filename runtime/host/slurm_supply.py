"""Gets a release of Slurm onto this host, beside the one in use.

It is compiled once: by a bake, or else by the controller in charge. Controllers keep their folder
in the cluster's bucket, from where the other hosts of their system and architecture take it.
"""

import logging
import platform
import tempfile
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

from ...config.catalog.slurm_releases import SlurmRelease
from ...contracts import items
from ...contracts.names import SLURM_BUILDS
from .. import paths
from ..aws.clients import error_code
from ..commands import CommandError, run
from .instance import Host

log = logging.getLogger(__name__)

_BUILD_SECONDS = 35 * 60  # A deploy waits a little longer.
# A role that may not list the bucket is denied a key that is not there.
_MISSING = ("403", "404", "AccessDenied", "NoSuchKey")
_WAY_ON = (
    "A host with no way to the internet needs Slurm in its image. Name one of `images` for it, and "
    "deploy that without the new slurm.version. Then, with it, run `image build FILE`, `roll FILE` "
    "for this host, and `deploy FILE`."
)


class NotSuppliedError(BotoCoreError):
    """As after any error of AWS, the caller tries again, unless the deploy has been rolled back."""

    fmt = "waiting for a controller to put Slurm into the bucket, as {key}"


def provide_slurm(host: Host, release: SlurmRelease) -> None:
    """It takes minutes where it has to compile."""
    if release.is_the_systems:
        return
    folder, key = Path(release.prefix), f"{SLURM_BUILDS}{release.version}/{_kind_of_host()}.tar.gz"
    is_controller = (paths.UNITS / "slurmtide-controller.service").exists()
    if not (folder.exists() or _fetch(host, key, folder)):
        is_in_charge = is_controller and (host.slot == 1 or paths.ACTIVE.exists())
        if not is_in_charge and _is_like_the_controllers(host):
            raise NotSuppliedError(key=key)
        _build(release)
    if is_controller:
        _offer(host, key, folder)


def _kind_of_host() -> str:
    system = platform.freedesktop_os_release()
    return f"{system['ID']}{system['VERSION_ID']}-{_architecture()}"


def _architecture() -> str:
    return platform.machine().replace("aarch64", "arm64")


def _is_like_the_controllers(host: Host) -> bool:
    if platform.freedesktop_os_release()["ID"] != "debian":
        return False
    desired = host.table.get(*items.DESIRED)
    controllers = desired and host.fetch_settings(desired["key"]).config.controllers
    return not controllers or controllers.architecture == _architecture()


def _fetch(host: Host, key: str, folder: Path) -> bool:
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".slurm-") as scratch:
        try:
            host.download(key, archive := Path(scratch, "archive"))
        except ClientError as error:
            if error_code(error) in _MISSING:
                return False
            raise
        run(["tar", "--extract", "--gzip", "--file", archive, "--directory", scratch], timeout=300)
        run(["sync", "--file-system", scratch], timeout=300)
        Path(scratch, folder.name).rename(folder)
    return True


def _build(release: SlurmRelease) -> None:
    log.warning("compiling Slurm %s, which takes minutes", release.version)
    # `timeout` ends the compilers too.
    limited = ["timeout", "--verbose", str(_BUILD_SECONDS), "bash", paths.RESOURCES / "install.sh"]
    try:
        run([*limited, f"slurm-{release.version}"], timeout=_BUILD_SECONDS + 60)
    except CommandError as error:
        raise CommandError(f"Slurm {release.version} was not built. {error}\n{_WAY_ON}") from None


def _offer(host: Host, key: str, folder: Path) -> None:
    """The latest build wins, so a fix that a controller's new image has reaches all new hosts."""
    built = int((folder / "sbin/slurmd").stat().st_mtime)
    try:
        stored = host.s3.head_object(Bucket=host.bucket, Key=key)["Metadata"]
        if int(stored.get("built", 0)) >= built:
            return
    except ClientError as error:
        if error_code(error) not in _MISSING:
            raise
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as archive:
        pack = ["tar", "--create", "--gzip", "--file", archive.name, "--directory", folder.parent]
        run(["nice", *pack, folder.name], timeout=300)
        notes = {"built": str(built)}
        host.s3.put_object(Bucket=host.bucket, Key=key, Body=archive.file, Metadata=notes)
