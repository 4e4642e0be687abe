"""A cluster in two regions and on premises, and then in a federation. The tests go in turn."""

import json

import pytest

from support.commands import succeeded, wait_for

pytestmark = [pytest.mark.cloud, pytest.mark.slow]


def test_a_job_runs_in_the_second_region_when_the_first_is_out_of_capacity(sites):
    assert sites.alice("srun", "hostname") == "work-dy-p-1\n"
    sites.settle()
    sites.cloud.fault("capacity", "region=us-east-1")

    # The output is in the first region's /home, and the mark is of the image baked there.
    assert sites.output(sites.submit("cat /etc/mark; hostname")) == "baked\nwork-dy-p-us-west-2-1\n"

    sites.settle()


def test_of_the_second_region_only_the_nodes_subnet_may_mount(sites):
    rules = sites.aws("ec2", "describe_security_groups")["SecurityGroups"]
    to_nfs = [e for group in rules for e in group["IpPermissions"] if e.get("FromPort") == 2049]
    (listed,) = (each["PrefixListId"] for rule in to_nfs for each in rule["PrefixListIds"])

    entries = sites.aws("ec2", "get_managed_prefix_list_entries", PrefixListId=listed)["Entries"]

    assert [each["Cidr"] for each in entries] == ["10.31.1.0/24"]
    assert [each["CidrIp"] for rule in to_nfs for each in rule["IpRanges"]] == ["198.51.100.0/24"]


def test_a_job_of_several_nodes_stays_in_one_region(sites):
    first = sites.hold("first", "--exclusive")
    second = sites.hold("second", "--exclusive", "-N2")

    assert (sites.zones_of(first), sites.zones_of(second)) == (["us-east-1a"], ["us-west-2a"] * 2)
    steps = sites.alice("srun", f"--jobid={second}", "--overlap", "-N2", "hostname").split()
    assert sorted(steps) == ["work-dy-p-us-west-2-1", "work-dy-p-us-west-2-2"]
    far = sites.job(second, "BatchHost")
    wait_for(
        lambda: sites.attempt("getent", "hosts", "work-dy-p-1.hub.internal", host=far).stdout, "DNS"
    )
    assert "where the tunnel does not reach" in sites.command("ssh", "hub", f"--on={far}").stderr
    assert sites.command("run", "hub", f"--on={far}", "--", "id", "-u").stdout == f"{far}: 0\n"
    wait_for(lambda: "slurmd version" in sites.command("logs", "hub", f"--node={far}").stdout, "it")
    assert sites.attempt("sbatch", "-N3", "--wrap=true", user="alice").returncode

    # The notice is forwarded, and the job's handler ends it.
    sites.cloud.fault("spot", f"instance={far}")
    sites.wait_for_job(second, "COMPLETED")
    sites.release("first", first)
    sites.settle()


def test_an_outage_of_the_second_region_stalls_nothing_in_the_first(sites):
    sites.cloud.fault("error", "service=ec2", "region=us-west-2")

    assert sites.output(sites.submit("hostname")) == "work-dy-p-1\n"

    wait_for(lambda: not sites.live("work"), "the idle node to end")
    wait_for(lambda: "an outage in us-west-2" in sites.run("slurmtide", "status"), "the status")


def test_a_job_runs_on_premises_where_the_manager_touches_nothing(sites):
    (stack,) = sites.aws("cloudformation", "describe_stacks", StackName="hub")["Stacks"]
    printed = {e["OutputKey"].removeprefix("Submitter"): e["OutputValue"] for e in stack["Outputs"]}
    account = printed["Policy"].split(":")[4]
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": account}}
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    role = sites.aws("iam", "create_role", RoleName="rack", AssumeRolePolicyDocument=document)
    sites.aws("iam", "attach_role_policy", RoleName="rack", PolicyArn=printed["Policy"])
    keys = sites.aws("sts", "assume_role", RoleArn=role["Role"]["Arn"], RoleSessionName="rack")
    credentials = (
        "[default]\naws_access_key_id={AccessKeyId}\naws_secret_access_key={SecretAccessKey}\n"
        "aws_session_token={SessionToken}\n"
    ).format(**keys["Credentials"])
    sites.cloud.add_host("rack1", "198.51.100.11")
    prepare = "mkdir -p ~/.aws; cat >~/.aws/credentials; rm -rf /home/*; useradd -u 2001 alice"
    sites.run("sh", "-c", prepare, host="rack1", stdin=credentials)

    for name in ("MountCommand", "RunJobsCommand"):
        sites.run("sh", "-c", printed[name], host="rack1")

    assert sites.output(sites.submit("hostname", "-ponprem", "-wrack1")) == "rack1\n"
    assert sites.alice("srun", "-ponprem", "-wrack1", "hostname") == "rack1\n"
    assert sites.node("rack1", "Version").startswith("24.11")  # Debian's, whatever the cluster's.
    server = sites.run("awk", '$2 == "/home" {print $1}', "/etc/fstab", host="rack1").split(":")[0]
    connect = ("bash", "-c", f": </dev/tcp/{server}/2049")
    tries = (sites.attempt(*connect, host="rack1", user=each) for each in ("root", "alice"))
    assert [each.returncode for each in tries] == [0, 1]
    job = sites.hold("own", "-ponprem", "-wrack1")
    assert sites.job(job, "TimeLimit") == "1:00:00"
    sites.run("scontrol", "update", "nodename=rack2", "state=down", "reason=(Code:X)dust")
    sites.run("slurmtide", "fleet", "stop", "--now")
    wait_for(lambda: "drain" in sites.node("work-dy-p-1"), "the fleet to stop")
    sites.run("slurmtide", "fleet", "start")
    assert (sites.job(job), sites.node("rack2", "Reason")) == ("RUNNING", "(Code:X)dust")
    assert "is on premises" in sites.run("slurmtide", "why", "rack1")

    (sites.folder / "fewer.conf").write_text("NodeName=rack2 NodeAddr=198.51.100.12\n")
    refused = sites.deploy("hub", "on_premises.nodes_file=fewer.conf")
    assert f"Slurm would end the jobs {job} if rack1 went" in refused.stderr
    sites.release("own", job)
    sites.run("sh", "-c", printed["RemoveCommand"], host="rack1")
    assert sites.attempt("pgrep", "-x", "slurmd", host="rack1").returncode
    sites.aws("iam", "detach_role_policy", RoleName="rack", PolicyArn=printed["Policy"])
    assert "rack" not in sites.log()
    assert not [each for each in sites.cloud.calls() if "Denied" in (each["error"] or "")]


