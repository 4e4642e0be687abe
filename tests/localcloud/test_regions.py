"""Two regions of one account. The cloud's endpoint runs in this process, and nothing boots."""

import functools
import io
import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError
from dnslib import DNSRecord
from moto.core.base_backend import BackendDict
from urllib3 import HTTPResponse
from werkzeug.test import Client

from slurmtide.localcloud.account import Account
from slurmtide.localcloud.constants import ACCOUNT_ID, WORKSTATION_KEY
from slurmtide.localcloud.errors import CloudUsageError
from slurmtide.localcloud.folder import Folder
from slurmtide.localcloud.network.resolver import Resolver
from slurmtide.localcloud.server.control import Control
from slurmtide.localcloud.server.gateway import Gateway
from support.api_caller import allow
from support.cloudformation import (
    RefusedError,
    Stack,
    attribute,
    network,
    policy,
    ref,
    resource,
    role,
    tags,
)
from support.commands import wait_for

EAST, WEST = "us-east-1", "us-west-2"
DEBIAN = "/aws/service/debian/release/13/latest/amd64"
BUS = f"arn:aws:events:{EAST}:{ACCOUNT_ID}:event-bus/home"
STATE = "EC2 Instance State-change Notification"


@dataclass(frozen=True)
class FolderAt(Folder):
    path: Path = Path()


class Region:
    def __init__(self, cloud, name, prefix):
        self.name, self.cloud = name, cloud
        stack = Stack(self, "network")
        stack.create(network(name, prefix))
        self.vpc, self.subnet = stack.ids()["Vpc"], stack.ids()["Subnet"]
        self.address = f"{prefix}.0.9"

    def __call__(self, service, method, key=WORKSTATION_KEY, **parameters):
        try:
            return getattr(self.cloud.client(service, self.name, key), method)(**parameters)
        except ClientError as error:
            raise RefusedError(str(error)) from None

    def debian(self):
        return self("ssm", "get_parameter", Name=DEBIAN)["Parameter"]["Value"]

    def fleet(self, market="on-demand", image=None):
        """The ids that it launched, and its errors."""
        data = {"ImageId": image or self.debian(), "InstanceType": "c7i.large"}
        name = f"template-{len(self.cloud.control.calls())}"
        self("ec2", "create_launch_template", LaunchTemplateName=name, LaunchTemplateData=data)
        config = {
            "LaunchTemplateSpecification": {"LaunchTemplateName": name, "Version": "1"},
            "Overrides": [{"SubnetId": self.subnet}],
        }
        reply = self(
            "ec2",
            "create_fleet",
            Type="instant",
            LaunchTemplateConfigs=[config],
            TargetCapacitySpecification={
                "TotalTargetCapacity": 1,
                "DefaultTargetCapacityType": market,
            },
        )
        ids = [each for entry in reply["Instances"] for each in entry["InstanceIds"]]
        return ids, [each["ErrorCode"] for each in reply["Errors"]]

    def launch(self, **options):
        (made,), _ = self.fleet(**options)

        def state():
            (found,) = self("ec2", "describe_instances", InstanceIds=[made])["Reservations"]
            return found["Instances"][0]["State"]["Name"]

        wait_for(lambda: state() == "running", "the instance to run")
        return made

    def image(self, image_id):
        return self("ec2", "describe_images", ImageIds=[image_id])["Images"][0]

    def settled(self, image_id):
        wait_for(lambda: self.image(image_id)["State"] != "pending", "the image")
        return self.image(image_id)


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    (folder / "root/etc/ssl/certs").mkdir(parents=True)
    (folder / "root/etc/ssl/certs/ca-certificates.crt").touch()
    session = boto3.Session()

    def answer(request, **_):
        body = request.body.read() if hasattr(request.body, "read") else request.body
        headers = {k: v.decode() if isinstance(v, bytes) else v for k, v in request.headers.items()}
        reply = Client(gateway).open(request.url, method=request.method, headers=headers, data=body)
        raw = HTTPResponse(io.BytesIO(reply.get_data()), preload_content=False)
        return AWSResponse(request.url, reply.status_code, dict(reply.headers), raw)

    @functools.cache
    def client(service, region, key):
        return session.client(service, region, aws_access_key_id=key, aws_secret_access_key="x")

    session.events.register("before-send", answer)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(boto3, "DEFAULT_SESSION", session)
        patch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
        account = Account(FolderAt("offline", folder), f"{folder / 'mirror'}:{folder / 'root'}")
        gateway = Gateway(account)
        control = Control(account, gateway, {})
        yield SimpleNamespace(account=account, client=client, gateway=gateway, control=control)
    BackendDict.reset()


