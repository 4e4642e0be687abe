"""The release of Slurm under test, which `--slurm` chooses."""

import os

from slurmtide.config.catalog.slurm_releases import DEFAULT, RELEASES

TESTED = RELEASES[os.environ.get("TESTED_SLURM", DEFAULT.version)]
