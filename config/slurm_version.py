"""A file that names no release of Slurm keeps its cluster's."""

from dataclasses import replace

from .catalog.slurm_releases import SlurmRelease
from .model import Config


def on_release(config: Config, release: SlurmRelease) -> Config:
    return replace(config, slurm=replace(config.slurm, version=release.version))


def keeping_release(config: Config, present: SlurmRelease) -> Config:
    is_settled = config.slurm.version or config.slurm.release == present
    return config if is_settled else on_release(config, present)