@pytest.fixture(autouse=True)
def fault(cloud):
    cloud.control.fault("clear", [])
    cloud.control.fault("boot-fail", [])
    return lambda kind, *words: cloud.control.fault(kind, list(words))


@pytest.fixture(scope="module")
def east(cloud):
    return Region(cloud, EAST, "10.1")


@pytest.fixture(scope="module")
def west(cloud):
    return Region(cloud, WEST, "10.2")


def key_of(region, name, *statements):
    Stack(region, name).create({"Role": role("ec2", *statements, RoleName=name)})
    arn = f"arn:aws:iam::{ACCOUNT_ID}:role/{name}"
    return region.cloud.account.role_keys(region.name, arn, "i-0", "ec2")[0]


@pytest.mark.parametrize(
    ("service", "target"), [("logs", "Logs_20140328.PutLogEvents"), ("ec2", "")]
)
def test_a_request_whose_sender_dies_halfway_is_no_call(cloud, service, target):
    calls = cloud.control.calls()
    signed = f"AWS4-HMAC-SHA256 Credential={WORKSTATION_KEY}/20260101/{EAST}/{service}/aws4_request"
    headers = {"Authorization": signed, "X-Amz-Target": target}

    reply = Client(cloud.gateway).post(
        headers=headers, data=b"half", environ_overrides={"CONTENT_LENGTH": "8"}
    )

    assert reply.status_code == 400
    assert cloud.control.calls() == calls


def test_a_rule_cannot_name_a_group_of_another_region(east, west):
    far, near = (
        each("ec2", "create_security_group", GroupName="g", Description="g", VpcId=each.vpc)
        for each in (east, west)
    )
    rule = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": far["GroupId"]}]}

    for method in ("authorize_security_group_ingress", "authorize_security_group_egress"):
        with pytest.raises(RefusedError, match=r"InvalidGroup\.NotFound"):
            west("ec2", method, GroupId=near["GroupId"], IpPermissions=[rule])


def test_a_public_image_has_an_id_of_its_own_in_each_region(east, west, fault):
    first = west.debian()
    assert first != east.debian()
    assert west.image(first)["Name"] == east.image(east.debian())["Name"]
    assert west.fleet(image=east.debian()) == ([], ["InvalidAMIID.NotFound"])

    fault("new-image")
    assert west.debian() not in (first, east.debian())
    assert west.fleet(image=first)[1] == []


