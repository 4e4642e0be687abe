"""Daemons that die, nodes that are slow or sick, and what may be spent on those."""

import pytest

from support.commands import succeeded, wait_for

pytestmark = pytest.mark.cloud

WARM = "warm-st-p-1"


def kill(cluster, unit, host):
    """Returns when it has another process."""

    def pid():
        return cluster.run("systemctl", "show", "-PMainPID", unit, host=host).strip()

    cluster.run("kill", "-KILL", before := pid(), host=host)
    wait_for(lambda: pid() not in ("0", before), f"{unit} to be back on {host}", timeout=30)


def test_a_killed_daemon_comes_back_and_its_job_goes_on(cluster):
    job = cluster.hold("restarted", "-pwarm", f"-w{WARM}")

    for unit, host in [("slurmd", WARM), ("munge", WARM), ("sackd", "login-1")]:
        kill(cluster, unit, host)

    wait_for(lambda: cluster.sees(job, "login-1"), "Slurm")
    cluster.release("restarted", job)


@pytest.mark.slow
def test_a_daemon_that_stays_down_is_shown(cluster):
    cluster.run("systemctl", "stop", "sackd", host="login-1")
    try:
        wait_for(lambda: "On login-1, sackd is down" in cluster.alice("slurmtide", "status"), "it")
    finally:
        cluster.run("systemctl", "start", "sackd", host="login-1")
    wait_for(lambda: "the manager is healthy" in cluster.alice("slurmtide", "status"), "its return")


@pytest.mark.slow
def test_a_busy_nodes_slurmd_that_stays_down_is_shown(cluster):
    job = cluster.hold("silent", "-pwarm", f"-w{WARM}")
    cluster.run("systemctl", "stop", "slurmd", host=WARM)
    try:
        words = f"slurmd does not answer on {WARM}"
        wait_for(lambda: words in cluster.alice("slurmtide", "status"), "status to say so")
    finally:
        cluster.run("systemctl", "start", "slurmd", host=WARM)
    cluster.release("silent", job)


def test_the_prolog_does_not_call_squeue(cluster):
    wide = cluster.hold("beside", "-pwarm", "-N2")
    spy = '#!/bin/sh\necho "$SLURM_JOB_ID" >>/run/squeue-calls\nexec /usr/bin/squeue.real "$@"\n'
    swap = (
        "cd /usr/bin; mv squeue squeue.real; cat >squeue; chmod 755 squeue; touch /run/squeue-calls"
    )
    cluster.run("sh", "-c", swap, stdin=spy, host=WARM)
    try:
        jobs = [cluster.submit("true", "-pwarm", each) for each in ("-N2", f"-w{WARM}")]
        for job in jobs:
            cluster.wait_for_job(job, "COMPLETED")
    finally:
        cluster.run("mv", "/usr/bin/squeue.real", "/usr/bin/squeue", host=WARM)

    assert cluster.run("cat", "/run/squeue-calls", host=WARM).split() == []
    cluster.release("beside", wide)


def test_slurms_timeouts_ride_out_a_stall_of_nfs(cluster):
    lines = cluster.run("scontrol", "show", "config").splitlines()
    seconds = {w[0]: int(w[2]) for w in map(str.split, lines) if w[-1:] == ["sec"] and len(w) == 4}

    assert seconds["MessageTimeout"] >= 60
    assert seconds["UnkillableStepTimeout"] >= 180


def test_an_admins_drain_stays_though_it_looks_like_the_managers(cluster):
    cluster.run("scontrol", "update", f"nodename={WARM}", "state=drain", "reason=(Code:mine) out")
    try:
        words = f"{WARM}: drained by an admin: (Code:mine) out"
        wait_for(lambda: words in cluster.alice("slurmtide", "status"), "status", timeout=30)
        assert "drain" in cluster.node(WARM)
    finally:
        cluster.attempt("scontrol", "update", f"nodename={WARM}", "state=resume")


def test_a_requeue_keeps_the_output_of_the_run_before(cluster):
    job = cluster.submit(
        "echo run ${SLURM_RESTART_COUNT:=0}; [ $SLURM_RESTART_COUNT = 1 ] || sleep 900"
    )
    wait_for(lambda: cluster.attempt("cat", f"/home/alice/slurm-{job}.out").stdout, "its output")

    cluster.cloud.fault("kill", f"instance={cluster.job(job, 'NodeList')}")

    assert cluster.output(job) == "run 0\nrun 1\n"


