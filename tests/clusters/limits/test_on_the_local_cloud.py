"""An admin puts limits and a budget into the file of a cluster that is at work. In order."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.commands import succeeded, wait_for
from support.edited_cluster import EditedCluster
from support.local_cluster import LocalCluster

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

POLICY = """
accounting:
  qos:
    short: {priority: 100, max_time: 1h, max_jobs_per_user: 1}
    cap: {max_cpus_per_user: 1000}
  accounts:
    chips: {qos: [normal, short], max_jobs: 200, monthly_usd: 5000}
    verify: {parent: chips, users: alice}
"""


class Lab(EditedCluster):
    def attempt(self, *argv, host=None, **options):
        return super().attempt(*argv, host=host or "login-1", **options)

    def wait_for_reason(self, job, reason):
        wait_for(lambda: self.job(job, "Reason") == reason, f"job {job} to show {reason}")

    def budget(self):
        done = self.attempt("slurmtide", "status", "--json")
        return {} if done.returncode else next(iter(json.loads(done.stdout)["account_budgets"]), {})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    file = Path(shutil.copy(Path(__file__).with_name("cluster.yaml"), tmp_path_factory.mktemp("l")))
    with LocalCluster.up(file) as up:
        yield Lab(up.cloud, file)


def test_the_first_limits_lose_no_job_and_hold_the_next(cluster):
    running = cluster.hold("earlier")
    waiting = cluster.submit("true", f"-dafterok:{running}")
    cluster.file.write_text(cluster.file.read_text() + POLICY)
    cluster.edit("    tags:", "    slurm: {QOS: cap}\n    tags:")

    succeeded(cluster.deploy())

    first, second = cluster.hold("first", "-qshort"), cluster.submit("true", "-qshort")
    cluster.wait_for_reason(second, "QOSMaxJobsPerUserLimit")
    assert re.search(r"QOS short\b.* 1 running job", cluster.alice("slurmtide", "why", second))
    assert cluster.job(first, "TimeLimit") == "1:00:00"
    assert [each["tags"]["team"] for each in cluster.live("compute")] == ["chips"]
    cluster.release("earlier", running)
    cluster.release("first", first)
    for job in (waiting, second):
        cluster.wait_for_job(job, "COMPLETED")


def test_diff_shows_a_change_by_hand_and_a_deploy_of_the_same_file_undoes_it(cluster):
    limit = ("sacctmgr", "-nP", "show", "qos", "short", "format=maxjobspu")
    cluster.run("sacctmgr", "-i", "modify", "qos", "short", "set", "MaxJobsPU=9")

    changes = json.loads(succeeded(cluster.command("diff", "--json")))["changes"]

    undone = {"effect": "undoes", "text": "MaxJobsPU of the QOS short goes from 9 to 1."}
    assert (changes, cluster.run(*limit)) == ([undone], "9\n")
    succeeded(cluster.deploy())
    assert cluster.run(*limit) == "1\n"


def test_a_spent_budget_holds_jobs_launches_nothing_and_outlasts_a_failover(cluster):
    cluster.edit("monthly_usd: 5000", "monthly_usd: 0.01")
    running = cluster.hold("dear", "--exclusive")
    succeeded(cluster.deploy())
    wait_for(lambda: cluster.budget().get("is_held"), "the budget to be spent")
    launched = len(cluster.instances("compute"))

    def is_held():
        limit = cluster.attempt("scontrol", "show", "assoc_mgr", "accounts=chips", "flags=assoc")
        return "GrpJobs=0" in limit.stdout

    wait_for(is_held, "slurmctld to hear of it")
    held = cluster.submit("true", "-Jheld")
    cluster.wait_for_reason(held, "AssocGrpJobsLimit")
    assert "of its monthly budget of $0.01" in cluster.alice("slurmtide", "why", held)
    cost = json.loads(cluster.alice("slurmtide", "cost", "--account=chips", "--json"))
    assert cost["total"]["total_usd"] >= 0.01

    cluster.wait_until_saved("held", "controller-2")
    cluster.cloud.fault("capacity", "type=m6i.large")
    cluster.cloud.fault("kill", "instance=controller-1")  # And with it the database.
    wait_for(lambda: is_held() and cluster.budget().get("is_held"), "the standby", timeout=180)
    cluster.release("dear", running)
    assert "of its monthly budget of $0.01" in cluster.alice("slurmtide", "why", held)
    assert len(cluster.instances("compute")) == launched

    cluster.cloud.fault("clear")
    wait_for(
        lambda: not cluster.attempt("sacctmgr", "show", "qos").returncode, "slurmdbd", timeout=240
    )
    assert cluster.job(held) == "PENDING"
    cluster.edit("monthly_usd: 0.01", "monthly_usd: 100")
    succeeded(cluster.deploy())
    cluster.wait_for_job(held, "COMPLETED")
