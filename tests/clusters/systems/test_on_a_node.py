"""What a real boot makes of a pool's HPC keys, and of a Slurm that was built from source."""

import base64
import subprocess

import pytest

from support.commands import wait_for
from support.local_cluster import LocalCluster
from support.slurm_release import TESTED

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

CLUSTER = """
name: metal
region: us-east-1
users: {alice: {uid: 2001}}
health: {boot_failures: 1}
queues:
  whole:
    default: true
    scripts: {on_start: devices.sh}
    pools: {a: {instance_types: [g6.xlarge], max: 1, smt: false, scratch: /scratch}}
  gpu: {pools: {a: {instance_types: [g6.xlarge], max: 1}}}
  disk: {pools: {a: {instance_types: [c6id.large], max: 1, scratch: /scratch}}}
  built:
    scripts: {on_ready: built.sh}
    pools: {a: {instance_types: [c7i.large], max: 2}}
"""
# Slurm hands out a GPU only if its file is a device.
DEVICES = r"""
mkdir /scratch && mount -t tmpfs tmpfs /scratch
printf '#!/bin/sh\nln -sf null /dev/nvidia0; echo GPU 0: NVIDIA L4\n' >/usr/local/bin/nvidia-smi
chmod +x /usr/local/bin/nvidia-smi
"""
BUILT = "tar -C / -xf /home/built.tgz && ldconfig && systemctl daemon-reload\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("metal")
    for name, text in {"cluster.yaml": CLUSTER, "devices.sh": DEVICES, "built.sh": BUILT}.items():
        (folder / name).write_text(text)
    with LocalCluster.up(folder / "cluster.yaml") as running:
        running.cloud.fault("no-devices")
        yield running


def test_a_node_that_has_its_devices_joins_and_cannot_write_the_hosts_sys(cluster):
    job = cluster.submit(
        "echo $CUDA_VISIBLE_DEVICES; findmnt --noheadings --output=FSTYPE /scratch; "
        "findmnt --noheadings --output=VFS-OPTIONS --target=/sys/devices/system/cpu | cut -c-3",
        "--gpus=1",
    )

    assert cluster.output(job).split() == ["0", "tmpfs", "ro,"]


@pytest.mark.parametrize(
    ("queue", "code", "cause"),
    [
        ("gpu", "MissingGpu", "should have 1 working GPU"),
        ("disk", "MissingScratch", "this instance shows no instance store"),
    ],
)
def test_a_node_that_lacks_one_fails_its_boot_and_why_says_so(cluster, queue, code, cause):
    job = cluster.submit("true", f"--partition={queue}")

    def is_told():
        told = cluster.attempt("slurmtide", "why", job).stdout
        return code in told and cause in told

    wait_for(is_told, f"why to tell of {code}")
    assert cluster.job(job) != "COMPLETED"
    cluster.run("scancel", job)


@pytest.mark.skipif(not TESTED.is_the_systems, reason="Debian testing's Slurm has no PMIx")
def test_a_built_slurmd_starts_from_its_own_unit_and_gets_its_config(cluster, built):
    patterns = ("lib/slurm", "lib/libslurm*", "sbin/slurm*", "bin/srun", "lib/systemd/*/slurmd.*")
    parts = [path.relative_to(built) for each in patterns for path in built.glob(f"usr/{each}")]
    archive = base64.b64encode(subprocess.check_output(["tar", "-C", built, "-cz", *parts]))
    cluster.run("sh", "-c", "base64 --decode >/home/built.tgz", stdin=archive.decode())
    where = "ldd /usr/sbin/slurmd | grep -o /usr/lib/slurm/"

    # This srun is the controller's, and so Debian's.
    said = cluster.alice("srun", "--partition=built", "--nodes=2", "--mpi=pmix", "sh", "-c", where)

    assert said.split() == ["/usr/lib/slurm/"] * 2