def test_prices_and_the_bill_follow_the_region(cloud, east, west):
    def listed(region):
        terms = {"regionCode": region, "instanceType": "c7i.large", "tenancy": "Shared"}
        terms |= {"operation": "RunInstances", "capacitystatus": "Used"}
        filters = [{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in terms.items()]
        reply = east("pricing", "get_products", ServiceCode="AmazonEC2", Filters=filters)
        (term,) = json.loads(*reply["PriceList"])["terms"]["OnDemand"].values()
        (rate,) = term["priceDimensions"].values()
        return float(rate["pricePerUnit"]["USD"])

    def spot(region):
        which = {"InstanceTypes": ["c7i.large"], "ProductDescriptions": ["Linux/UNIX"]}
        reply = region("ec2", "describe_spot_price_history", **which)
        return min(float(each["SpotPrice"]) for each in reply["SpotPriceHistory"])

    assert (listed(EAST), listed(WEST), spot(east), spot(west)) == (0.08, 0.084, 0.02, 0.021)
    instance = west.launch()
    (line,) = [each for each in cloud.control.bill() if each["id"] == instance]
    assert (line["zone"], line["usd"]) == ("us-west-2a", pytest.approx(0.084 / 60))


def test_a_role_is_judged_by_the_region_called_and_route_53_is_in_the_first(cloud, east, west):
    at_home = {"StringEquals": {"aws:RequestedRegion": EAST}}
    key = key_of(west, "homebound", allow(["dynamodb:ListTables", "route53:List*"], **at_home))

    east("dynamodb", "list_tables", key)
    west("route53", "list_hosted_zones", key)
    with pytest.raises(RefusedError, match="AccessDenied"):
        west("dynamodb", "list_tables", key)

    assert [each["region"] for each in cloud.control.calls()[-3:]] == [EAST, EAST, WEST]


def test_a_function_takes_its_code_only_from_its_own_region(east, west):
    east("s3", "create_bucket", Bucket="code-in-the-east")
    code = {"S3Bucket": "code-in-the-east", "S3Key": "code.zip"}
    function = resource("Lambda::Function", Runtime="python3.13", Handler="a.b", Code=code)
    function["Properties"]["Role"] = attribute("Role.Arn")

    stack = Stack(west, "far-code")
    stack.create({"Role": role("lambda"), "Function": function}, ending="ROLLBACK_COMPLETE")

    assert "PermanentRedirect" in stack.failures()["Function"]


def zone_in(*regions, name="lab.test"):
    vpcs = [{"VPCId": each.vpc, "VPCRegion": each.name} for each in regions]
    record = {"Name": f"a.{name}", "Type": "A", "TTL": "60", "ResourceRecords": ["10.1.0.5"]}
    return {
        "Zone": resource("Route53::HostedZone", Name=name, VPCs=vpcs),
        "Record": resource("Route53::RecordSet", HostedZoneId=ref("Zone"), **record),
    }


def test_a_zone_gains_and_loses_vpcs_in_place_and_answers_only_in_them(cloud, east, west):
    stack, resolver = Stack(east, "zone"), Resolver(cloud.account)
    stack.create(zone_in(east))
    zone = stack.ids()["Zone"]

    def answered(address):
        client = SimpleNamespace(client_address=(address, 53))
        return bool(resolver.resolve(DNSRecord.question("a.lab.test"), client).rr)

    for regions in ([east, west], [west], [east]):
        stack.update(zone_in(*regions))
        listed = east("route53", "get_hosted_zone", Id=zone)["VPCs"]
        assert listed == [{"VPCId": each.vpc, "VPCRegion": each.name} for each in regions]
        assert [each for each in (east, west) if answered(each.address)] == regions
        assert not answered("198.51.100.11")
    stack.delete()


def test_a_zone_refuses_a_vpc_of_another_region_or_one_that_has_its_name(east, west):
    stack, twin = Stack(east, "first-zone"), Stack(east, "twin-zone")
    stack.create(zone_in(east, name="twice.test"))

    stack.fail_to_update(zone_in(SimpleNamespace(vpc=west.vpc, name=EAST), name="twice.test"))
    twin.create(zone_in(west, east, name="twice.test"), ending="ROLLBACK_COMPLETE")

    assert "InvalidVPCId" in stack.failures()["Zone"]
    assert "ConflictingDomainExists" in twin.failures()["Zone"]


def queue_for(name, **rule):
    grant = allow("sqs:SendMessage", ArnEquals={"aws:SourceArn": attribute(f"{name}.Arn")})
    grant["Principal"] = {"Service": "events.amazonaws.com"}
    targets = [{"Id": "queue", "Arn": attribute(f"{name}Queue.Arn")}]
    return {
        name: resource("Events::Rule", Targets=targets, **rule),
        f"{name}Queue": resource("SQS::Queue"),
        f"{name}Access": resource(
            "SQS::QueuePolicy", Queues=[ref(f"{name}Queue")], PolicyDocument=policy(grant)
        ),
    }


FROM_EC2 = {"source": ["aws.ec2", "probe"]}
HOME = {
    "Bus": resource("Events::EventBus", Name="home"),
    **queue_for("Rule", Name="all", EventBusName=ref("Bus"), EventPattern=FROM_EC2),
}
MAY_PUT = allow("events:PutEvents", BUS)


@pytest.fixture
def home(east):
    stack = Stack(east, "home")
    outputs = {"Rule": {"Value": attribute("Rule.Arn")}, "Bus": {"Value": attribute("Bus.Arn")}}
    stack.create(HOME, {"Outputs": outputs})
    yield stack
    stack.delete()


@pytest.fixture
def away(west):
    stack = Stack(west, "away")
    yield stack
    stack.delete()


def forwarding(as_role, **rule):
    target = {"Id": "home", "Arn": BUS} | ({"RoleArn": attribute("Role.Arn")} if as_role else {})
    forward = resource("Events::Rule", EventPattern=FROM_EC2, Targets=[target], **rule)
    return {"Forward": forward} | ({"Role": as_role} if as_role else {})


def received(stack, queue):
    url = stack.ids()[queue]
    reply = stack.aws("sqs", "receive_message", QueueUrl=url, MaxNumberOfMessages=10)
    return [json.loads(each["Body"]) for each in reply.get("Messages", [])]


def probe(region, **more):
    entry = {"Source": "probe", "DetailType": "probe", "Detail": "{}", **more}
    assert region("events", "put_events", Entries=[entry])["FailedEntryCount"] == 0


def test_a_rule_on_a_custom_bus_is_named_with_it_and_keeps_it_from_deletion(east, home):
    assert (home.ids()["Bus"], home.ids()["Rule"]) == ("home", "home|all")
    rule = east("events", "describe_rule", Name="all", EventBusName="home")["Arn"]
    assert home.outputs() == {"Bus": BUS, "Rule": rule}
    assert rule.endswith(":rule/home/all")

    with pytest.raises(RefusedError, match="it has rules"):
        east("events", "delete_event_bus", Name="home")


def test_ec2s_events_reach_a_queue_in_another_region_unchanged(west, home, away, fault):
    away.create(
        forwarding(role("events", MAY_PUT))
        | queue_for("Local", EventPattern={"source": ["aws.ec2"]})
    )
    instance = west.launch(market="spot")
    fault("rebalance", f"instance={instance}")
    fault("spot", f"instance={instance}")
    seen = {"RuleQueue": [], "LocalQueue": []}

    def all_have_come():
        for stack, queue in ((home, "RuleQueue"), (away, "LocalQueue")):
            events = received(stack, queue)
            seen[queue] += [each for each in events if each["detail"]["instance-id"] == instance]
        return all(len(each) == 4 for each in seen.values())

    wait_for(all_have_come, "the events", timeout=30)
    assert seen["RuleQueue"] == seen["LocalQueue"]
    assert [(each["region"], each["detail-type"]) for each in seen["RuleQueue"]] == [
        (WEST, STATE),
        (WEST, STATE),
        (WEST, "EC2 Instance Rebalance Recommendation"),
        (WEST, "EC2 Spot Instance Interruption Warning"),
    ]


def test_an_event_is_forwarded_only_by_a_role_that_may(west, home, away):
    def only_for(rule):
        source = {"aws:SourceArn": f"arn:aws:events:{WEST}:{ACCOUNT_ID}:rule/{rule}"}
        return role("events", MAY_PUT, trust_condition={"ArnLike": source})

    def arrives(resources):
        away.update(resources)
        probe(west)
        return any(each["source"] == "probe" for each in received(home, "RuleQueue"))

    away.create(forwarding(role("events")))

    assert not arrives(forwarding(role("events", allow("events:PutEvents", f"{BUS}-2"))))
    assert not arrives(forwarding(role("lambda", MAY_PUT)))
    assert not arrives(forwarding(only_for("other")))
    assert arrives(forwarding(only_for("away-*")))
    assert not arrives(forwarding(only_for("away-*"), State="DISABLED"))
    away.fail_to_update(forwarding(None))
    assert "RoleArn is required" in away.failures()["Forward"]


def test_a_queue_gets_events_only_while_its_policy_lets_the_rule_send(east, home):
    probe(east, EventBusName="home")
    assert len(received(home, "RuleQueue")) == 1

    home.update({name: each for name, each in HOME.items() if name != "RuleAccess"})
    probe(east, EventBusName="home")
    assert received(home, "RuleQueue") == []


def baked(region, name):
    made = region("ec2", "create_image", InstanceId=region.launch(), Name=name)
    return region.settled(made["ImageId"])


def snapshot_of(image):
    return image["BlockDeviceMappings"][0]["Ebs"]["SnapshotId"]


def test_a_copied_image_is_its_regions_own_and_outlives_its_source(cloud, east, west):
    source = baked(east, "original")
    request = {"SourceRegion": EAST, "SourceImageId": source["ImageId"], "Name": "copy"}
    request |= {"Description": "far", "ClientToken": "once", "Encrypted": True, "KmsKeyId": "k"}
    request["TagSpecifications"] = [
        {"ResourceType": kind, "Tags": tags(kind=kind)} for kind in ("image", "snapshot")
    ]

    copy_id = west("ec2", "copy_image", **request)["ImageId"]
    assert west.image(copy_id)["State"] == "pending"
    assert west("ec2", "copy_image", **request)["ImageId"] == copy_id
    copy = west.settled(copy_id)
    east("ec2", "deregister_image", ImageId=source["ImageId"])
    east("ec2", "delete_snapshot", SnapshotId=snapshot_of(source))

    assert (copy["State"], copy["Name"], copy["Description"]) == ("available", "copy", "far")
    assert (copy["SourceImageId"], copy["Tags"]) == (source["ImageId"], tags(kind="image"))
    (snapshot,) = west("ec2", "describe_snapshots", SnapshotIds=[snapshot_of(copy)])["Snapshots"]
    assert (snapshot["Encrypted"], snapshot["Tags"]) == (True, tags(kind="snapshot"))
    assert cloud.account.images.by_id[copy_id].layers == (source["ImageId"],)
    assert west.fleet(image=copy_id)[1] == []
    assert east.fleet(image=copy_id)[1] == ["InvalidAMIID.NotFound"]
    with pytest.raises(RefusedError, match=r"InvalidAMIID\.NotFound"):
        east.image(copy_id)
    with pytest.raises(RefusedError, match=r"InvalidSnapshot\.InUse"):
        west("ec2", "delete_snapshot", SnapshotId=snapshot_of(copy))

    west("ec2", "deregister_image", ImageId=copy_id)
    west("ec2", "delete_snapshot", SnapshotId=snapshot_of(copy))
    assert west("ec2", "describe_snapshots", OwnerIds=["self"])["Snapshots"] == []


def test_a_copy_is_refused_or_fails_as_on_aws(east, west):
    source = baked(east, "another")["ImageId"]
    usual = {"SourceRegion": EAST, "SourceImageId": source, "Name": "copy"}
    far_key = f"arn:aws:kms:{EAST}:{ACCOUNT_ID}:key/1"
    doomed = west("ec2", "copy_image", **usual, Encrypted=True, KmsKeyId=far_key, ClientToken="t")

    for change, code in [
        ({"ClientToken": "t"}, "IdempotentParameterMismatch"),
        ({"SourceRegion": WEST}, "InvalidAMIID.NotFound"),
        ({"SourceRegion": "us-middle-1"}, "InvalidParameterValue"),
        ({"KmsKeyId": "k"}, "InvalidParameterDependency"),
        ({"Name": "no!"}, "InvalidAMIName.Malformed"),
        ({"TagSpecifications": [{"ResourceType": "volume"}]}, "InvalidParameterValue"),
    ]:
        with pytest.raises(RefusedError, match=code):
            west("ec2", "copy_image", **usual | change)
    assert west.settled(doomed["ImageId"])["State"] == "failed"

    copies = [f"arn:aws:ec2:{WEST}::{kind}/*" for kind in ("image", "snapshot")]
    key = key_of(east, "copier", allow("ec2:CopyImage", copies))
    west("ec2", "copy_image", key, **usual)
    labelled = [{"ResourceType": "image", "Tags": tags(a="b")}]
    for region, more in ((east, {}), (west, {"TagSpecifications": labelled})):
        with pytest.raises(RefusedError, match="UnauthorizedOperation"):
            region("ec2", "copy_image", key, **usual, **more)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("capacity", "InsufficientInstanceCapacity"),
        ("quota vcpus=0", "VcpuLimitExceeded"),
        ("throttle action=CreateFleet inside=true", "RequestLimitExceeded"),
    ],
)
def test_a_shortage_can_be_one_regions(east, west, fault, words, code):
    fault(*words.split(), f"region={WEST}")

    assert (east.fleet()[1], west.fleet()) == ([], ([], [code]))


