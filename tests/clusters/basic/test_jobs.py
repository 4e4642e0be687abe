"""Jobs on real Slurm, on instances that boot from the real templates and user data."""

import json

import pytest

from support.commands import slurmtide, succeeded, wait_for

pytestmark = pytest.mark.cloud


def test_srun_gets_two_nodes_whose_instances_end_when_idle(cluster):
    done = slurmtide("local", "exec", "--user", "alice", "--", "srun", "-N2", "hostname")

    assert sorted(succeeded(done).split()) == ["compute-dy-small-1", "compute-dy-small-2"]
    last = json.loads(succeeded(slurmtide("local", "instances", "--json")))[-1]
    assert (last["type"], last["zone"], last["market"]) == ("c7i.large", "us-east-1a", "on-demand")
    tags = {
        "slurmtide:cluster": "my-hpc",
        "slurmtide:role": "compute",
        "slurmtide:queue": "compute",
    }
    assert (
        last["tags"].items()
        >= (tags | {"slurmtide:pool": "small", "cost_center": "00000122"}).items()
    )
    wait_for(lambda: not cluster.live("compute"), "the idle instances to end")


def test_srun_survives_a_shortage_of_the_first_type(cluster):
    succeeded(slurmtide("local", "fault", "capacity", "type=c7i.large"))

    assert len(cluster.alice("srun", "-N2", "hostname").split()) == 2
    assert [each["type"] for each in cluster.instances("compute")[-2:]] == ["c6i.large"] * 2


def test_eight_plain_jobs_share_one_node_of_eight_cpus(cluster):
    jobs = [cluster.submit("sleep 600", "-pwide") for _ in range(8)]

    for job in jobs:
        cluster.wait_for_job(job, "RUNNING")
    assert {cluster.job(job, "NodeList") for job in jobs} == {"wide-dy-eight-1"}
    assert len(cluster.live("wide")) == 1


def test_memory_is_scheduled(cluster):
    jobs = [cluster.submit("sleep 600", "-pwide", "--mem=10G") for _ in range(2)]

    nodes = [wait_for(lambda job=job: cluster.job(job, "NodeList"), "a node") for job in jobs]
    assert nodes[0] != nodes[1]
    assert "emory" in cluster.attempt("sbatch", "-pwide", "--mem=16G", "--wrap=true").stderr


def test_a_node_has_the_users_and_the_storage_but_hides_its_secrets(cluster):
    cluster.run("sh", "-c", "echo shared >/data/projects/note")
    job = cluster.submit(
        "id; pwd; cat /data/projects/note; stat -c '%U %a' /home/bob; sudo -n true 2>&- || echo "
        "no sudo\n"
        "cat /etc/munge/munge.key /root/.aws/credentials 2>&- || echo no secrets"
    )

    assert cluster.output(job).splitlines() == [
        "uid=2001(alice) gid=2001(alice) groups=2001(alice),3001(design)",
        "/home/alice",
        "shared",
        "bob 750",
        "no sudo",
        "no secrets",
    ]
    assert cluster.run("sudo", "-n", "id", "-u", user="bob") == "0\n"
    assert "169.254.169.254 meta skuid != 0 reject" in cluster.run("nft", "list", "ruleset")


