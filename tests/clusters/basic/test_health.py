import json
import re

import pytest

from support.commands import slurmtide, succeeded, wait_for

pytestmark = pytest.mark.cloud

STATIC = "steady-st-desk-1"
FOREVER_THE_FIRST_TIME = '[ -n "$SLURM_RESTART_COUNT" ] || sleep 600; echo again'


def static_instance(cluster):
    node = cluster.status()["nodes"].get(STATIC, {})
    return node.get("instance") if node.get("condition") == "idle" else None


def wait_for_replacement(cluster, old):
    wait_for(lambda: static_instance(cluster) not in (None, old), "a new static node")
    assert len(cluster.live("steady")) == 1


def test_the_job_of_a_killed_instance_runs_again(cluster):
    job = cluster.submit(FOREVER_THE_FIRST_TIME)
    cluster.wait_for_job(job, "RUNNING")

    succeeded(slurmtide("local", "fault", "kill", f"instance={cluster.live('compute')[0]['id']}"))

    assert cluster.output(job) == "again\n"


def test_a_spot_notice_signals_the_job_and_moves_it_to_on_demand(cluster):
    script = (
        "trap 'touch warned' USR1; touch trapping\n"
        + '[ -n "$SLURM_RESTART_COUNT" ] || while :; do sleep 1; done; ls warned'
    )
    job = cluster.submit(script, "-pspot")
    wait_for(
        lambda: not cluster.attempt("ls", "/home/alice/trapping").returncode, "the job to start"
    )

    cluster.cloud.fault("capacity", "market=spot")
    cluster.cloud.fault("spot", f"instance={cluster.live('spot')[0]['id']}", "notice=42")

    assert cluster.output(job).splitlines()[-1] == "warned"
    assert [each["market"] for each in cluster.instances("spot")] == ["spot", "on-demand"]
    assert "requeued before a Spot interruption" in cluster.log()


@pytest.mark.parametrize("fault", ["impair", pytest.param("retire", marks=pytest.mark.slow)])
def test_a_static_node_that_ec2_finds_fault_with_is_replaced(cluster, fault):
    old = static_instance(cluster)

    cluster.cloud.fault(fault, f"instance={old}")

    wait_for_replacement(cluster, old)


def test_an_orphan_is_ended(cluster):
    resources = json.loads(cluster.run("cat", "/etc/slurmtide/settings.json"))["resources"]
    tags = {"cluster": "my-hpc", "role": "compute", "queue": "gone", "pool": "gone"}
    tagged = [{"Key": f"slurmtide:{key}", "Value": value} for key, value in tags.items()]

    cluster.aws(
        "ec2",
        "run_instances",
        LaunchTemplate={"LaunchTemplateId": resources["launch_templates"]["x86-64-disk40"]["id"]},
        InstanceType="t3.large",
        SubnetId=resources["subnets"]["us-east-1a"],
        MinCount=1,
        MaxCount=1,
        TagSpecifications=[{"ResourceType": "instance", "Tags": tagged}],
    )

    wait_for(lambda: cluster.instances("gone", "terminated"), "the orphan to end")


def test_a_planned_reboot_keeps_the_instance(cluster):
    old = static_instance(cluster)
    boot_id = ("cat", "/proc/sys/kernel/random/boot_id")
    first_boot = cluster.run(*boot_id, host=old)

    cluster.run("scontrol", "reboot", STATIC)

    # The request is a flag on the node from this moment until it is back.
    wait_for(lambda: cluster.node(STATIC) == "idle+cloud", "the node's return")
    assert cluster.run(*boot_id, host=old) != first_boot
    assert cluster.alice("srun", "-psteady", "pwd") == "/home/alice\n"
    assert [each["id"] for each in cluster.live("steady")] == [old]


def test_an_idle_instance_is_stopped_and_comes_back_as_another_node(cluster):
    cluster.alice("srun", "-psleepy", "-wsleepy-dy-desk-1", "true")
    (stopped,) = wait_for(lambda: cluster.instances("sleepy", "stopped"), "the instance to stop")
    wait_for(lambda: [k for k in cluster.status()["kept"] if k["state"] == "stopped"], "the news")

    assert (
        cluster.alice("srun", "-psleepy", "-wsleepy-dy-desk-2", "hostname") == "sleepy-dy-desk-2\n"
    )
    assert [each["id"] for each in cluster.instances("sleepy")] == [stopped["id"]]