@pytest.mark.parametrize(
    ("words", "code"),
    [("error service=ec2", "InternalError"), ("throttle action=DescribeVpcs", "RequestLimit")],
)
def test_an_outage_can_be_one_regions(east, west, fault, words, code):
    fault(*words.split(), f"region={WEST}")

    assert east("ec2", "describe_vpcs")["Vpcs"]
    with pytest.raises(RefusedError, match=code):
        west("ec2", "describe_vpcs")


def test_a_quota_is_reported_in_its_region_alone(east, west, fault):
    fault("quota", "vcpus=4", f"region={WEST}")
    which = {"ServiceCode": "ec2", "QuotaCode": "L-1216C47A"}

    far, near = (each("service-quotas", "get_service_quota", **which) for each in (west, east))

    assert far["Quota"]["Value"] == 4 < near["Quota"]["Value"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["region=us-wets-2"], 'Did you mean "us-west-2"'),
        (["region=us-west-2a"], "takes a region such as"),
        (["region=us-west-2", "zone=us-east-1a"], "us-east-1a is not in us-west-2"),
    ],
)
def test_a_fault_with_a_wrong_region_is_refused(fault, words, message):
    with pytest.raises(CloudUsageError, match=message):
        fault("capacity", *words)


@pytest.fixture
def rack(cloud, monkeypatch):
    monkeypatch.setitem(cloud.account.runner.hosts, "rack", "192.168.7.7")


@pytest.mark.parametrize(
    ("name", "address", "message"),
    [
        ("new", "10.2.200.1", r"is inside vpc-\w+ \(10.2.0.0/16\)"),
        ("new", "192.168.7.7", "The host rack has the address"),
        ("new", "198.18.0.1", "does not route 198.18.0.1"),
        ("new", "198.51.100", "is no IPv4 address"),
        ("rack", "198.51.100.11", "has the name rack"),
        ("../up", "198.51.100.11", "cannot name a host"),
    ],
)
def test_a_host_needs_a_name_and_an_address_of_its_own(cloud, west, rack, name, address, message):
    with pytest.raises(CloudUsageError, match=message):
        cloud.control.add_host(name, address)


def test_a_host_takes_no_instances_name_and_no_vpc_takes_its_address(cloud, west, rack):
    west.launch()
    name = cloud.control.instances()[-1]["hostname"]

    with pytest.raises(CloudUsageError, match=f"goes by {name}"):
        cloud.control.add_host(name, "198.51.100.11")
    with pytest.raises(RefusedError, match=r"the host rack has 192\.168\.7\.7"):
        west("ec2", "create_vpc", CidrBlock="192.168.0.0/16")
