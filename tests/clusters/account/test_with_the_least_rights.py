"""A cluster's whole life, in a company's account. Each command runs as a role that has just what
`slurmtide policy` prints for it. The tests follow one another."""

import json
import re

import pytest

from support.commands import succeeded, wait_for

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

# us-east-1a lacks trn1.32xlarge, and c4.large is not on Nitro.
CLUSTER = """\
tags: {team: chips, stage: pilot}
users: {alice: {uid: 2001}}
login: {count: 1}
images: {node: {}}
accounting: {database: aurora}
storage:
  tools: {type: openzfs, mount: /tools}
  projects: {type: ontap, mount: /projects, multi_az: true}
queues:
  baked: {idle_timeout: 2s, image: node, pools: {p: {instance_types: c4.large, max: 1}}}
  rare: {idle_timeout: 2s, pools: {p: {instance_types: trn1.32xlarge, max: 1}}}
"""
COMMANDS = "doctor diff image roll ssh status run logs list outputs destroy delete-data"


@pytest.fixture(scope="module")
def roles(shared_workplace):
    """What an administrator does once: the bootstrap, the company's key, and the roles."""
    work = shared_workplace
    work.write(CLUSTER)
    succeeded(work.workstation("env", "-C/", "cdk", "bootstrap", "aws://123456789012/us-east-1"))
    key = work.aws("kms", "create_key")["KeyMetadata"]["Arn"]
    work.aws("ec2", "modify_ebs_default_kms_key_id", KmsKeyId=key)
    policy = json.loads(
        work.aws("kms", "get_key_policy", KeyId=key, PolicyName="default")["Policy"]
    )
    (lacking,) = work.findings("Auto Scaling's key")
    policy["Statement"].append(json.loads(re.search(r"\{.*", lacking)[0]))
    work.aws("kms", "put_key_policy", KeyId=key, PolicyName="default", Policy=json.dumps(policy))
    made = {each: work.least(each) for each in COMMANDS.split()}
    return made | {"deploy": work.least("deploy", mfa=True)}


@pytest.fixture
def run(work, roles):
    def run(role, *argv, stdin=""):
        return work.workstation(*roles[role], "slurmtide", *argv, stdin=stdin)

    return run


def assert_nothing_was_denied(work):
    assert [line for line in work.cloud_log("denied") if "may-" in line] == []


def test_a_first_deploy_asks_for_the_mfa_code_once_and_makes_the_scaling_role_first(
    work, roles, run
):
    checked = succeeded(run("doctor", "doctor", work.file))
    umask = ["sh", "-c", 'umask 077; exec "$@"', "-"]

    done = work.workstation(
        *umask, *roles["deploy"], "slurmtide", "deploy", "--yes", work.file, stdin="123456\n"
    )

    succeeded(done)
    assert done.stderr.count("Enter MFA code") == 1
    assert "could not be checked" not in checked + done.stderr
    actions = [each["action"] for each in work.cloud.calls() if each["role"] != "workstation"]
    assert actions.index("CreateServiceLinkedRole") < actions.index("ExecuteChangeSet")
    assert_nothing_was_denied(work)


def test_a_job_runs_on_a_disk_with_the_companys_key_and_is_looked_after(work, run):
    config = ["--config", work.file]
    # The node is ended 2 s after the job, and a later test reads its log.
    job = "srun sh -c 'until [ -e /run/slurmtide/log-cursor ]; do sleep 0.2; done; hostname'"

    said = succeeded(run("ssh", "ssh", work.file, "--user=alice", "--", job))

    assert said == "baked-dy-p-1\n"
    status = succeeded(run("status", "status", *config))
    assert "node (0 days old)" in status
    for argv in (["why", "1"], ["cost"], ["fleet", "reset"]):
        succeeded(run("status", *argv, *config))
    assert succeeded(run("diff", "diff", work.file)) == "Nothing changes.\n"
    assert_nothing_was_denied(work)


def test_the_commands_that_reach_hosts_and_logs_need_no_more(work, run):
    def logs():
        return succeeded(run("logs", "logs", work.file, "--node=baked-dy-p-1"))

    assert succeeded(run("run", "run", work.file, "--on=login", "--", "id", "-u")) == "login-1: 0\n"
    wait_for(lambda: "slurmd version" in logs(), "the node's log")
    assert "deployed" in succeeded(run("list", "list"))
    assert "Login1Address" in succeeded(run("outputs", "outputs", work.file))
    assert_nothing_was_denied(work)


def test_a_type_that_the_first_zone_lacks_raises_no_alarm_and_its_shortage_is_one(work):
    def limit():
        return next(each["limit"] for each in work.status()["pools"] if each["queue"] == "rare")

    work.cloud.fault("capacity", "type=trn1.32xlarge")
    job = work.submit("echo ran", "-prare")
    assert wait_for(limit, "the shortage")["shortage"]
    assert "InsufficientInstanceCapacity" in work.alice("slurmtide", "why", job)
    work.cloud.fault("clear")
    work.run("slurmtide", "fleet", "reset")

    assert work.output(job) == "ran\n"
    assert [each["zone"] for each in work.instances("rare")] == ["us-east-1b"]
    assert work.status()["breakers"] == []
    events = work.run("cat", "/var/log/slurmtide/events.jsonl")
    assert not re.search("launch-error|Unsupported|InvalidFleet", events)