def members(sites):
    listed = sites.run("sacctmgr", "-nP", "list", "cluster", "withfed", "format=cluster,federation")
    return dict(line.split("|") for line in listed.split())


def test_two_federated_clusters_run_each_others_jobs(sites):
    absent = sites.command("doctor", "annex", "--set=federation.clusters=absent")
    assert "No cluster absent in us-east-1 is ready for a federation" in absent.stdout

    succeeded(sites.deploy("annex"))

    assert members(sites) == {"annex": "all-sites", "hub": "all-sites"}
    hosts = {name: sites.controller(name) for name in ("hub", "annex")}
    own = ("srun", "-Mannex", "printenv", "SLURM_CLUSTER_NAME")
    assert sites.alice(*own, host=hosts["annex"]) == "annex\n"
    for origin, other in (("annex", "hub"), ("hub", "annex")):
        sites.run("slurmtide", "fleet", "stop", host=hosts[origin])
        wait_for(
            lambda origin=origin: (
                "idle" not in sites.run("sinfo", "-hpwork", "-o%T", host=hosts[origin])
            ),
            "the fleet to stop",
        )
        wrap = "--wrap=echo $SLURM_CLUSTER_NAME"
        job = sites.alice("sbatch", "--parsable", wrap, host=hosts[origin]).strip()
        read = ("cat", f"/home/alice/slurm-{job}.out")
        wait_for(
            lambda o=other, r=read: sites.attempt(*r, host=hosts[o]).stdout == f"{o}\n", "the job"
        )
        state = ("sacct", "-aXnP", "--federation", f"-j{job}", "-ocluster,state")
        wait_for(lambda o=other, s=state: f"{o}|COMPLETED" in sites.run(*s), "its record")
        sites.run("slurmtide", "fleet", "start", host=hosts[origin])
    for host in hosts.values():
        assert (
            json.loads(sites.run("slurmtide", "status", "--json", host=host))["manager"]["troubles"]
            == []
        )


def test_both_may_name_each_other_and_deploy_and_destroy_leave_the_federation(sites):
    succeeded(sites.deploy("hub", "federation={name: all-sites, clusters: annex}"))
    assert members(sites) == {"annex": "all-sites", "hub": "all-sites"}

    succeeded(sites.deploy("hub"))
    assert members(sites) == {"annex": "all-sites", "hub": ""}

    succeeded(sites.command("destroy", "annex", "--yes", "--delete-data"))
    assert members(sites) == {"annex": "", "hub": ""}
    assert sites.run("sacctmgr", "-nP", "list", "federation") == ""


def test_a_region_goes_only_when_it_is_empty_and_can_come_back(sites):
    job = sites.hold("far", "-Cus-west-2")
    text = (sites.folder / "hub.yaml").read_text()
    lines = (
        line for line in text.splitlines(True) if not {"regions:", "us-west-2:"} & {*line.split()}
    )
    (sites.folder / "near.yaml").write_text("".join(lines))
    assert "Instances are still in us-west-2" in sites.deploy("near").stderr
    sites.release("far", job)
    sites.settle()
    wait_for(lambda: not sites.instances("work", "shutting-down"), "the instances to end")

    succeeded(sites.deploy("near"))

    assert sites.stacks_in_the_west() == {"network"}
    assert sites.west("ec2", "describe_images", Owners=["self"])["Images"] == []
    assert sites.output(sites.submit("hostname")) == "work-dy-p-1\n"
    succeeded(sites.deploy("hub"))


def test_destroy_leaves_no_instance_in_either_region(sites):
    jobs = [sites.hold("last", f"-C{region}") for region in ("us-east-1", "us-west-2")]
    assert [sites.zones_of(job) for job in jobs] == [["us-east-1a"], ["us-west-2a"]]

    succeeded(sites.command("destroy", "hub", "--yes", "--delete-data"))

    assert {each["state"] for each in sites.cloud.instances()} == {"terminated"}
    assert sites.stacks_in_the_west() == {"network"}
    assert sites.west("ec2", "describe_images", Owners=["self"])["Images"] == []
