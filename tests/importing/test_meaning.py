"""What an imported file keeps, and what it says."""

import codecs
import json
from pathlib import Path

import pytest
import yaml

from slurmtide.errors import BadInputError

WEATHER = Path(__file__).with_name("weather.yaml").read_text()
CHIPS = Path(__file__).with_name("chips.yaml").read_text()
ABROAD = Path(__file__).with_name("abroad.yaml").read_text()


def note_on(result, key):
    (note,) = (each for each in result.notes if key in each)
    return note


def test_queues_keep_their_types_counts_markets_and_settings(imported):
    config = imported(WEATHER).config

    wide, small, gpu = config.pools()
    assert [(str(p.id), p.instance_types, p.min, p.max, p.markets) for p in config.pools()] == [
        ("forecast/wide", ("c6id.32xlarge",), 2, 16, ("on-demand",)),
        ("plots/small", ("c7i.large", "c6i.large"), 0, 10, ("spot",)),
        ("plots/gpu", ("g5.xlarge",), 0, 2, ("spot",)),
    ]
    assert (wide.efa, wide.smt, wide.placement_group, wide.scratch) == (
        True,
        False,
        True,
        "/scratch",
    )
    assert (small.spot_max_price, small.slurm) == ("0.05", {"RealMemory": "3000"})
    assert (len(wide.zones), len(small.zones)) == (1, 2)
    image = config.image_of(gpu)
    assert (image.os, image.efa, image.lustre, image.nvidia) == ("ubuntu24.04", True, True, True)
    forecast = config.queues["forecast"]
    assert (forecast.default, forecast.idle_timeout) == (True, 180)
    assert forecast.slurm == {"OverSubscribe": "EXCLUSIVE", "MaxTime": "12:00:00"}
    assert (config.slurm.settings, config.tags) == ({"MaxArraySize": "5000"}, {"project": "0042"})


def test_a_head_node_becomes_a_controller_and_a_login_node(imported):
    config = imported(WEATHER).config

    login, controllers = config.login, config.controllers
    assert (login.count, login.instance_type, login.public_ip) == (1, "m6i.xlarge", True)
    assert config.image_of(login).os == "ubuntu24.04"
    assert [(s.path, s.args) for s in login.scripts.on_ready] == [
        ("s3://my-bucket/head.sh", ("first", "second"))
    ]
    assert [(p.path, p.write) for p in login.aws_access.s3] == [("s3://my-bucket/runs", True)]
    assert [each.id for each in login.subnets] == ["subnet-0000000c"]
    assert [each.id for each in config.network.subnets] == ["subnet-0000000a", "subnet-0000000b"]
    assert (controllers.instance_type, controllers.image) == ("m6i.xlarge", None)
    assert controllers.security_groups == login.security_groups == ("sg-00000001",)
    assert (config.access.ssh_key, config.access.ssh_from) == ("my-key", ("192.0.2.0/24",))


def test_storage_is_kept_and_a_shared_disk_becomes_a_file_system(imported):
    storage = imported(WEATHER).config.storage

    assert {name: (s.type, s.mount, s.size_gib, s.id) for name, s in storage.items()} == {
        "home": ("efs", "/home", None, "fs-00000001"),
        "apps": ("openzfs", "/apps", 200, None),
        "runs": ("lustre", "/runs", 2400, None),
    }
    assert storage["runs"].deployment == "scratch-2"
    assert [(link.path, link.at) for link in storage["runs"].s3] == [
        ("s3://my-bucket/grids", "/grids")
    ]


