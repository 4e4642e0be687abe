"""Debian's Open MPI, on nodes that did not exist when the job was submitted."""

import io
import json
import subprocess
import tarfile
from pathlib import Path

import pytest

from slurmtide.operations.local import rehearsal
from support.commands import ROOT, wait_for
from support.local_cluster import LocalCluster
from support.slurm_release import TESTED

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

HERE = Path(__file__).parent
THROUGH_THE_API = """
from slurmtide.jobs import JobSpec, Slurm
slurm = Slurm()
job = slurm.submit(JobSpec(["python3", "ring.py"], nodes=2, tasks=4, launcher="mpirun"))
print(open(slurm.wait([job], poll_interval=0.5)[job].stdout).read())
"""
WAYS = {
    "srun": ("srun", "--mpi=pmix", "--nodes=2", "--ntasks=4", "python3", "ring.py"),
    "mpirun": ("python3", "-c", THROUGH_THE_API),
}


@pytest.fixture(scope="module")
def cluster():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(HERE / "ring.py", "ring.py")
        for name in ("__init__.py", "jobs"):
            archive.add(ROOT / name, f"slurmtide/{name}")
    with LocalCluster.up(HERE / "cluster.yaml") as cluster:
        unpack = rehearsal.host_command(cluster.cloud, ["tar", "-x"], user="alice")
        subprocess.run(unpack, input=packed.getvalue(), check=True)
        yield cluster


@pytest.mark.parametrize("way", WAYS)
def test_ranks_on_two_cold_nodes_pass_messages(cluster, way):
    if way == "srun" and not (TESTED.is_the_systems or "pmix" in cluster.run("srun", "--mpi=list")):
        pytest.skip("Debian testing's Slurm has no PMIx")
    wait_for(lambda: not cluster.live("mpi"), "the instances to end")
    before = len(cluster.instances("mpi"))

    printed = cluster.alice(*WAYS[way])

    print(printed)
    assert json.loads(printed[printed.index('{"library"') :]) == {
        "library": "Open MPI",
        "total": 6,
        "ranks": [
            {"host": "mpi-dy-close-1", "from": 3},
            {"host": "mpi-dy-close-1", "from": 0},
            {"host": "mpi-dy-close-2", "from": 1},
            {"host": "mpi-dy-close-2", "from": 2},
        ],
    }
    assert len(cluster.instances("mpi")) == before + 2
