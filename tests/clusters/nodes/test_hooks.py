"""The quick checks. tests/clusters/hooks/ changes hooks on a running cluster."""

import pytest

pytestmark = pytest.mark.cloud


def test_a_job_passes_through_the_rule_and_the_prolog(cluster):
    job = cluster.submit("ls /run/welcomed-$SLURM_JOB_ID", "-Jhooked")

    assert cluster.output(job) == f"/run/welcomed-{job}\n"


def test_a_job_gets_only_the_licences_that_the_server_has_left(cluster):
    def counts():
        return cluster.status()["licenses"]["vcs"]

    cluster.wait_for(lambda: "Reserved=1" in cluster.run("scontrol", "show", "licenses"), "a query")

    job = cluster.submit("true", "-Lvcs:2", "-psleepy")

    cluster.wait_for(lambda: cluster.job(job, "Reason") == "Licenses", "the job to wait")
    smaller = cluster.hold("-Lvcs")
    cluster.wait_for(lambda: counts()["used"], "a query while that job runs")
    assert counts()["answer"]["outside"] == 1
    cluster.run("scancel", smaller)
    cluster.wait_for(lambda: "Used=0" in cluster.run("scontrol", "show", "licenses"), "its end")
    cluster.wait_for_job(cluster.submit("true", "-Lvcs"), "COMPLETED")
    assert cluster.job(job) == "PENDING"