def test_each_system_architecture_and_market_of_an_eda_file_gets_a_queue(imported):
    config = imported(CHIPS).config

    def types(queue):
        return {name for pool in config.pools_of(queue) for name in pool.instance_types}

    assert (
        list(config.queues)
        == "redhat8-x86 redhat8-x86-spot redhat8-arm64 redhat8-arm64-spot".split()
    )
    sizes = ["large", "xlarge", "2xlarge", "3xlarge", "6xlarge", "12xlarge"]
    assert types("redhat8-x86") == {"r5.xlarge", "r5.2xlarge", *(f"z1d.{each}" for each in sizes)}
    assert types("redhat8-arm64-spot") == {f"t4g.{s}" for s in ("small", "medium", *sizes[:3])}
    assert {(pool.max, config.image_of(pool).os) for pool in config.pools()} == {(4, "rhel9")}
    assert {pool.markets for pool in config.pools_of("redhat8-x86-spot")} == {("spot",)}
    queue = config.queues["redhat8-x86"]
    assert (queue.on_idle, queue.max_stopped) == ("stop", 9000)


def test_an_eda_file_keeps_its_services_and_that_tools_defaults(imported):
    config = imported(CHIPS).config

    assert (config.name, config.timezone) == ("chips", "America/Chicago")
    assert (config.controllers.count, config.controllers.instance_type) == (2, "c6g.large")
    assert (config.accounting.database.type, config.termination_protection) == ("aurora", True)
    assert (config.slurm.licenses["vcs"].count, config.slurm.licenses["vcs"].port) == (20, 27000)
    assert (config.storage["slurm"].type, config.storage["slurm"].size_gib) == ("ontap", 2048)
    tools = config.storage["tools"]
    assert (tools.source, tools.options) == ("filer.example.com:/tools", "ro")


def test_what_is_missing_or_a_placeholder_gets_a_marked_default(imported):
    result = imported(CHIPS)

    assert (result.config.region, result.config.network.vpc_id) == ("us-east-1", None)
    assert note_on(result, "SubnetId").startswith("old.yaml:3: SubnetId: not carried over")
    above_region = result.text.partition("\nregion:")[0].rpartition("\nname:")[2]
    assert "# CHECK region:" in above_region
    chosen = imported(CHIPS, name="other", region="eu-west-1").config
    assert (chosen.name, chosen.region) == ("other", "eu-west-1")


def test_further_regions_keep_their_networks_and_their_order(imported):
    result = imported(ABROAD)

    config = result.config
    assert (config.region, config.network.vpc_id) == ("eu-west-1", "vpc-00000001")
    assert (config.network.cidr, config.access.ssh_key) == ("10.1.0.0/16", "dublin")
    assert {queue.regions for queue in config.queues.values()} == {
        ("eu-west-1", "us-west-2", "us-east-1")
    }
    oregon = config.regions["us-west-2"]
    assert (oregon.vpc_id, oregon.cidr, oregon.ssh_key) == ("vpc-00000003", "10.3.0.0/16", "oregon")
    assert [each.id for each in oregon.subnets] == ["subnet-0000003b", "subnet-0000003a"]
    assert not [note for note in result.notes if "Regions.us-west-2" in note]


def test_a_region_of_placeholders_gets_marked_stand_ins(imported):
    result = imported(ABROAD)

    virginia = result.config.regions["us-east-1"]
    assert (virginia.vpc_id, virginia.cidr) == ("vpc-ffffffffffffffff2", "192.0.2.32/28")
    assert "placeholder" in note_on(result, "Regions.us-east-1.VpcId")
    assert "stand-in" in note_on(result, "Regions.us-east-1.CIDR")
    assert f"{virginia.subnets[0].id} is a stand-in" in note_on(result, "regions.us-east-1.subnets")


def test_another_home_region_leaves_the_order_as_it_is(imported):
    config = imported(ABROAD, region="us-west-2").config

    assert (config.network.vpc_id, {*config.regions}) == (
        "vpc-00000003",
        {"eu-west-1", "us-east-1"},
    )
    assert {queue.regions[0] for queue in config.queues.values()} == {"eu-west-1"}


def test_members_of_a_federation_still_find_each_other(imported):
    first = imported(CHIPS.replace("StackName: chips", "StackName: Chips_1")).config
    second = imported(
        CHIPS.replace("SlurmDbd: {}", "ExistingSlurmDbd: {StackName: Chips_1}").replace(
            "{Name: all}", "{Name: all, FederatedClusterStackNames: [Chips_1]}"
        )
    ).config

    assert first.federation.name == second.federation.name == "all"
    assert second.accounting.cluster == first.name == "chips-1"
    assert second.federation.clusters == ("chips-1",)


