"""Further releases of Slurm for the local cloud's images, so that no instance compiles."""

from pathlib import Path

from ...config.catalog.slurm_releases import RELEASES, SlurmRelease
from ...errors import SlurmtideError
from ...localcloud.errors import CloudError
from ...localcloud.machines.image import Software, native_architecture, packaged_slurm
from ...resources.rendering import FOLDER as RESOURCES
from ..progress import say


def slurm_folders(needed: SlurmRelease, architecture: str) -> list[Path]:
    """The others come too if that is cheap, so that an upgrade can be rehearsed."""
    further = (release for release in RELEASES.values() if not release.is_the_systems)
    found = (_folder(each.version, architecture, is_needed=each == needed) for each in further)
    return [folder for folder in found if folder]


def built_slurm(version: str, architecture: str | None = None) -> Software:
    """By the recipe that runs on AWS."""
    name, steps = f"slurm-{version}", RESOURCES / "systems/steps"
    script, arguments = steps / "build-slurm-with-apt.sh", (version, f"/opt/{name}", "servers")
    sourced = [steps / each for each in ("apt.sh", "build-slurm.sh", "downloads.sh")]
    return Software(name, script, arguments, sourced, architecture)


def _folder(version: str, architecture: str, *, is_needed: bool) -> Path | None:
    packaged, built = packaged_slurm(version, architecture), built_slurm(version, architecture)
    for each in (built, packaged):
        if each.folder.exists():
            return each.folder
    if not is_needed and (packaged.has_failed or architecture != native_architecture()):
        return None
    try:
        return packaged.ensure(f"Fetching Slurm {version} from Debian testing.", say)
    except CloudError:
        say(f"Debian testing cannot supply Slurm {version}, so it is built when a file names it.")
    if not is_needed:
        return None
    try:
        return built.ensure(f"Building Slurm {version}. This is done once, in minutes.", say)
    except CloudError as error:
        problem = f"The local cloud cannot get Slurm {version}."
        raise SlurmtideError(f"{problem} Remove slurm.version, or mend this:\n{error}") from None