def test_nodes_find_each_other_by_a_name_that_was_looked_up_too_early(cluster):
    names = ["compute-dy-small-1", "compute-dy-small-2"]
    assert cluster.attempt("getent", "hosts", *names).returncode
    cluster.cloud.fault("error", "service=route53")

    job = cluster.submit(
        f"srun getent ahostsv4 {' '.join(names)} && touch resolved && sleep 600", "-N2"
    )
    wait_for(
        lambda: not cluster.attempt("ls", "/home/alice/resolved").returncode, "both to resolve"
    )
    assert cluster.job(job) == "RUNNING"

    cluster.cloud.fault("clear")
    address = next(
        each["address"] for each in cluster.live("compute") if each["hostname"] == names[0]
    )
    wait_for(
        lambda: address in cluster.attempt("getent", "hosts", names[0]).stdout, "the DNS record"
    )
    # The node's timer drops the names of a job that is over, and only of that.
    tidy = ("sh", "-c", "systemctl start slurmtide-refresh; grep -c 'slurmtide job' /etc/hosts")
    assert cluster.attempt(*tidy, host=names[1]).stdout == "1\n"
    after = cluster.submit("sleep 600", f"-dafterany:{job}", f"-w{names[1]}")
    cluster.run("scancel", job)
    cluster.wait_for_job(after, "RUNNING")
    assert cluster.attempt(*tidy, host=names[1]).stdout == "0\n"
    wait_for(lambda: cluster.attempt("getent", "hosts", names[0]).returncode, "the record to go")


def test_cold_jobs_are_started_by_the_plugin_not_by_slurms_tick(cluster):
    jobs = []
    for queue in ("compute", "lone", "wide"):
        jobs.append(cluster.submit("true", f"-p{queue}"))
        cluster.wait_for_job(jobs[-1], "COMPLETED")

    # The tick comes every 30 s, so the jobs that it starts are a multiple of that apart.
    first, *others = (
        int(cluster.run("date", "+%s", "-d", cluster.job(j, "StartTime"))) for j in jobs
    )
    assert any(2 < (each - first) % 30 < 29 for each in others)
    assert cluster.status()["plugin_failure"] == ""
    assert f"Slurm calls resume for compute-dy-small-1: jobs={jobs[0]}" in cluster.log()


def test_a_job_on_a_warm_node_runs_with_no_manager(cluster):
    cluster.run("systemctl", "stop", "slurmtide-manager")

    assert cluster.alice("srun", "-psteady", "hostname") == "steady-st-desk-1\n"
    assert "The manager is not running" in cluster.alice("slurmtide", "status")


def test_users_settings_reach_slurm_as_text(cluster):
    lines = (line.partition("=") for line in cluster.run("scontrol", "show", "config").splitlines())
    config = {key.strip(): value.strip() for key, _, value in lines}

    assert config["MaxTasksPerNode"] == "500"
    assert config["MailDomain"] == "a#b MaxJobCount=7"
    assert config["MaxJobCount"] != "7"


def test_exec_passes_stdin_and_the_exit_code(cluster):
    script = "cat; hostname; exit 7"
    done = slurmtide(
        "local", "exec", "--on", "steady-st-desk-1", "--", "sh", "-c", script, stdin="in\n"
    )

    assert (done.returncode, done.stdout) == (7, "in\nsteady-st-desk-1\n")
    for option, words in (
        ("--on=nowhere", "No running instance"),
        ("--user=nemo", 'no user "nemo"'),
    ):
        done = slurmtide("local", "exec", option, "--", "true")
        assert done.returncode == 2
        assert words in done.stderr


def test_calls_are_listed_with_their_roles(cluster):
    calls = json.loads(succeeded(slurmtide("local", "calls", "--json")))

    def role(service, action):
        return {
            each["role"] for each in calls if (each["service"], each["action"]) == (service, action)
        }

    assert set(calls[0]) == {"time", "region", "service", "action", "role", "error"}
    assert ["ControllerRole" in each for each in role("ec2", "CreateFleet")] == [True]
    assert ["ControllerRole" in each for each in role("route53", "ChangeResourceRecordSets")] == [
        True
    ]
    assert any("ComputeRole" in each for each in role("s3", "GetObject"))
    crashed = [each for each in calls if each["error"] == "InternalFailure"]
    assert not crashed, cluster.cloud.folder.log.read_text()


def test_no_host_has_a_route_out_or_a_failed_unit(cluster):
    for host in ("controller-1", "steady-st-desk-1"):
        assert "default" not in cluster.run("ip", "route", host=host)
        assert cluster.run("systemctl", "--failed", "--no-legend", host=host) == ""
    assert "default" not in succeeded(cluster.workstation("ip", "route"))
