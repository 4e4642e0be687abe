"""`logs`, `list` and `outputs`."""

import json
import re
import subprocess

import pytest

from slurmtide.operations.local.rehearsal import workstation_command
from slurmtide.runtime.node_logs.selection import BURST_BYTES
from support.commands import succeeded, wait_for
from support.slurm_release import launch_line

from .conftest import FILE

pytestmark = [pytest.mark.cloud, pytest.mark.slow]


def test_a_terminated_nodes_slurmd_log_is_there(cluster, admin):
    forge = "logger -t slurmstepd forged; logger -t slurmd forged"
    job = cluster.submit(f"{forge}; until [ -e sent ]; do sleep 0.2; done", "-pbrief")

    def are_sent():
        said = admin("logs", "--node", "brief-dy-small-1").stdout
        return launch_line(job) in said and "events boot: " in said

    wait_for(are_sent, "the node's lines")  # The local cloud ends an instance with no shutdown.
    cluster.alice("touch", "sent")
    cluster.wait_for_job(job, "COMPLETED")
    wait_for(lambda: cluster.instances("brief", "terminated"), "the node to end")

    of_the_node = succeeded(admin("logs", "--node", "brief-dy-small-1"))
    of_the_job = json.loads(succeeded(admin("logs", "--job", job, "--json")))

    for words in ("slurmd version", "slurmtide: this is", launch_line(job), "events boot: "):
        assert of_the_node.count(words) == 1, words
    assert "forged" not in of_the_node
    assert "compute-st" not in of_the_node
    assert {"nodes", "controller-1"} <= {each["stream"].split("/")[0] for each in of_the_job}


def test_the_log_tells_why_a_job_left_no_output(cluster, admin):
    cluster.wait_for_job(job := cluster.submit("true", "-pcompute", "-o/absent/out"), "FAILED")

    def is_told():
        logs = admin("logs", "--job", job).stdout
        return re.search("Could not open stdout file '?/absent/out", logs)

    wait_for(is_told, "slurmstepd's line", 30)


def test_follow_shows_a_new_line_once(cluster):
    argv = ["slurmtide", "logs", str(FILE), "--node=compute-st-small-8", "--follow", "--json"]
    command, environment = workstation_command(cluster.cloud, argv)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as logs:
        seen, messages = [], (json.loads(line)["message"] for line in logs.stdout)
        for word in ("first", "second"):
            cluster.run("logger", "-t", "slurmstepd", word, host="compute-st-small-8")
            seen += iter(messages.__next__, word)
        logs.terminate()

    assert ("first" in seen, logs.returncode) == (False, 0)


def test_an_outage_holds_up_no_job_and_the_last_lines_go_at_shutdown(cluster, admin):
    node = "compute-st-small-7"
    cluster.cloud.fault("error", "action=PutLogEvents")
    cluster.wait_for_job(job := cluster.submit("true", "-pcompute", f"-w{node}"), "COMPLETED")
    journal = ("journalctl", "--unit=slurmtide-logs")
    wait_for(lambda: "the logs wait" in cluster.run(*journal, host=node), "a failed call")
    cluster.cloud.fault("clear")

    cluster.run("systemctl", "stop", "slurmd", "slurmtide-logs", host=node)
    sent = succeeded(admin("logs", "--node", node))
    cluster.run("systemctl", "start", "slurmd", "slurmtide-logs", host=node)

    assert launch_line(job) in sent
    assert "Stopped slurmd.service" in sent
    wait_for(lambda: admin("logs", "--node", node).stdout.count("slurmd version") > 1, "more")
    assert admin("logs", "--node", node).stdout.count(launch_line(job)) == 1


def test_a_flood_is_cut_off_and_hides_no_other_source(cluster, admin):
    node = "compute-st-small-6"
    flood = "yes $(printf %01000d 0) | head -3000 | logger --size=2000 -t slurmstepd"
    cluster.run("sh", "-c", flood, host=node)
    job = cluster.submit("true", "-pcompute", f"-w{node}")

    wait_for(lambda: launch_line(job) in admin("logs", "--node", node).stdout, "slurmd's line")

    lines = [each["message"] for each in json.loads(admin("logs", "--node", node, "--json").stdout)]
    assert BURST_BYTES * 0.9 < lines.count("0" * 1000) * 1000 < BURST_BYTES
    assert sum("too many lines from slurmstepd" in line for line in lines) == 1


def test_list_and_outputs_give_strings(cluster, admin):
    (listed,) = json.loads(succeeded(cluster.workstation("slurmtide", "list", "--json")))
    elsewhere = cluster.workstation("slurmtide", "list", "--region", "eu-west-1", "--json")
    outputs = json.loads(succeeded(admin("outputs", "--json")))

    assert (listed["name"], listed["region"], listed["state"]) == ("far", "us-east-1", "deployed")
    assert json.loads(succeeded(elsewhere)) == []
    assert {type(value) for value in (*outputs.values(), *listed.values())} == {str}
    assert outputs["Login1Address"] in cluster.run("hostname", "-I", host="login-1").split()
    assert outputs["VpcId"] in succeeded(admin("outputs"))
