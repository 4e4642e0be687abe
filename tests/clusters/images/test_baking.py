"""The life of a cluster's images, in order. Instances boot plain Debian, which has no Slurm."""

import json
import signal

import pytest

from support.commands import succeeded, wait_for
from support.slurm_release import TESTED

pytestmark = [pytest.mark.cloud, pytest.mark.slow]


def wait_for_script(process):
    said = ""
    while "the script" not in said:
        line = process.stderr.readline()
        assert line, said
        said += line


def states(oven, image):
    return [each["state"] for each in oven.bakers(image)]


def left_of(oven, image):
    (instance,) = oven.bakers(image)
    return (
        instance["state"] != "terminated",
        instance["tags"]["slurmtide:bake"] in oven.stacks(),
        image in oven.current(),
    )


@pytest.fixture(scope="module")
def orphan(oven):
    """Its workstation is killed early, so that the other tests fill the wait for its end."""
    with oven.trial("orphan", "sleep 600") as process:
        wait_for_script(process)
    assert states(oven, "orphan") == ["running"]


def test_nodes_of_both_architectures_show_their_scripts_work_and_install_nothing(oven, orphan):
    look = "cat /opt/mark /etc/machine-id; stat -c %Y /var/lib/dpkg/status /etc/hostname"
    jobs = [oven.submit(look, f"-p{queue}") for queue in ("intel", "graviton")]
    intel, graviton = (oven.output(job).splitlines() for job in jobs)

    assert (intel[0], graviton[0]) == ("plain first; $(echo loaf)", "from S3")
    assert intel[1] != oven.run("cat", "/etc/machine-id").strip()
    assert oven.attempt("test", "-e", "/etc/issue.net").returncode == 1
    for queue, name, said in (("intel", "plain", intel), ("graviton", "arm", graviton)):
        (node,) = oven.live(queue)
        assert node["image"] == oven.current()[name]
        # The packages are as old as the image's own record of them.
        baked = oven.cloud.folder.image_layer(node["image"]) / "var/lib/dpkg/status"
        assert int(said[2]) == int(baked.stat().st_mtime) < int(said[3])


def test_each_image_has_the_tools_and_only_its_own_packages_and_containers(oven):
    look = "type -t gcc git module; type -p bc podman; true"
    jobs = [oven.submit(look, f"-p{queue}") for queue in ("intel", "graviton")]
    intel, graviton = (oven.output(job).split() for job in jobs)

    assert graviton == ["file", "file", "function"]
    assert intel == [*graviton, "/usr/bin/bc", "/usr/local/bin/podman"]


def test_an_unknown_package_fails_the_bake_by_its_name(oven):
    keys = f"base: {oven.current()['plain']}, packages: [bc, libopenmpi-devel]"
    with oven.started("image", "build", oven.file, "odd", f"--set=images.odd={{{keys}}}") as build:
        said = build.communicate(timeout=240)[1]

    assert build.returncode == 1
    assert "no package to install by the name libopenmpi-devel. Correct the name" in said
    assert left_of(oven, "odd") == (False, False, False)


def test_an_ami_is_encrypted_and_tagged_and_holds_nothing_of_its_instance(oven):
    amis, current = oven.amis(), oven.current()
    plain, arm = amis[current["plain"]], amis[current["arm"]]
    assert [
        (
            ami["Architecture"],
            disk["DeviceName"],
            disk["Ebs"]["VolumeSize"],
            disk["Ebs"]["Encrypted"],
        )
        for ami in (plain, arm)
        for disk in ami["BlockDeviceMappings"]
    ] == [("x86_64", "/dev/xvda", 20, True), ("arm64", "/dev/sda1", 40, True)]
    assert all({"Key": "team", "Value": "bakers"} in i["Tags"] for i in [plain, *oven.snapshots()])

    layer = oven.cloud.folder.image_layer(current["plain"])
    unwanted = ("etc/ssh/ssh_host_*", "etc/munge/munge.key", "var/lib/cloud/instance*", "**/*bake*")
    assert [path for pattern in unwanted for path in layer.glob(pattern)] == []
    assert (layer / "etc/machine-id").read_text() == ""
    assert states(oven, "plain") == states(oven, "arm") == ["terminated"]
    assert not [each for each in oven.cloud.calls() if "bake" in each["role"] and each["error"]]


