"""What an admin finds in CloudWatch, on a live cluster."""

import json

import pytest

from support.commands import wait_for
from support.monitoring import metric_rows, series_of

pytestmark = [pytest.mark.cloud, pytest.mark.slow]


def conditions_met(cloudwatch, *names):
    alarms = cloudwatch.alarms()
    return {name for name in names if any(cloudwatch.breaches(alarms[name]))}


def report_soon(cluster):
    """Any event brings the next report forward."""
    cluster.run("slurmtide", "fleet", "start")


def test_a_new_cluster_pages_nobody(cluster, cloudwatch):
    alarms = cloudwatch.alarms()

    # These two measure the disk of the machine that runs the test.
    own = {name for name in alarms if "filling" not in name}
    assert {name for name in own if alarms[name]["StateValue"] == "ALARM"} == set()


def test_silence_sets_off_the_alarms_of_the_daemons(cluster):
    wait_for(cluster.cloud.metrics, "the first report")

    later = cluster.cloud.alarms(after=600)

    assert {name for name, each in later.items() if each["state"] == "ALARM"} == {
        "slurmtide/watched/controller-down/controller-1",
        "slurmtide/watched/manager-down",
        "slurmtide/watched/slurmdbd-down",
    }


def test_a_job_shows_in_the_metrics_and_no_metric_is_missing_or_unused(cluster, cloudwatch):
    running = cluster.submit("sleep 600", "-pcompute", "--mem=1000", "--licenses=vcs:2")
    cluster.wait_for_job(running, "RUNNING")
    cluster.submit("true", "-psteady", "--licenses=vcs", "--array=1-3")
    cluster.submit("true", "-psteady", "--hold")
    # A job that only waits changes nothing in the manager, and would show within a minute.
    wait_for(lambda: "Licenses" in cluster.run("squeue", "-h", "-o%r"), "Slurm's reason")
    report_soon(cluster)

    def latest(name, **dimensions):
        return (cloudwatch.values(name, **dimensions) or [None])[-1]

    wait_for(lambda: latest("WaitingJobs", Cause="licenses") == 3, "the array")
    wait_for(lambda: latest("WaitingJobs", Cause="held") == 1, "the held job")
    wait_for(lambda: latest("Nodes", State="active") == 1, "the node")
    assert latest("WaitingJobs", Queue="steady") == 4
    assert latest("RunningJobs", InstanceType="c7i.large") == 1
    assert latest("LicensesUsed", License="vcs") == 2
    assert latest("MemoryAsked") == 1000 * 2**20
    assert sum(cloudwatch.values("WaitTime", "SampleCount")) == 1
    wait_for(lambda: latest("SpendPerHour"), "a price", 70)

    used = {tuple(row[:-1]) for row in metric_rows(cloudwatch.dashboard())}
    used |= {(each["Namespace"], *series_of(each)) for each in cloudwatch.alarms().values()}
    assert cloudwatch.published() == used


def test_each_hosts_logs_are_in_the_group(cluster, cloudwatch):
    cloudwatch.wait_for_log("nodes/steady-st-desk-1/", "steady-st-desk-1 has joined")
    cloudwatch.wait_for_log("controller-1/slurmctld", "slurmctld version")
    cloudwatch.wait_for_log("controller-1/slurmtide-controller", "applied")
    cloudwatch.wait_for_log("login-1/slurmtide-login", "applied")
    cloudwatch.wait_for_log("accounting-1/slurmdbd", "slurmdbd version")
    cloudwatch.wait_for_log("events", '"boot"')

    events = [json.loads(line) for line in cloudwatch.log("events").splitlines()]
    assert "steady-st-desk-1" in {each["node"] for each in events if each["event"] == "boot"}


def test_a_killed_manager_meets_its_alarms_condition(cluster, cloudwatch):
    cluster.run("systemctl", "stop", "slurmtide-manager")  # After a mere kill it is back at once.

    cloudwatch.wait_for_condition("manager-down")
    assert not conditions_met(cloudwatch, "controller-down/controller-1", "exceptions")
    cluster.run("systemctl", "start", "slurmtide-manager")
    cloudwatch.wait_for_condition("manager-down", holds=False)


def test_a_stopped_slurmdbd_meets_its_alarms_condition(cluster, cloudwatch):
    for verb in ("stop", "start"):
        cluster.run("systemctl", verb, "slurmdbd", host="accounting-1")
        report_soon(cluster)

        cloudwatch.wait_for_condition("slurmdbd-down", holds=verb == "stop")