def test_a_federation_whose_founder_has_no_slurmdbd_gets_the_embedded_one(imported):
    result = imported(CHIPS.replace("SlurmDbd: {}", ""))

    assert (result.config.federation.name, result.config.database.type) == ("all", "embedded")


def test_nodes_on_premises_come_from_the_file_that_is_named(imported, tmp_path):
    assert "there is no file" in note_on(imported(CHIPS), "OnPremComputeNodes.ConfigFile")
    (tmp_path / "nodes.conf").write_text(
        "NodeName=rack-1 NodeAddr=10.9.0.1 CPUs=8 RealMemory=900\n"
    )

    on_premises = imported(CHIPS).config.on_premises

    assert (on_premises.queue, on_premises.cidr) == ("onprem", "10.9.0.0/16")
    assert "rack-1" in repr(on_premises)


def test_a_licences_status_script_becomes_its_query_if_it_is_there(imported, tmp_path):
    text = CHIPS.replace("Count: 20,", "Count: 20, StatusScript: lmstat.sh,")
    assert "there is no file" in note_on(imported(text), "StatusScript")

    (tmp_path / "lmstat.sh").write_text("lmutil lmstat -a\n")

    assert imported(text).config.slurm.licenses["vcs"].query.text == "lmutil lmstat -a\n"


def test_what_a_cluster_file_would_refuse_is_left_out_with_the_reason(imported):
    result = imported(WEATHER.replace("c6i.large", "c6i.lrage").replace("MaxArraySize", "Prolog"))

    assert 'Did you mean "c6i.large"' in note_on(result, "Instances[1].InstanceType")
    assert "needs its own value of Prolog" in note_on(result, "CustomSlurmSettings[0].Prolog")
    assert result.config.queues["plots"].pools["small"].instance_types == ("c7i.large",)


def test_a_bad_value_never_widens_a_right_or_makes_a_new_file_system(imported):
    directory = "DirectoryService: {DomainName: a.b, DomainAddr: a.b, LdapAccessFilter: FILTER}\n"
    text = WEATHER.replace("runs/*", "run*").replace("fs-00000001", "fs-xxxx") + directory

    for bad in ('"a\\nb"', "[a]"):
        config = imported(text.replace("FILTER", bad)).config
        assert (config.login.aws_access.s3, config.directory) == ((), None)
        assert not config.storage["home"].is_new
    assert imported(text.replace("FILTER", "a=b")).config.directory.filter == "a=b"