def test_a_failing_script_shows_its_output_and_leaves_nothing(oven):
    # The role reaches nothing but the bake's own objects.
    with oven.trial("burnt", "aws s3 cp s3://oven-scripts/arm -; echo too hot; exit 7") as process:
        said = process.communicate(timeout=120)[1]

    assert process.returncode == 1
    assert "burnt.sh failed with exit code 7" in said
    assert "403" in said
    assert "burnt | too hot\n" in said
    assert said.count("too hot") == 1
    assert left_of(oven, "burnt") == (False, False, False)


def test_a_scripts_output_shows_while_it_runs(oven):
    with oven.trial("chatty", "echo kneading; sleep 600") as process:
        said = next(line for line in process.stderr if " | " in line)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)

    assert said == "chatty | kneading\n"


def test_a_script_that_hangs_meets_its_timeout(oven):
    with oven.trial("slow", "sleep 600", timeout="2s") as process:
        said = process.communicate(timeout=120)[1]

    assert process.returncode == 1
    assert "did not end within its timeout of 2 s" in said
    assert left_of(oven, "slow") == (False, False, False)


def test_an_interrupted_build_leaves_nothing(oven):
    with oven.trial("halted", "sleep 600") as process:
        wait_for_script(process)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=120)[1]

    assert (process.returncode, "Traceback" in said) == (1, False)
    assert left_of(oven, "halted") == (False, False, False)


def test_a_second_deploy_bakes_nothing(oven):
    before = oven.current()
    succeeded(oven.command("deploy", "--yes"))
    assert (oven.current(), len(oven.bakers("plain")), len(oven.bakers("arm"))) == (before, 1, 1)


def test_new_content_in_s3_or_a_smaller_disk_makes_an_image_stale(oven):
    oven.put_script("echo changed >/opt/mark")
    try:
        said = succeeded(oven.command("diff", "--set=controllers.disk_gib=16"))
        refused = oven.workstation("slurmtide", "roll", oven.file, "intel")
    finally:
        oven.put_script("echo from S3 >/opt/mark")

    assert "The image arm is baked, as its recipe has changed." in said
    assert "The image plain is baked, as a host has a smaller disk than its AMI." in said
    assert (refused.returncode, "Run `deploy` first" in refused.stderr) == (2, True)


def test_a_former_ami_stays_while_an_instance_runs_it_and_goes_with_the_roll(oven):
    old = oven.current()["arm"]
    oven.cloud.fault("lose-reply", "action=CreateImage")
    built = oven.workstation("slurmtide", "image", "build", oven.file, "arm")
    new = oven.current()["arm"]
    assert (succeeded(built), new != old) == (f"arm {new}\n", True)
    assert f"{old}, a former arm, stays for {oven.live('graviton')[0]['id']}" in built.stderr
    findings = json.loads(succeeded(oven.command("doctor", "--json")))
    assert [each["level"] for each in findings if old in each["message"]] == ["warning"]

    # On AWS an instance takes a minute to go, long after it has lost its node.
    oven.cloud.fault("error", "action=TerminateInstances", "for=20s")
    succeeded(oven.workstation("slurmtide", "roll", oven.file, "graviton"))

    assert oven.output(oven.submit("cat /opt/mark", "-pgraviton")) == "from S3\n"
    assert [each["image"] for each in oven.live("graviton")] == [new]
    assert (set(oven.amis()), len(oven.snapshots())) == (set(oven.current().values()), 2)