def test_a_traceback_is_counted_once(cluster, cloudwatch):
    cluster.run("systemctl", "stop", "slurmtide-manager")
    status = json.loads(cluster.run("cat", path := "/run/slurmtide/status.json"))
    status["manager"]["pid"], status["instances"] = 1, None
    cluster.run("tee", path, stdin=json.dumps(status))

    cloudwatch.wait_for_log("controller-1/slurmtide-reporter", "Traceback")
    cluster.run("systemctl", "start", "slurmtide-manager")

    cloudwatch.wait_for_log("controller-1/slurmtide-reporter", "status works again")
    wait_for(lambda: any(cloudwatch.values("Exceptions", "Sum")), "the count")
    assert sum(cloudwatch.values("Exceptions", "Sum")) == 1
    assert cloudwatch.log("controller-1/slurmtide-reporter").count("Traceback") == 1


def test_a_shortage_meets_its_alarms_condition(cluster, cloudwatch):
    cluster.cloud.fault("capacity", "type=r7i.large")
    cluster.submit("true", "-pscarce")

    cloudwatch.wait_for_condition("lasting-shortage")
    wait_for(lambda: any(cloudwatch.values("WaitingJobs", Cause="capacity")), "the cause", 70)
    assert sum(cloudwatch.values("CapacityErrors", "Sum")) >= 1
    others = ("quota-reached", "launch-errors", "breaker-open", "down-nodes")
    assert not conditions_met(cloudwatch, *others)

    cluster.cloud.fault("clear")
    cluster.run("slurmtide", "fleet", "reset")
    cloudwatch.wait_for_condition("lasting-shortage", holds=False)


def test_a_failing_boot_sets_off_its_alarms_and_leaves_its_log(cluster, cloudwatch):
    cluster.submit("true", "-pbroken")

    cloudwatch.wait_for_condition("breaker-open")
    met = conditions_met(cloudwatch, "boot-failures", "boot-timeouts", "lasting-shortage")
    assert met == {"boot-failures"}
    cloudwatch.wait_for_log("nodes/broken-dy-old-1/", "the licence server is away")
    cloudwatch.wait_for_log("consoles/broken-dy-old-1/", "boot failed")


def test_an_outage_of_cloudwatch_delays_no_job_and_loses_nothing(cluster, cloudwatch):
    def is_counted():
        return any(r["running"] for r in cluster.status()["instances"] if r["type"] == "m5.large")

    def tries_to_report():
        report_soon(cluster)
        return sum(each["action"] == "PutMetricData" for each in cluster.cloud.calls())

    for action in ("PutMetricData", "PutLogEvents"):
        cluster.cloud.fault("error", f"action={action}")
    job = cluster.submit("until [ -e sampled ]; do sleep 0.2; done", "-psleepy")
    cluster.wait_for_job(job, "RUNNING")
    wait_for(is_counted, "the instance")
    # Reports are samples, so the instance must last until one. One under way has two tries.
    before = tries_to_report()
    wait_for(lambda: tries_to_report() > before + 2, "a report with the instance")
    cluster.alice("touch", "sampled")
    cluster.wait_for_job(job, "COMPLETED")
    wait_for(lambda: not is_counted(), "the instance to stop")
    assert "sleepy" not in cloudwatch.log("events")
    assert not any(cloudwatch.values("RunningInstances", InstanceType="m5.large"))

    cluster.cloud.fault("clear")
    report_soon(cluster)

    cloudwatch.wait_for_log("events", "sleepy-dy-desk-1")
    wait_for(lambda: any(cloudwatch.values("RunningInstances", InstanceType="m5.large")), "data")


def test_a_drill_interrupts_one_spot_node(cluster, cloudwatch):
    cluster.wait_for_job(cluster.submit("sleep 600", "-pspot", "-N2"), "RUNNING")
    (stack,) = cluster.aws("cloudformation", "describe_stacks", StackName="watched")["Stacks"]
    outputs = {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}

    cluster.aws("fis", "start_experiment", experimentTemplateId=outputs["SpotDrillOneId"])

    wait_for(lambda: any(cloudwatch.values("SpotInterruptions", "Sum")), "the notice")
    assert sum(cloudwatch.values("SpotInterruptions", "Sum")) == 1