@pytest.mark.parametrize(
    "text",
    [
        *["a\nbudget: 1", "a\rb", "a\x85b\u2028c", "\x1b[2J", "$(id) `id` '\"", "*a &b !c"],
        *["# {[,", "😀", "null", "010", ""],
    ],
)
def test_the_files_text_stays_text(imported, text):
    file = yaml.load(WEATHER, yaml.BaseLoader)
    file["HeadNode"]["CustomActions"]["OnNodeConfigured"]["Args"] = [text]
    file["HeadNode"][f"Odd{text}"] = "x"
    file["Scheduling"]["ScalingStrategy"] = f"odd{text}"

    result = imported(yaml.safe_dump(file, default_style='"'))

    assert result.config.login.scripts.on_ready[0].args == (text,)
    assert yaml.safe_load(result.text).keys() == yaml.safe_load(imported(WEATHER).text).keys()
    assert all(line.isprintable() for line in (*result.text.split("\n"), *result.notes))
    assert "unknown key" in note_on(result, "HeadNode.Odd")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(yaml.load(text, yaml.BaseLoader), indent="\t"),
        lambda text: text.replace("HeadNode", "headnode").replace("MaxCount", "MAXCOUNT"),
        lambda text: text.replace("SPOT", "Spot").replace("true", "True").replace("Ebs,", "EBS,"),
        lambda text: text.replace("[subnet-0000000a]", "subnet-0000000a").replace("- {Key", "{Key"),
        lambda text: text.replace("Id: subnet-0000000c", "Id: &a subnet-0000000c").replace(
            "{Enabled: true}\n      Custom", "&on {Enabled: true}\n      Custom"
        ).replace("Efa: {Enabled: true}", "Efa: *on"),
    ],
)  # fmt: skip
def test_a_file_saved_another_way_means_the_same(imported, saved):
    assert imported(saved(WEATHER)).config == imported(WEATHER).config


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("name: lab\nqueues: {}", "check it with `slurmtide validate`"),
        ("", "no file of ParallelCluster 3"),
        ("HeadNode:\n\tInstanceType: x", "old.yaml:2: this line is indented with a tab"),
        ("HeadNode: {}\nHeadNode: {}", "old.yaml:2: HeadNode: duplicate key"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_its_cause(imported, content, words):
    with pytest.raises(BadInputError, match=words):
        imported(content)


def test_a_name_that_must_change_is_named(imported):
    result = imported(WEATHER.replace("Name: forecast", "Name: Prévision_2"))

    assert list(result.config.queues) == ["prevision-2", "plots"]
    assert "now called prevision-2" in note_on(result, "SlurmQueues[0].Name")
    assert "now called home" in note_on(result, "SharedStorage[1].Name")


def test_a_region_that_cannot_be_reached_takes_no_other_with_it(imported):
    result = imported(ABROAD.replace("10.3.0.0/16", "10.1.8.0/24"))

    assert "overlaps network.cidr" in note_on(result, "Regions.us-west-2.CIDR")
    assert {queue.regions for queue in result.config.queues.values()} == {
        ("eu-west-1", "us-east-1")
    }


PUBLIC_HEAD = """
Region: eu-west-1
Image: {Os: alinux2023}
HeadNode:
  InstanceType: m5.large
  Networking: {SubnetId: subnet-0000000a, Proxy: {HttpProxyAddress: "http://out:3128/"}}
  Ssh: {KeyName: laptop, AllowedIps: 198.51.100.0/24}
  Iam: {S3Access: [{BucketName: inputs}]}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: old
      Networking: {SubnetIds: [subnet-0000000b]}
      ComputeResources: [{Name: volta, InstanceType: p3.8xlarge}]
"""


def test_a_head_node_in_a_subnet_of_its_own_keeps_a_way_out_and_each_difference_is_flagged(
    imported,
):
    made = imported(PUBLIC_HEAD)

    assert made.config.login.public_ip
    assert made.config.users
    assert made.config.network.proxy == "http://out:3128"
    assert made.config.queues["old"].pools["volta"].instance_types == ("p3.8xlarge",)
    for key in ("login.public_ip", "access.ssh_from", "users", "queues"):
        assert f"# CHECK {key}: " in made.text


def test_a_file_of_the_eda_clusters_second_version_is_refused_by_version(imported):
    text = (
        "StackName: eda\nslurm:\n  InstanceConfig: {}\n  ParallelClusterConfig: {Version: 3.9.1}\n"
    )

    with pytest.raises(BadInputError, match=r"old.yaml:4: .* v2, and only v1 is imported"):
        imported(text)


@pytest.mark.parametrize(
    ("old", "new"), [("26.05.3", "26.05"), ("24-11-5-1", "24.11"), ("23.02.1", None), ("[]", None)]
)
def test_the_release_of_slurm_is_kept_if_there_is_such_a_one(imported, old, new):
    made = imported(
        f"StackName: eda\nslurm:\n  SlurmVersion: {old}\n  InstanceConfig: {{}}\n"
        "  ExistingSlurmDbd: {HostnameFQDN: dbd.example.com}\n"
    )

    assert made.config.slurm.version == new
    assert ("slurm.version takes 24.11 or 26.05" in str(made.notes)) == (old == "23.02.1")
    assert f"it must run Slurm {new or '24.11'}," in note_on(made, "it must run")