def test_an_instance_whose_workstation_was_killed_ends_itself(oven, orphan):
    wait_for(lambda: states(oven, "orphan") == ["terminated"], "the instance to end itself")
    found = oven.admin("ec2.describe_instances", InstanceIds=[oven.bakers("orphan")[0]["id"]])
    (instance,) = found["Reservations"][0]["Instances"]
    assert instance["StateReason"]["Code"] == "Client.InstanceInitiatedShutdown"

    # On a slow machine, five minutes have passed and a command has removed its stack.
    stack = oven.bakers("orphan")[0]["tags"]["slurmtide:bake"]
    impatient = (
        "from slurmtide.operations.images import build_stack; from slurmtide.cli.main import main;"
        "build_stack._SILENT_FOR = 60; main()"
    )
    said = succeeded(oven.workstation("python", "-P", "-c", impatient, "doctor", oven.file))
    assert (f"A bake has left the stack {stack}" in said) == (stack in oven.stacks())


def test_destroy_keeps_the_images_until_it_is_to_delete_the_data(oven, orphan):
    said = succeeded(oven.command("destroy", "--yes"))
    assert f"the image plain ({oven.current()['plain']})" in said
    assert (oven.stacks(), len(oven.amis())) == ({"oven-data"}, 2)

    succeeded(oven.command("destroy", "--yes", "--delete-data"))
    assert (oven.stacks(), oven.amis(), oven.snapshots(), oven.current()) == (set(), {}, [], {})


def hollow_cluster(oven, keys):
    oven.cloud.fault("clear")
    oven.cloud.fault("boot-fail")
    queues = "{q: {pools: {p: {instance_types: [c7i.large]}}}}"
    oven.file.write_text(f"name: oven\nregion: us-east-1\nqueues: {queues}\n{keys}")


def test_with_no_network_a_bake_brings_its_own_and_takes_turns_under_a_quota(oven):
    hollow_cluster(oven, "images: {a: {os: rocky9, arch: arm64}, b: {os: rhel9}, c: {os: al2023}}")
    vpcs = len(oven.admin("ec2.describe_vpcs")["Vpcs"])
    oven.cloud.fault("quota", "vcpus=2")
    with oven.started("image", "build", oven.file) as process:
        instances, waiting = [], {*"abc"}
        while waiting:
            name = wait_for(lambda: next(filter(oven.bakers, waiting), None), "the next instance")
            instances.append(oven.report_done(name))
            waiting.remove(name)
        said = process.communicate(timeout=120)[1]

    assert process.returncode == 0, said
    assert all(each in said for each in ("boots Rocky-9", "boots RHEL-9", "boots al2023"))
    assert sorted(each["type"] for each in instances) == ["m7g.large", "m7i.large", "m7i.large"]
    assert all(each["subnet"]["MapPublicIpOnLaunch"] for each in instances)
    assert (sorted(oven.current()), oven.stacks()) == (["a", "b", "c"], set())
    assert len(oven.admin("ec2.describe_vpcs")["Vpcs"]) == vpcs


def test_in_an_existing_vpc_a_bake_uses_its_subnet_and_another_type_in_a_shortage(oven):
    vpc = oven.admin("ec2.create_vpc", CidrBlock="10.77.0.0/16")["Vpc"]["VpcId"]
    place = {"VpcId": vpc, "CidrBlock": "10.77.0.0/24", "AvailabilityZone": "us-east-1b"}
    subnet = oven.admin("ec2.create_subnet", **place)["Subnet"]["SubnetId"]
    network = f"network: {{vpc_id: {vpc}, subnets: [{subnet}]}}"
    hollow_cluster(oven, f"{network}\nimages: {{d: {{os: debian13}}}}")
    size = "large" if TESTED.is_the_systems else "xlarge"  # That one compiles Slurm.
    oven.cloud.fault("capacity", f"type=m7i.{size}")
    with oven.started("image", "build", oven.file) as process:
        instance = oven.report_done("d")
        said = process.communicate(timeout=120)[1]

    assert process.returncode == 0, said
    assert (instance["type"], instance["subnet"]["SubnetId"]) == (f"m6i.{size}", subnet)
    assert instance["address"].startswith("10.77.0.")
