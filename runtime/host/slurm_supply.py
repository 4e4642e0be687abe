"""Gets a release of Slurm onto this host, beside the one in use."""

from pathlib import Path

from ...config.catalog.slurm_releases import SlurmRelease
from ..packages import install
from .instance import Host


def provide_slurm(host: Host, release: SlurmRelease) -> None:
    if not (release.is_the_systems or Path(release.prefix).exists()):
        install(f"slurm-{release.version}")
