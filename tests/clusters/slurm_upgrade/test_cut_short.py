"""Upgrades that fail or are killed. Each starts from 24.11, with a running job and a held one."""

import subprocess

import pytest

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.operations.local import rehearsal
from slurmtide.runtime.controller.apply import plugin
from support.commands import succeeded, wait_for

from .site import NEW, OLD, site_fixture

pytestmark = [pytest.mark.cloud, pytest.mark.slow]
site = site_fixture()

KILL_THE_AGENT = "/usr/bin/systemctl kill --signal=KILL slurmtide-controller; sleep 60"
KILL_THE_APPLYING = "pkill -KILL --cgroup /system.slice/slurmtide-controller.service -f applying"
STEPS = {
    "slurmdbd has stopped": "after|systemctl stop slurmdbd",
    "the database is being dumped": "after|mariadb-dump *",
    "the database is being converted": "after|systemd-run --unit=slurmtide-convert *",
    "the backup is being put back": "after|cp * */putting-back",
    "the conversion is over": "before|systemctl stop slurmtide-convert",
    "the new slurmdbd starts": "after|systemctl start --no-block slurmdbd",
    "the queues are paused": "before|systemctl stop slurmctld",
    "slurmctld has stopped": "after|systemctl stop slurmctld",
    "the state is being copied": "before|sync --file-system *",
    "the new release is linked": "before|systemctl daemon-reload",
    "the new slurmctld starts": "after|systemctl *start slurmctld",
    "the manager starts": "before|systemctl *start slurmtide-manager",
}


@pytest.fixture(autouse=True)
def jobs_that_must_last(site, request):
    if site.releases()["slurmdbd"] != OLD:
        site.go_back()
        site.ask_for(OLD)
        succeeded(site.deploy())
        site.run("sh", "-c", "squeue -h -o%A | xargs -r scancel")
    name = request.node.name[:40]
    past, _ = site.finished()
    running, held = site.hold(name), site.submit("true", "--hold")
    yield
    site.wait_until_all_run(NEW)
    assert site.run("sinfo", "-h", "-o%a") == "up\n"
    site.release(name, running)
    site.alice("scontrol", "release", held)
    for job in (past, running, held):
        wait_for(lambda job=job: site.recorded(job) == "COMPLETED", f"the record of job {job}")
    assert site.finished()[1] == NEW


def test_an_agent_that_is_killed_at_each_step_goes_on_from_there(site):
    look = f"ls {plugin.library(RELEASES[NEW])} >/run/built-ahead;"
    before = {"slurmctld has stopped": look}
    traps = [f"{step}|{before.get(name, '')}{KILL_THE_AGENT}" for name, step in STEPS.items()]
    others = (f"{STEPS['slurmctld has stopped']}|{KILL_THE_AGENT}",)
    with site.trapped("controller-1", *traps), site.trapped("controller-2", *others):
        succeeded(site.upgrade())
    assert site.run("cat", "/run/built-ahead", host="controller-1"), "The pause had compiling."


def test_each_failure_rolls_back_what_it_can_and_the_next_deploy_completes(site):
    def fails(trap):
        with site.trapped("controller-1", trap):
            done = site.upgrade()
        assert done.returncode == 1, done.stderr
        return done.stderr

    def controllers():
        site.finished()  # The cluster works.
        return {release for name, release in site.releases().items() if name != "slurmdbd"}

    # A conversion that has changed the tables, and then dies.
    wait = "until (: </dev/tcp/127.0.0.1/819); do sleep 0.1; done"
    dies = f"{wait}; /usr/bin/systemctl kill --signal=KILL slurmtide-convert"
    assert "back as it was" in fails(f"{STEPS['the database is being converted']}|{dies}")
    site.wait_until_all_run(OLD)

    site.ask_for(NEW)
    done = site.deploy("--set=slurm.settings.SelectType=select/nonsense")
    assert f"stay at {OLD}" in done.stderr
    assert controllers() == {OLD}

    assert "killed" in fails(f"{STEPS['the new release is linked']}|{KILL_THE_APPLYING}")
    assert controllers() == {OLD}

    said = fails(f"{STEPS['the manager starts']}|exit 1")
    assert f"slurmtide restore FILE slurm before-{NEW}" in said
    assert controllers() == {NEW}

    succeeded(site.upgrade())


def test_it_outlasts_its_workstation_and_the_loss_of_its_controller(site):
    site.ask_for(NEW)
    deploy = ["slurmtide", "deploy", "--yes", str(site.file)]
    command, environment = rehearsal.workstation_command(site.cloud, deploy)
    first = site.cloud.machine_id("controller-1")
    trap = f"{STEPS['the state is being copied']}|touch /run/reached; sleep 600"
    site.set_traps("controller-1", trap)
    with subprocess.Popen(site.cloud.tied(command), env=environment) as process:
        wait_for(lambda: not site.attempt("ls", "/run/reached", host=first).returncode, "it", 400)
        process.kill()
    site.aws("ec2", "terminate_instances", InstanceIds=[first])

    def status():
        found = site.aws("cloudformation", "describe_stacks", StackName="lab")
        return found["Stacks"][0]["StackStatus"]

    wait_for(lambda: "PROGRESS" not in status(), "the stack to settle", 600)
    succeeded(site.deploy())
