"""A cluster that the released commit has deployed."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from slurmtide.config.catalog.slurm_releases import FIRST
from support.commands import ROOT, succeeded
from support.edited_cluster import EditedCluster
from support.local_cluster import LocalCluster
from support.slurm_release import TESTED

RELEASED = "f958d3f"


class Upgraded(EditedCluster):
    def attempt(self, *argv, host=None, **options):
        """On the login node, which outlives every controller."""
        return super().attempt(*argv, host=host or "login-1", **options)

    def roles(self):
        said = self.attempt("slurmtide", "status", "--json").stdout
        return [each["role"] for each in json.loads(said)["controllers"]] if said else []

    def jobs_usd(self):
        said = self.alice("slurmtide", "cost", "--json", "--from=yesterday")
        return json.loads(said)["total"]["jobs_usd"]


@contextmanager
def released(folder, name):
    if TESTED != FIRST:
        pytest.skip(f"the released commit has only Slurm {FIRST.version}")
    archive = ["git", "-C", ROOT, "archive", "--prefix=slurmtide/", RELEASED]
    subprocess.run(["tar", "-xC", folder], input=subprocess.check_output(archive), check=True)
    file = Path(shutil.copy(Path(__file__).with_name(name), folder))
    with LocalCluster.up(None) as empty:
        cluster = Upgraded(empty.cloud, file)
        old = ("env", f"PYTHONPATH={folder}", "slurmtide")
        succeeded(cluster.workstation(*old, "deploy", "--yes", file))
        yield cluster
