"""Pools of several kinds in one queue, launched with the rights that the stacks really grant."""

import pytest

from slurmtide.runtime import paths
from support.commands import wait_for
from support.local_cluster import LocalCluster

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

CLUSTER = """
name: mixed
region: us-east-1
users: {alice: {uid: 2001}}
health: {boot_failures: 1}
queues:
  q:
    default: true
    pools:
      x86: {instance_types: c5.xlarge, max: 1, smt: false}
      arm: {instance_types: c7g.xlarge, max: 1, image: ami-0a64a64a64a64a64a}
      efa:
        instance_types: c6in.32xlarge
        max: 1
        efa: true
        placement_group: true
        image: ami-0123456789abcdef0
  sizes:
    pools:
      small: {instance_types: c7i.large, max: 1}
      medium: {instance_types: c7i.xlarge, max: 1}
      large: {instance_types: c7i.2xlarge, max: 1}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    path = tmp_path_factory.mktemp("mixed") / "cluster.yaml"
    path.write_text(CLUSTER)
    with LocalCluster.up(path) as running:
        yield running


def test_one_queue_runs_jobs_on_both_architectures(cluster):
    jobs = [
        cluster.submit("echo $SLURMD_NODENAME $SLURM_CPUS_ON_NODE", "--exclusive", f"-C{feature}")
        for feature in ("c5", "arm64")
    ]

    assert [cluster.output(job) for job in jobs] == ["q-dy-x86-1 2\n", "q-dy-arm-1 4\n"]


def test_an_efa_node_launches_in_a_group_that_is_open_to_itself(cluster):
    cluster.cloud.fault("no-devices", "type=c6in.32xlarge")
    cluster.submit("true", "-Cc6in")

    def launched():
        return [each for each in cluster.instances("q") if each["type"] == "c6in.32xlarge"]

    (instance,) = wait_for(launched, "the launch")
    (reservation,) = cluster.aws("ec2", "describe_instances", InstanceIds=[instance["id"]])[
        "Reservations"
    ]
    ids = [each["GroupId"] for each in reservation["Instances"][0]["SecurityGroups"]]
    groups = cluster.aws("ec2", "describe_security_groups", GroupIds=ids)["SecurityGroups"]
    ways_out = {
        peer.get("CidrIp") or peer["GroupId"] == group["GroupId"]
        for group in groups
        for rule in group["IpPermissionsEgress"]
        for peer in rule["IpRanges"] + rule["UserIdGroupPairs"]
    }
    assert ways_out == {"0.0.0.0/0", True}
    # That it misses the device shows that it booted, and reached AWS.
    wait_for(lambda: "MissingEfa" in cluster.alice("slurmtide", "status"), "its report")


def test_a_job_gets_the_cheapest_nodes_that_ec2_has(cluster):
    table = str(paths.PRICE_TABLE)
    wait_for(lambda: "sizes" in cluster.attempt("cat", table).stdout, "the prices")
    cluster.cloud.fault("capacity", "type=c7i.xlarge")

    job = cluster.submit("echo $SLURM_JOB_NODELIST $SLURM_RESTART_COUNT", "-psizes", "-n4")

    # First the medium node alone. By weight, the small one would come with either.
    assert cluster.output(job) == "sizes-dy-large-1 1\n"
    assert [each["type"] for each in cluster.instances("sizes")] == ["c7i.2xlarge"]