def test_fleet_stop_lets_jobs_finish_and_start_brings_static_nodes_back(cluster):
    job = cluster.submit("until [ -e finish ]; do sleep 0.2; done", "-psteady")
    cluster.wait_for_job(job, "RUNNING")
    old = cluster.live("steady")[0]["id"]

    cluster.run("slurmtide", "fleet", "stop")
    waiting = cluster.submit("true")
    assert "The fleet is stopped" in cluster.alice("slurmtide", "why", waiting)
    cluster.alice("touch", "finish")
    cluster.wait_for_job(job, "COMPLETED")
    wait_for(lambda: not cluster.live("steady"), "the static node to end")
    assert cluster.job(waiting) == "PENDING"

    cluster.run("slurmtide", "fleet", "start")
    cluster.wait_for_job(waiting, "COMPLETED")
    wait_for_replacement(cluster, old)


def test_an_admins_drain_is_respected_and_shown(cluster):
    old = static_instance(cluster)
    cluster.run(
        "scontrol", "update", f"nodename={STATIC}", "state=drain", 'reason=odd "noises" [x]'
    )
    cluster.cloud.fault("kill", f"instance={old}")

    wait_for(lambda: "down" in cluster.node(STATIC).split("+"), "the node to go down")
    cluster.alice("srun", "true")  # Time enough for the manager to do wrong.
    wait_for(
        lambda: "An admin has drained" in cluster.alice("slurmtide", "why", STATIC), "the cause"
    )
    assert cluster.node(STATIC, "Reason") == 'odd "noises" [x]'
    assert not cluster.live("steady")
    cluster.run("scontrol", "update", f"nodename={STATIC}", "state=resume")
    wait_for_replacement(cluster, old)


def test_a_drained_node_outlasts_its_idle_time_until_it_is_resumed(cluster):
    kept, other = "compute-dy-small-9", "compute-dy-small-10"
    job = cluster.submit("sleep 600", f"--nodelist={kept},{other}")
    cluster.wait_for_job(job, "RUNNING")
    cluster.run("scontrol", "update", f"nodename={kept}", "state=drain", "reason=inspection")

    cluster.run("scancel", job)

    wait_for(lambda: other not in cluster.status()["nodes"], "the other node to idle out")
    cost = r"Its instance stays for another 12 h, at \$0\.\d+ an hour\."
    wait_for(lambda: re.search(cost, cluster.alice("slurmtide", "status")), "the cost")
    assert cluster.run("hostname", host=kept) == f"{kept}\n"
    cluster.run("scontrol", "update", f"nodename={kept}", "state=resume")
    wait_for(lambda: not cluster.live("compute"), "its end")


@pytest.mark.slow
def test_boots_that_hang_open_the_breaker_and_one_is_kept(cluster):
    cluster.cloud.fault("boot-fail", "type=c5.large")
    job = cluster.submit("true", "-pflaky", "--no-requeue")

    wait_for(lambda: any(each["open"] for each in cluster.status()["breakers"]), "the breaker")
    assert "repeated failures (BootTimeout)" in cluster.alice("slurmtide", "status")
    assert "boot-fail" in cluster.alice("sh", "-c", "cat /var/log/slurmtide/consoles/flaky-*")
    wait_for(lambda: len(cluster.live("flaky")) == 1, "all but the kept instance to end")
    assert cluster.job(job) == "PENDING"

    cluster.cloud.fault("kill", f"instance={cluster.live('flaky')[0]['id']}")
    cluster.cloud.fault("clear")
    cluster.run("scancel", job)


@pytest.mark.slow
def test_a_kept_instance_that_finishes_its_boot_in_an_outage_of_the_table_stays_out(cluster):
    cluster.cloud.fault("error", "action=GetSecretValue")
    cluster.submit("true", "-plone")
    slow = wait_for(lambda: cluster.instances("lone", "running"), "an instance")[0]["id"]

    def said():
        return cluster.aws("ec2", "get_console_output", InstanceId=slow).get("Output", "")

    wait_for(lambda: "GetSecretValue" in said(), "it to have its name")
    cluster.cloud.fault("impair", f"instance={slow}")
    wait_for(lambda: cluster.status()["kept"], "the manager to give it up")
    cluster.run("systemctl", "kill", "--signal=STOP", "slurmtide-compute", host=slow)
    cluster.cloud.fault("clear")
    cluster.cloud.fault("error", "action=GetItem")
    cluster.run("systemctl", "kill", "--signal=CONT", "slurmtide-compute", host=slow)
    wait_for(lambda: "GetItem" in said() or "has joined" in said(), "the end of its boot")
    cluster.cloud.fault("clear")

    assert "has joined" not in said()
    wait_for(lambda: "has lost its node" in said(), "the table's answer")
    cluster.cloud.fault("kill", f"instance={slow}")
    wait_for(lambda: not cluster.status()["kept"], "its end")