def test_the_console_of_a_type_that_is_not_on_nitro_is_kept(work):
    wait_for(lambda: not work.live("baked"), "the node to end")
    work.cloud.fault("boot-fail")
    job = work.submit("true")
    (stuck,) = wait_for(lambda: work.live("baked"), "the launch")
    work.cloud.fault("clear")
    work.cloud.fault("impair", f"instance={stuck['id']}")

    kept = ("sh", "-c", "cat /var/log/slurmtide/consoles/*")
    assert "boot-fail fault" in wait_for(lambda: work.attempt(*kept).stdout, "the console", 240)
    work.run("scancel", job)


def test_tags_are_added_changed_and_removed_on_every_resource(work, run):
    work.edit("{team: chips, stage: pilot}", "{team: boards, site: north}")

    succeeded(run("deploy", "deploy", "--yes", work.file))

    lists = [
        ("ec2", "describe_instance_connect_endpoints", "InstanceConnectEndpoints"),
        ("ec2", "describe_nat_gateways", "NatGateways"),
        ("efs", "describe_file_systems", "FileSystems"),
        ("fsx", "describe_file_systems", "FileSystems"),
    ]
    for service, method, key in lists:
        tags = {each["Key"]: each["Value"] for each in work.aws(service, method)[key][0]["Tags"]}
        assert (tags["team"], tags["site"], tags.get("stage")) == ("boards", "north", None), key


def test_an_image_of_thirty_days_is_baked_anew_and_hosts_are_rolled(work, run):
    work.cloud.fault("old-images", "days=30")
    assert "as its AMI is 30 days old" in succeeded(run("diff", "diff", work.file))
    succeeded(run("roll", "roll", work.file, "login"))
    before = work.aws("ec2", "describe_images", Owners=["self"])["Images"]

    succeeded(run("deploy", "deploy", "--yes", work.file, "--set=controllers.count=2"))

    (now,) = work.aws("ec2", "describe_images", Owners=["self"])["Images"]
    assert [now["ImageId"]] != [each["ImageId"] for each in before]
    work.edit("login:", "controllers: {count: 2}\nlogin:")
    succeeded(run("image", "image", "build", work.file))
    succeeded(run("roll", "roll", work.file, "baked"))
    assert_nothing_was_denied(work)


def test_each_controllers_zone_has_its_own_way_out_and_a_route_to_ontap(work):
    subnets = {
        e["SubnetId"]: e["AvailabilityZone"] for e in work.aws("ec2", "describe_subnets")["Subnets"]
    }
    gateways = work.aws("ec2", "describe_nat_gateways")["NatGateways"]
    zone_of = {each["NatGatewayId"]: subnets[each["SubnetId"]] for each in gateways}
    ways = {
        table["RouteTableId"]: (subnets[use["SubnetId"]], zone_of[route["NatGatewayId"]])
        for table in work.aws("ec2", "describe_route_tables")["RouteTables"]
        for route in table["Routes"]
        for use in table["Associations"]
        if route.get("NatGatewayId")
    }

    assert sorted(ways.values()) == [("us-east-1a",) * 2, ("us-east-1b",) * 2]
    systems = work.aws("fsx", "describe_file_systems")["FileSystems"]
    (ontap,) = (each["OntapConfiguration"] for each in systems if "OntapConfiguration" in each)
    assert {*ontap["RouteTableIds"]} == ways.keys()


def test_a_role_can_do_no_more_than_its_command(work, run):
    signing_in = run("status", "ssh", work.file, "--", "true")
    deleting = run("diff", "destroy", "--yes", work.file)
    as_root = run("status", "run", work.file, "--on=login", "--", "true")

    assert (signing_in.returncode, deleting.returncode, as_root.returncode) == (1, 1, 1)
    assert "is not authorized" in as_root.stderr
    assert "is not authorized" in signing_in.stderr
    assert "is not authorized" in deleting.stderr


def test_a_removed_fsx_keeps_its_group_and_destroy_then_leaves_nothing(work, run):
    denials = len(work.cloud_log("denied"))
    work.edit("  tools: {type: openzfs, mount: /tools}\n", "")
    succeeded(run("deploy", "deploy", "--yes", "--allow-data-loss", work.file))
    events = work.aws("cloudformation", "describe_stack_events", StackName="lab-data")
    assert "DELETE_FAILED" not in [each["ResourceStatus"] for each in events["StackEvents"]]

    assert "the file system lab tools" in succeeded(run("destroy", "destroy", "--yes", work.file))
    succeeded(run("delete-data", "destroy", "--yes", "--delete-data", work.file))

    assert [e["StackName"] for e in work.aws("cloudformation", "describe_stacks")["Stacks"]] == [
        "CDKToolkit"
    ]
    assert [
        each for each in work.aws("ec2", "describe_vpcs")["Vpcs"] if not each["IsDefault"]
    ] == []
    groups = work.aws("ec2", "describe_security_groups")["SecurityGroups"]
    assert {each["GroupName"] for each in groups} == {"default"}
    for service in ("efs", "fsx"):
        assert work.aws(service, "describe_file_systems")["FileSystems"] == []
    assert work.aws("ec2", "describe_images", Owners=["self"])["Images"] == []
    assert work.aws("rds", "describe_db_cluster_snapshots")["DBClusterSnapshots"] == []
    assert [line for line in work.cloud_log("denied")[denials:] if "may-" in line] == []
