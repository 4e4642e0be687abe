"""Which release of Slurm a settings document asks for."""

from ...config.catalog.slurm_releases import RELEASES, SlurmRelease
from ...contracts.items import Desired
from ..commands import CommandError
from ..settings import Settings


def release_for(settings: Settings, desired: Desired, present: SlurmRelease) -> SlurmRelease:
    """Only a deploy raises the cluster's, and only a restore lowers it."""
    if desired["key"] != settings.key or desired.get("is_rollback"):
        return present
    if "slurm" in desired:
        return RELEASES[desired["slurm"]]
    wanted = RELEASES[settings.config.slurm.version or present.version]
    if wanted < present:
        raise CommandError(
            f"The cluster has Slurm {present.version}, and {wanted.version} cannot read its state. "
            "Take slurm.version out of the file."
        )
    return wanted
