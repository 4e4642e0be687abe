"""Jobs go on while the manager, the table, S3 or slurmctld's plugin is away."""

import pytest

from slurmtide.runtime.controller.apply import plugin
from support.commands import wait_for
from support.slurm_release import TESTED

pytestmark = pytest.mark.cloud

PLUGIN = plugin.library(TESTED)


def said(cluster):
    return cluster.attempt("slurmtide", "status").stdout


def test_a_job_on_a_warm_node_waits_for_no_manager_that_lacks_its_table(cluster):
    for service in ("dynamodb", "s3"):
        cluster.cloud.fault("error", f"service={service}")
    cluster.run("systemctl", "restart", "slurmtide-manager")

    assert cluster.output(cluster.submit("echo warm", "-pwarm")) == "warm\n"
    assert "failed at a pass" in said(cluster)


def test_no_process_runs_on_the_controller_for_each_job(cluster):
    def scripts():
        return sorted(cluster.run("ps", "-uslurm", "-ocomm=").split())

    cluster.cloud.fault("boot-fail")
    cluster.submit("true", "-pa", "--array=1-6")

    wait_for(lambda: cluster.run("squeue", "-h", "-tCF").count("\n") == 6, "six jobs to wait")
    daemons = ["mariadbd", "slurmctld", "slurmdbd", "slurmscriptd"]
    wait_for(lambda: scripts() == daemons, "only the daemons to be left", timeout=20)

    def bound():
        nodes = cluster.status()["nodes"].values()
        return {node["instance"] for node in nodes if node["pool"] == "a/p"} - {None}

    hung = wait_for(lambda: len(ids := bound()) == 3 and ids, "the instances")
    cluster.cloud.fault("clear")
    for each in hung:
        cluster.cloud.fault("kill", f"instance={each}")
    # Deaths that were counted after the fixture's reset would open the pool's breaker.
    wait_for(lambda: not hung & bound(), "the manager to count them")


def test_an_unreadable_item_is_named_and_holds_up_no_job(cluster):
    (table,) = cluster.aws("dynamodb", "list_tables")["TableNames"]
    key = {"kind": {"S": "hold"}, "id": {"S": "by-hand"}}
    item = key | {"format": {"N": "1"}, "data": {"S": '{"scope": {}}'}}
    cluster.aws("dynamodb", "put_item", TableName=table, Item=item)
    try:
        cluster.run("systemctl", "restart", "slurmtide-manager")

        assert cluster.output(cluster.submit("echo cold", "-pa", "--no-requeue")) == "cold\n"
        assert "item hold by-hand could not be read" in said(cluster)
        cluster.run("slurmtide", "fleet", "reset")
        assert "Item" not in cluster.aws("dynamodb", "get_item", TableName=table, Key=key)
    finally:
        cluster.aws("dynamodb", "delete_item", TableName=table, Key=key)


@pytest.mark.slow
def test_a_no_requeue_job_outlasts_boot_timeout_with_no_manager(cluster):
    cluster.run("systemctl", "stop", "slurmtide-manager")
    job = cluster.submit("echo once", "-pa", "--no-requeue")

    wait_for(lambda: "down" in cluster.node("a-dy-p-1").split("+"), "Slurm to give the node up")
    cluster.run("systemctl", "start", "slurmtide-manager")

    assert cluster.output(job) == "once\n"
    assert cluster.job(job, "Requeue") == "0"


def test_a_job_id_is_not_used_again_after_a_crash(cluster):
    # Slurm saves at the first of these, and then not for five seconds.
    submit = "for job in 1 2 3 4 5; do sbatch --parsable --hold --wrap true; done"
    kill = "kill -9 $(systemctl show --property=MainPID --value slurmctld)"
    lost = cluster.run("sh", "-c", f"{submit}; {kill}").split()

    wait_for(lambda: not cluster.attempt("squeue").returncode, "slurmctld's return")

    assert int(cluster.submit("true", "--hold")) > max(map(int, lost))


@pytest.mark.slow
@pytest.mark.parametrize("services", [["s3"], ["s3", "dynamodb", "secretsmanager"]], ids="+".join)
def test_a_controller_and_a_login_node_reboot_with_aws_away(cluster, services):
    job = cluster.hold(name := f"rebooted-{len(services)}", "-pwarm")
    for service in services:
        cluster.cloud.fault("error", f"service={service}")

    cluster.reboot("controller-1")
    cluster.reboot("login-1")

    wait_for(lambda: cluster.sees(job, "login-1"), "Slurm")
    assert cluster.alice("srun", "-pwarm", "pwd", host="login-1") == "/home/alice\n"
    cluster.release(name, job)


@pytest.mark.slow
def test_without_its_plugin_slurmctld_starts_jobs_at_its_tick_and_status_says_so(cluster):
    cluster.run("sh", "-c", "mv /usr/bin/gcc /usr/bin/gcc.gone")
    cluster.run("sh", "-c", f"rm {PLUGIN} && echo junk >{PLUGIN}")
    try:
        cluster.run("systemctl", "restart", "slurmctld")

        assert cluster.output(cluster.submit("echo late", "-pa")) == "late\n"
        assert "without slurmtide's plugin" in said(cluster)
        assert "could not be built" in said(cluster)
    finally:
        cluster.run("mv", "/usr/bin/gcc.gone", "/usr/bin/gcc")
        cluster.run("systemctl", "restart", "slurmtide-controller")
    wait_for(lambda: "the manager is healthy" in said(cluster), "the plugin's return")


@pytest.mark.slow
def test_a_new_nodes_registration_that_comes_late_is_not_taken_for_a_reboot(cluster):
    """The node has run for some seconds, in which Slurm had no cause to hear from it."""
    job = cluster.submit("sleep 15; echo older; until [ -e late ]; do sleep 0.2; done", "-pa")
    wait_for(lambda: cluster.attempt("cat", f"/home/alice/slurm-{job}.out").stdout, "its output")

    cluster.register_late(cluster.job(job, "NodeList"), 1.5)

    cluster.release("late", job)