def test_a_boot_that_fails_is_reported_and_tried_again_under_the_same_name(cluster):
    cluster.cloud.fault("error", "action=GetSecretValue")
    job = cluster.submit("hostname", "-plone")
    (first,) = wait_for(
        lambda: [i for i in cluster.live("lone") if i["state"] == "running"], "an instance"
    )
    wait_for(
        lambda: (
            "trying again"
            in cluster.aws("ec2", "get_console_output", InstanceId=first["id"]).get("Output", "")
        ),
        "its boot",
    )
    cluster.run("groupadd", "--gid=3001", "squatter", host=first["id"])
    cluster.cloud.fault("clear")

    assert cluster.output(job) == "lone-dy-small-1\n"
    assert cluster.job(job, "RestartCnt") == "0"
    console = cluster.alice("cat", f"/var/log/slurmtide/consoles/lone-dy-small-1.{first['id']}.log")
    assert "design" in console
    assert "slurmtide: boot failed" in console
    assert first["id"] in [each["instance"] for each in cluster.status()["kept"]]
    cluster.cloud.fault("kill", f"instance={first['id']}")


@pytest.mark.slow
def test_a_job_outlives_a_crash_of_slurmctld_soon_after_its_start(cluster):
    job = cluster.submit("until [ -e survived ]; do sleep 0.2; done")
    cluster.wait_for_job(job, "RUNNING")
    wait_for(lambda: cluster.job(job, "TimeUsed") >= "0:20", "the job to have run for 20 s")

    cluster.run("systemctl", "kill", "--signal=KILL", "slurmctld")
    wait_for(lambda: not cluster.attempt("squeue").returncode, "slurmctld's return")
    cluster.alice("touch", "survived")

    cluster.wait_for_job(job, "COMPLETED")
    assert cluster.job(job, "RestartCnt") == "0"


@pytest.mark.slow
def test_a_node_names_its_instance_again_if_slurm_has_not_heard_it(cluster):
    node, (instance,) = "steady-st-desk-1", cluster.live("steady")
    words = f" InstanceId={instance['id']} InstanceType=r6i.large"
    assert words in cluster.run("scontrol", "-o", "show", "node", node)
    cluster.run("scontrol", "update", f"NodeName={node}", "InstanceId=", "InstanceType=")
    assert "InstanceId" not in cluster.run("scontrol", "show", "node", node)

    cluster.run("systemctl", "restart", "slurmtide-confirm", host=instance["id"])

    wait_for(lambda: words in cluster.run("scontrol", "-o", "show", "node", node), "its instance")


@pytest.mark.slow
def test_nodes_end_themselves_without_a_controller_once_their_jobs_are_over(cluster):
    job = cluster.submit("until [ -e over ]; do sleep 0.2; done")
    cluster.wait_for_job(job, "RUNNING")

    cluster.run("systemctl", "stop", "slurmtide-manager", "slurmctld")

    wait_for(lambda: not cluster.live("steady"), "the idle node to end")
    assert len(cluster.live("compute")) == 1
    cluster.alice("touch", "over")
    wait_for(lambda: not cluster.live("compute"), "the busy node to end")


@pytest.mark.slow
def test_a_dead_controller_comes_back_and_takes_up_the_queue(cluster):
    job = cluster.submit("hostname", "--hold")
    cluster.run("systemctl", "restart", "slurmctld")  # So that its state is saved.
    old = next(each for each in cluster.cloud.instances() if each["hostname"] == "controller-1")

    cluster.cloud.fault("kill", f"instance={old['id']}")

    def is_back():
        hosts = [each for each in cluster.cloud.instances() if each["hostname"] == "controller-1"]
        return len(hosts) == 2 and not cluster.attempt("slurmtide", "fleet", "start").returncode

    wait_for(is_back, "a new controller with the lease")
    assert "has held it" in cluster.alice("slurmtide", "why", job)
    cluster.alice("scontrol", "release", job)
    assert cluster.output(job) == "compute-dy-small-1\n"
