"""Controllers that die, hang, come back and are replaced."""

import pytest

from slurmtide.config.catalog.slurm_releases import FIRST
from support.commands import succeeded, wait_for
from support.slurm_release import TESTED

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

NORMAL = ("in charge", "standing by")
DEADLOCK = "not completely done relinquishing control"


def kill(cluster, *names):
    """Their replacements wait until the faults are cleared, as they would take minutes on AWS."""
    cluster.cloud.fault("capacity", "type=m6i.large")
    for name in names:
        cluster.cloud.fault("kill", f"instance={name}")


def managers(cluster):
    return [
        name
        for name in sorted(cluster.hosts("controller"))
        if not cluster.attempt("systemctl", "is-active", "slurmtide-manager", host=name).returncode
    ]


def test_the_controllers_are_in_two_zones_and_a_standby_passes_commands_on(cluster):
    cluster.wait_for_roles(*NORMAL)
    ids = cluster.hosts("controller").values()

    assert len({each["zone"] for each in cluster.cloud.instances() if each["id"] in ids}) == 2
    assert managers(cluster) == ["controller-1"]
    refused = cluster.attempt("slurmtide", "fleet", "pause", user="alice", host="controller-2")
    assert "Only root" in refused.stderr
    cluster.run("slurmtide", "fleet", "pause", host="controller-2")
    assert "paused" in cluster.alice("slurmtide", "status", host="controller-2")
    cluster.run("slurmtide", "fleet", "start", host="controller-2")


def test_only_root_can_make_a_backup_stand_aside(cluster):
    pid = ("systemctl", "show", "--property=MainPID", "slurmctld")
    before = cluster.run(*pid, host="controller-2")

    ask = "munge --string stand-aside | nc controller-2 6815"
    assert cluster.alice("sh", "-c", ask, host="controller-1") == "standing by\n"
    assert cluster.run(*pid, host="controller-2") == before


def test_the_death_of_the_primary_in_mid_launch_loses_no_job_and_leaks_no_instance(cluster):
    running, before = cluster.hold("survivor", "-c2"), len(cluster.instances("compute"))
    cluster.cloud.fault("lose-reply", "action=CreateFleet", "times=1000")
    cluster.cloud.fault("empty-list", "times=1000")
    launching = cluster.submit("hostname", "-Jmidlaunch", "-c2")
    wait_for(lambda: len(cluster.instances("compute")) > before, "the launch")
    cluster.wait_until_saved("midlaunch", max(cluster.hosts("controller")))

    cluster.cloud.fault("kill", "instance=controller-1")
    cluster.cloud.fault("clear")
    cluster.cloud.fault("capacity", "type=m6i.large")

    cluster.wait_for_roles("unreachable", "in charge")
    assert cluster.output(launching).startswith("compute-dy-small-")
    assert len(cluster.instances("compute")) == before + 1
    assert cluster.output(cluster.submit("echo new", "-N2")) == "new\n"
    assert "is healthy" in succeeded(
        cluster.workstation("slurmtide", "status", "--config", cluster.file)
    )
    assert succeeded(cluster.command("ssh", "--", "hostname")) == "controller-2\n"

    cluster.cloud.fault("clear")
    cluster.wait_for_roles(*NORMAL)
    assert DEADLOCK not in cluster.journal("controller-1", "slurmctld")
    wait_for(lambda: managers(cluster) == ["controller-1"], "the manager to move")
    cluster.release("survivor", running)
    wait_for(lambda: not cluster.live("compute"), "all instances to end")


def test_a_slurmctld_that_hangs_is_restarted(cluster):
    job = cluster.submit("echo freed", "--hold", "-Jstuck")
    cluster.wait_until_saved("stuck", max(cluster.hosts("controller")))
    # slurmctld reads this file under its write locks, and a pipe with no writer never opens.
    script = f"/var/spool/slurmtide/state/hash.{job[-1]}/job.{job}/script"
    swap = f"mv {script} {script}.kept && mkfifo {script} && chown slurm {script}"
    cluster.run("sh", "-c", swap, host="controller-1")
    cluster.run("scontrol", "release", job)
    wait_for(lambda: cluster.attempt("timeout", "3", "squeue").returncode, "the hang")
    cluster.run("mv", f"{script}.kept", script, host="controller-1")

    # Later releases have two threads a CPU for requests, and those that wait soon hold them all.
    if TESTED is FIRST:
        assert "controller-1 is UP" in cluster.run("scontrol", "ping")
    wait_for(
        lambda: "has not answered" in cluster.journal("controller-1", "slurmtide-supervisor"),
        "the hang to be seen",
    )
    cluster.wait_for_roles(*NORMAL)
    cluster.attempt("scontrol", "release", job)  # If the hang came before that was saved.
    assert cluster.output(job) == "freed\n"


def test_a_primary_that_was_only_frozen_gives_up_its_old_state(cluster):
    def signal(name):
        for unit in ("slurmctld", "slurmtide-supervisor", "slurmtide-manager"):
            cluster.run("systemctl", "kill", f"--signal={name}", unit, host="controller-1")

    signal("STOP")
    in_charge = ("test", "-e", "/run/slurmctld/in-charge")
    wait_for(
        lambda: not cluster.attempt(*in_charge, host="controller-2").returncode,
        "the takeover",
        timeout=240,  # Two pings go unanswered, each for MessageTimeout.
    )
    only_the_backup = ("env", "SLURM_CONF=/etc/slurmtide/slurm.conf")
    submit = (*only_the_backup, "sbatch", "--parsable", "--hold", "--wrap=echo kept")
    job = cluster.alice(*submit, host="controller-2").strip()
    signal("CONT")

    wait_for(
        lambda: (
            "stopping slurmctld"
            in cluster.journal("controller-2", "slurmtide-supervisor").rpartition("is active")[2]
        ),
        "the primary to start afresh",
    )
    cluster.wait_for_roles(*NORMAL)
    cluster.alice("scontrol", "release", job)
    assert cluster.output(job) == "kept\n"


def test_a_roll_replaces_both_while_a_job_runs(cluster):
    job, before = cluster.hold("rolled"), cluster.hosts("controller")

    succeeded(cluster.command("roll", "controllers"))

    cluster.wait_for_roles(*NORMAL)
    assert not {*before.values()} & {*cluster.hosts("controller").values()}
    cluster.release("rolled", job)


def test_a_third_is_added_live_outlasts_both_others_and_the_count_goes_back(cluster):
    job = cluster.hold("counted")
    succeeded(cluster.deploy("controllers.count=3"))
    cluster.wait_for_roles(*NORMAL, "standing by")

    kill(cluster, "controller-1", "controller-2")
    cluster.wait_for_roles("unreachable", "unreachable", "in charge")
    assert cluster.job(job) == "RUNNING"
    cluster.cloud.fault("clear")
    cluster.wait_for_roles(*NORMAL, "standing by")

    succeeded(cluster.deploy("controllers.count=1"))
    assert list(cluster.hosts("controller")) == ["controller-1"]
    assert cluster.output(cluster.submit("echo alone", "-c2")) == "alone\n"
    succeeded(cluster.deploy())
    cluster.wait_for_roles(*NORMAL)
    cluster.release("counted", job)
