"""One cluster goes from 24.11 to 26.05, lives on it, and goes back. The tests follow each other."""

import json

import pytest

from support.commands import succeeded, wait_for

from .site import NEW, OLD, site_fixture

pytestmark = pytest.mark.cloud
site = site_fixture()


@pytest.fixture(scope="module")
def jobs():
    return {}


def test_a_running_job_a_held_job_and_history_are_there_after_an_upgrade(site, jobs):
    jobs["past"], release = site.finished()
    assert release == OLD
    script = "until [ -e go ]; do sleep 0.2; done; srun sinfo -V; squeue -h -j$SLURM_JOB_ID -o%T"
    site.wait_for_job(running := site.submit(script), "RUNNING")
    jobs["held"], jobs["left"] = (site.submit("srun sinfo -V", "--hold") for _ in range(2))
    jobs["running"], node = running, site.job(running, "NodeList")
    instance = site.node(node, "InstanceId")
    hosts = {each["id"] for each in site.cloud.instances() if each["state"] == "running"}

    with site.watched() as silences:
        said = succeeded(done := site.upgrade()) + done.stderr

    print(f"the longest silences, in seconds: {silences}")
    assert max(silences.values()) <= 60
    assert "The pause" in said
    assert {*site.releases().values()} == {NEW}
    assert hosts <= {each["id"] for each in site.cloud.instances() if each["state"] == "running"}
    assert site.recorded(jobs["past"]) == "COMPLETED"
    assert (
        site.run("sacctmgr", "-nP", "show", "user", "alice", "format=defaultaccount") == "chips\n"
    )
    assert (site.job(running), site.job(jobs["held"], "Reason")) == ("RUNNING", "JobHeldUser")

    site.alice("scontrol", "release", jobs["held"])
    assert NEW in site.output(jobs["held"])
    site.alice("touch", "go")
    first, second = site.output(running).splitlines()
    assert (OLD in first, second, site.job(running, "RestartCnt")) == (True, "RUNNING", "0")
    wait_for(lambda: site.recorded(running) == "COMPLETED", "the running job's record")
    wait_for(lambda: instance not in {i["id"] for i in site.live("compute")}, "the old node to end")
    assert not site.status()["plugin_failure"]


def test_a_downgrade_is_refused_and_a_file_with_no_version_keeps_the_new_one(site):
    site.ask_for(OLD)
    done = site.deploy()
    assert done.returncode == 2
    assert f"slurmtide restore FILE slurm before-{NEW}" in done.stderr

    # The rights of `status` reach the controllers' commands, as root on a host does.
    done = site.attempt("slurmtide", "move-slurm", "0" * 32, host="controller-1")
    assert (done.returncode, "slurmtide restore" in done.stderr) == (2, True)

    site.ask_for(None)
    assert json.loads(succeeded(site.command("diff", "--json"))) == {"changes": []}


@pytest.mark.slow
def test_the_cdk_alone_can_neither_downgrade_nor_lose_the_version(site, tmp_path):
    def cdk_deploy():
        succeeded(site.command("synth", f"--out={tmp_path}"))
        options = (f"--app={tmp_path}", "--require-approval=never")
        return site.workstation("cdk", "deploy", "lab", "--exclusively", *options)

    site.ask_for(OLD)
    done = cdk_deploy()
    assert done.returncode
    assert f"The cluster has Slurm {NEW}" in done.stdout + done.stderr

    site.ask_for(None)
    succeeded(cdk_deploy())
    assert {*site.releases().values()} == {NEW}
    assert site.finished()[1] == NEW
    bucket = site.aws("ssm", "get_parameter", Name="/slurmtide/lab/bucket")["Parameter"]["Value"]
    copy = tmp_path / "set-up.py"
    site.aws("s3", "download_file", Bucket=bucket, Key="submitters/set-up.py", Filename=str(copy))
    assert f'"slurms": ["{NEW}", ' in copy.read_text()


@pytest.mark.slow
def test_a_controller_that_is_replaced_comes_back_in_the_new_release(site, jobs):
    succeeded(site.deploy())
    succeeded(site.command("roll", "controllers"))
    site.wait_until_all_run(NEW)
    assert site.recorded(jobs["past"]) == "COMPLETED"
    assert site.finished()[1] == NEW


@pytest.mark.slow
def test_a_restore_goes_back_and_runs_no_job_twice_and_a_deploy_upgrades_again(site, jobs):
    site.ask_for(NEW)
    succeeded(site.deploy())
    later, _ = site.finished()
    listed = json.loads(succeeded(site.command("backups", "--json")))
    assert [each["id"] for each in listed if each["name"] == "slurm"] == [f"before-{NEW}"]

    site.go_back()

    assert (site.recorded(jobs["past"]), site.recorded(later)) == ("COMPLETED", "")
    for name in ("held", "running"):
        wait_for(lambda job=jobs[name]: site.job(job) == "PENDING", f"the {name} job to wait")
        assert site.job(jobs[name], "PriorityLong") == "0"
    site.alice("scontrol", "release", jobs["left"])
    assert OLD in site.output(jobs["left"])
    job, release = site.finished()
    assert (int(job) > int(later), release) == (True, OLD)

    assert "The pause" in succeeded(site.command("diff"))
    succeeded(site.deploy())
    assert {*site.releases().values()} == {NEW}
    assert site.recorded(job) == "COMPLETED"
