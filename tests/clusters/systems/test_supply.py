"""An upgrade of hosts that lack the new Slurm, as all do on AWS. The tests go in turn."""

import pytest

from support.commands import succeeded, wait_for
from support.local_cluster import LocalCluster

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

FOLDER = "/opt/slurm-26.05"
CLUSTER = """
name: lab
region: us-east-1
users: {alice: {uid: 2001}}
login: {count: 1}
queues:
  q: {idle_timeout: never, pools: {p: {instance_types: c7i.large, max: 1}}}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    (file := tmp_path_factory.mktemp("supply") / "cluster.yaml").write_text(CLUSTER)
    with LocalCluster.up(file, "slurm.version=24.11", stock=True) as running:
        running.file = file
        yield running


@pytest.fixture(scope="module")
def build(cluster):
    name = "/slurmtide/lab/bucket"
    bucket = cluster.aws("ssm", "get_parameter", Name=name)["Parameter"]["Value"]
    (stored,) = cluster.aws("s3", "list_objects_v2", Bucket=bucket, Prefix="slurm/")["Contents"]
    return {"Bucket": bucket, "Key": stored["Key"]}


def upgrade(cluster):
    raised = "--set=slurm.version=26.05"
    return cluster.workstation("slurmtide", "deploy", "--yes", cluster.file, raised)


def wait_for_slurm(cluster, host):
    def version():
        return cluster.attempt("sinfo", "--version", host=host).stdout

    wait_for(lambda: "26.05" in version(), f"Slurm on {host}")


def test_a_controller_that_can_get_it_nowhere_fails_the_deploy_with_the_way_on(cluster):
    cluster.run("mv", FOLDER, "/opt/kept")

    said = upgrade(cluster).stderr

    assert "the source of Slurm 26.05 cannot be fetched" in said
    assert "run `image build FILE`" in said
    assert "24.11" in cluster.run("scontrol", "show", "config", host="login-1")


def test_once_the_controller_has_it_a_login_node_takes_it_from_the_bucket(cluster):
    cluster.run("mv", "/opt/kept", FOLDER)
    cluster.run("rm", "-r", FOLDER, host="login-1")

    succeeded(upgrade(cluster))

    wait_for_slurm(cluster, "login-1")


def test_so_does_a_stock_node_whose_srun_then_lacks_no_library(cluster):
    node = cluster.alice("srun", "hostname").strip()

    boot_again = f"systemctl stop slurmd; rm -r {FOLDER}; systemctl restart slurmtide-compute"
    cluster.run("sh", "-ec", boot_again, host=node)

    wait_for_slurm(cluster, node)
    assert cluster.output(cluster.submit("srun echo quiet")) == "quiet\n"


def test_only_controllers_may_write_there(cluster, build):
    copy = ("aws", "s3", "cp", "/etc/hostname", "s3://{Bucket}/{Key}.new".format(**build))

    for host in ("login-1", "q-dy-p-1"):
        assert "AccessDenied" in cluster.attempt(*copy, host=host).stderr


def test_a_login_node_waits_until_a_controller_has_put_it_there_again(cluster, build):
    cluster.aws("s3", "delete_object", **build)

    cluster.run("sh", "-c", f"rm -r {FOLDER}; systemctl restart slurmtide-login", host="login-1")
    log = ("journalctl", "--unit=slurmtide-login")
    wait_for(lambda: "waiting for a controller" in cluster.run(*log, host="login-1"), "its word")
    cluster.run("systemctl", "restart", "slurmtide-controller")

    wait_for_slurm(cluster, "login-1")


def test_the_build_does_not_keep_the_bucket_from_going(cluster):
    succeeded(cluster.workstation("slurmtide", "destroy", cluster.file, "--yes", "--delete-data"))
