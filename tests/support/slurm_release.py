"""The release of Slurm under test, which `--slurm` chooses."""

import os

from slurmtide.config.catalog.slurm_releases import DEFAULT, RELEASES

TESTED = RELEASES[os.environ.get("TESTED_SLURM", DEFAULT.version)]


def launch_line(job):
    """What slurmd logs as it starts a batch job."""
    return f"batch job {job} " if TESTED.version == "24.11" else f"batch JobId={job} "
