from pathlib import Path

import pytest

from support.commands import wait_for
from support.local_cluster import LocalCluster


@pytest.fixture(scope="package")
def shared_cluster():
    with LocalCluster.up(Path(__file__).with_name("cluster.yaml")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Each test finds the static node up, and nothing else running or held."""
    cluster = shared_cluster

    def is_at_rest():
        states = set(cluster.run("sinfo", "-h", "-OStateComplete:").split())
        pools = cluster.status()["pools"]
        dynamic = (each["queue"] for each in pools if not each["min"])
        return (
            states == {"idle+cloud", "idle+cloud+powered_down"}
            and all(set(each["nodes"]) == {"idle" if each["min"] else "off"} for each in pools)
            and not any(cluster.instances(queue, "pending", "running") for queue in dynamic)
        )

    wait_for(is_at_rest, "the cluster to come to rest")
    yield cluster
    print(cluster.log()[-6000:])
    print(cluster.run("journalctl", "--unit=slurmctld", "--lines=40", "--output=short-unix"))
    cluster.cloud.fault("clear")
    cluster.run("systemctl", "start", "slurmctld", "slurmtide-manager")
    cluster.run("scancel", "--user=alice")
    wait_for(lambda: not cluster.run("squeue", "-h"), "all jobs to end")
    cluster.run("slurmtide", "fleet", "start")
    cluster.run("slurmtide", "fleet", "reset")