def reboot_slowly(cluster, node, seconds):
    path = "/etc/systemd/system/slurmd.service.d/slow.conf"
    delay = f"[Service]\nExecStartPre=/usr/bin/sleep {seconds}\nExecStartPre=/usr/bin/rm {path}\n"
    cluster.run("tee", path, stdin=delay, host=node)
    cluster.run("scontrol", "reboot", node)
    wait_for(lambda: cluster.node(node) == "idle+cloud", "the node's return", timeout=300)


@pytest.mark.slow
def test_a_reboot_may_take_as_long_as_a_boot(cluster):
    instances = cluster.live("warm")

    reboot_slowly(cluster, WARM, 100)

    assert cluster.live("warm") == instances


@pytest.mark.slow
def test_a_late_registration_just_after_a_planned_reboot_is_not_taken_for_another(cluster):
    """Slurm would set the node down, and end the jobs that it has just been given."""
    instances = cluster.live("warm")
    reboot_slowly(cluster, WARM, 15)

    cluster.register_late(WARM, 4)

    assert cluster.node(WARM) == "idle+cloud"
    assert cluster.alice("srun", "-pwarm", f"-w{WARM}", "hostname") == f"{WARM}\n"
    assert cluster.live("warm") == instances


@pytest.mark.slow
def test_a_node_that_reboots_by_itself_is_replaced_and_its_job_is_requeued(cluster):
    job, instance = cluster.hold("reset", "-pwarm", f"-w{WARM}"), cluster.cloud.machine_id(WARM)

    at_once = ("systemd-run", "--no-block", "systemctl", "reboot", "--force", "--force")
    cluster.attempt(*at_once, host=WARM)

    wait_for(lambda: cluster.job(job, "State: ,RestartCnt") == "PENDING 1", "the requeue")
    wait_for(lambda: instance not in (each["id"] for each in cluster.live("warm")), "its end")
    assert f"{instance}: (Code:NodeDown)Node unexpectedly rebooted" in cluster.log()


@pytest.mark.slow
def test_a_job_whose_node_dies_each_time_is_held_and_says_why(cluster):
    before, job = len(cluster.instances("a")), cluster.submit("sleep 900", "-pa")
    for restarts in "012":
        wanted = f"RUNNING {restarts}"
        wait_for(lambda w=wanted: cluster.job(job, "State: ,RestartCnt") == w, "its start")
        cluster.cloud.fault("kill", f"instance={cluster.job(job, 'NodeList')}")

    def why():
        return cluster.alice("slurmtide", "why", job)

    wait_for(lambda: "has died under it 3 times" in why(), "the hold", timeout=60)
    assert len(cluster.instances("a")) == before + 3
    cluster.alice("scontrol", "release", job)
    cluster.wait_for_job(job, "RUNNING")


@pytest.mark.slow
def test_an_epilog_that_always_fails_opens_the_breaker(cluster):
    cluster.edit("users:", "slurm: {settings: {Epilog: /usr/bin/false}}\nusers:")
    succeeded(cluster.deploy())
    before = len(cluster.instances("b"))

    cluster.submit("true", "-pb", "--exclusive", "--array=1-8")

    wait_for(lambda: "breaker is open" in cluster.alice("slurmtide", "status"), "the breaker")
    assert "Epilog error" in cluster.alice("slurmtide", "status")
    assert len(cluster.instances("b")) == before + 2


@pytest.mark.slow
def test_with_the_month_spent_nodes_finish_their_jobs_and_end(cluster):
    job = cluster.hold("spent", "-pwarm")
    cluster.edit("users:", "budget: {monthly_usd: 0.01}\nusers:")

    succeeded(cluster.deploy())

    wait_for(lambda: len(cluster.live("warm")) == 1, "the idle node to end", timeout=60)
    late = cluster.submit("true", "-pwarm")
    cluster.release("spent", job)
    wait_for(lambda: not cluster.live("warm"), "the busy node to end")
    assert cluster.job(late) == "PENDING"
    assert "monthly budget" in cluster.alice("slurmtide", "why", late)
