import pytest

from support.commands import wait_for

pytestmark = pytest.mark.cloud

ICE = "(Code:InsufficientInstanceCapacity)"


def test_batch_jobs_move_to_the_next_pool_and_the_first_returns(cluster):
    cluster.cloud.fault("capacity", "type=m7i.large")
    job = cluster.submit("hostname", "-pfailover", "--no-requeue")

    def reason(number):
        return cluster.node(f"failover-dy-small-{number}", "Reason")

    wait_for(lambda: reason(1) == f"{ICE}Failure when resuming nodes", "the node to fail")
    disabled = f"{ICE}Temporarily disabling node due to insufficient capacity"
    wait_for(lambda: reason(3) == disabled, "the others to be disabled")
    assert "down" in cluster.node("failover-dy-small-1").split("+")
    assert cluster.node("lone-dy-small-1", "StateCompact") == "idle~"
    assert cluster.output(job) == "failover-dy-large-1\n"
    assert cluster.job(job, "Requeue") == "0"
    wait_for(
        lambda: cluster.node("failover-dy-small-[1-3]", "StateCompact").split() == ["idle~"] * 3,
        "their return",
    )


def test_the_tasks_of_an_array_that_move_get_their_no_requeue_back(cluster):
    """More wait than both pools can hold, and the note for those once wiped the others' marks."""
    cluster.cloud.fault("capacity", "type=m7i.large")
    script = "squeue --noheader --jobs=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID -ORequeue"
    wait = f"until [ $({script}) = 0 ]; do sleep 0.5; done"
    array = cluster.submit(wait, "-pfailover", "--no-requeue", "--exclusive", "--array=1-7")

    def tasks():
        options = "--noheader", "--array", "--states=CD", f"--jobs={array}", "-ORestartCnt"
        return cluster.run("squeue", *options).split()

    wait_for(lambda: len(tasks()) == 7, "all tasks to complete", 90)
    assert set(tasks()) > {"0"}


def test_a_job_too_large_for_the_room_says_why_and_lets_small_jobs_by(cluster):
    cluster.cloud.fault("capacity", "type=r7i.large", "room=2")
    large = cluster.submit("true", "-plone", "-N4")

    wait_for(lambda: "lone/small is limited" in cluster.job(large, "admin_comment"), "the comment")
    assert cluster.output(cluster.submit("echo small", "-plone")) == "small\n"
    wait_for(
        lambda: "insufficient capacity" in cluster.alice("slurmtide", "why", large), "the reason"
    )
    assert "Only root" in cluster.attempt("slurmtide", "fleet", "reset", user="alice").stderr

    cluster.cloud.fault("clear")
    cluster.run("slurmtide", "fleet", "reset")
    cluster.wait_for_job(large, "COMPLETED")


def test_a_reservation_is_used_first_and_a_placement_group_keeps_to_its_zone(cluster):
    cluster.aws(
        "ec2",
        "create_capacity_reservation",
        InstanceType="c7g.large",
        InstancePlatform="Linux/UNIX",
        AvailabilityZone="us-east-1a",
        InstanceCount=1,
    )

    cluster.alice("srun", "-ptight", "-N2", "true")

    placed = [(each["market"], each["zone"]) for each in cluster.instances("tight")]
    assert placed == [("reserved", "us-east-1a"), ("on-demand", "us-east-1a")]


def test_a_manager_killed_in_mid_launch_launches_nothing_twice(cluster):
    before = len(cluster.instances("compute"))
    # EC2 launches, but neither its replies nor its listings tell the manager so.
    cluster.cloud.fault("lose-reply", "action=CreateFleet", "times=1000")
    cluster.cloud.fault("empty-list", "times=1000")
    job = cluster.submit("srun hostname", "-N2")
    wait_for(lambda: len(cluster.live("compute")) == 2, "the launch")

    cluster.run("systemctl", "kill", "--signal=KILL", "slurmtide-manager")
    cluster.cloud.fault("clear")

    assert len(cluster.output(job).split()) == 2
    assert len(cluster.instances("compute")) == before + 2


def test_nodes_that_were_disabled_take_jobs_after_a_reconfigure(cluster):
    cluster.run("slurmtide", "fleet", "stop")
    wait_for(lambda: "drain" in cluster.node("lone-dy-small-4"), "the nodes to be disabled")
    cluster.run("scontrol", "update", "nodename=wide-dy-eight-[1-3]", "state=drain", "reason=mine")
    cluster.run("slurmtide", "fleet", "start")
    cluster.run("scontrol", "update", "nodename=wide-dy-eight-[1-3]", "state=resume")
    wait_for(lambda: "drain" not in cluster.node("lone-dy-small-4"), "their return")

    cluster.run("scontrol", "reconfigure")

    for job in [cluster.submit("true", f"-p{queue}") for queue in ("lone", "wide")]:
        cluster.wait_for_job(job, "COMPLETED")
