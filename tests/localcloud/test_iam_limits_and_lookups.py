"""Roles, limits and look-ups, through the endpoint of one empty cloud."""

import base64
import uuid
from types import SimpleNamespace

import pytest

from slurmtide.localcloud.constants import ACCOUNT_ID, PUBLIC_IMAGES, SPOT_ROLE
from slurmtide.localcloud.errors import CloudUsageError
from support.api_caller import administrator, allow, document
from support.commands import slurmtide, succeeded, wait_for
from support.local_cluster import LocalCluster

pytestmark = pytest.mark.cloud

AMD64 = "/aws/service/debian/release/13/latest/amd64"
EC2 = f"arn:aws:ec2:us-east-1:{ACCOUNT_ID}"
OURS = [{"Key": "team", "Value": "ours"}]


@pytest.fixture(scope="module")
def cloud():
    with LocalCluster.up(None) as empty:
        empty.cloud.fault("boot-fail")  # Nothing here needs an instance to boot.
        yield empty.cloud


@pytest.fixture(scope="module")
def admin(cloud):
    with administrator(cloud) as caller:
        yield caller


@pytest.fixture(scope="module")
def site(admin):
    """What a launch needs, and a table."""
    vpc = admin("ec2.create_vpc", CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    place = {"VpcId": vpc, "CidrBlock": "10.0.0.0/24", "AvailabilityZone": "us-east-1a"}
    subnet = admin("ec2.create_subnet", **place)["Subnet"]["SubnetId"]
    group = admin("ec2.create_security_group", GroupName="g", Description="g", VpcId=vpc)["GroupId"]
    admin("ec2.create_key_pair", KeyName="key", KeyType="ed25519")
    role = admin.role(trusts={"Service": "ec2.amazonaws.com"})
    admin("iam.create_instance_profile", InstanceProfileName="node")
    admin("iam.add_role_to_instance_profile", InstanceProfileName="node", RoleName=role.name)
    data = {
        "ImageId": PUBLIC_IMAGES[AMD64],
        "KeyName": "key",
        "SecurityGroupIds": [group],
        "IamInstanceProfile": {"Name": "node"},
        "TagSpecifications": tagging("volume", "network-interface"),
    }
    admin(
        "ec2.create_launch_template",
        LaunchTemplateName="node",
        LaunchTemplateData=data,
        TagSpecifications=tagging("launch-template"),
    )
    admin(
        "dynamodb.create_table",
        TableName="things",
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "kind", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "kind", "AttributeType": "S"}],
    )
    return SimpleNamespace(subnet=subnet, group=group, role=role)


def tagging(*kinds):
    return [{"ResourceType": kind, "Tags": OURS} for kind in kinds]


def fleet(site, market="on-demand", tagged=("fleet", "instance")):
    config = {
        "LaunchTemplateSpecification": {"LaunchTemplateName": "node", "Version": "1"},
        "Overrides": [{"InstanceType": "c7i.large", "SubnetId": site.subnet}],
    }
    target = {"TotalTargetCapacity": 1, "DefaultTargetCapacityType": market}
    return {
        "Type": "instant",
        "LaunchTemplateConfigs": [config],
        "TargetCapacitySpecification": target,
        "TagSpecifications": tagging(*tagged),
    }


def one_instance(site, **more):
    plain = {"ImageId": PUBLIC_IMAGES[AMD64], "InstanceType": "c7i.large", "SubnetId": site.subnet}
    return plain | {"MinCount": 1, "MaxCount": 1} | more


def launch_rights(site):
    """Each statement under the words that a denial has when it is missing."""
    both = ["ec2:CreateFleet", "ec2:RunInstances"]
    asked = {"aws:RequestTag/team": "ours"}
    return {
        "launch-template/lt-": allow(
            both, f"{EC2}:launch-template/*", StringEquals={"aws:ResourceTag/team": "ours"}
        ),
        "::image/ami-": allow(both, "arn:aws:ec2:us-east-1::image/*"),
        site.subnet: allow(both, f"{EC2}:subnet/{site.subnet}"),
        site.group: allow(both, f"{EC2}:security-group/{site.group}"),
        "key-pair/key": allow(both, f"{EC2}:key-pair/key"),
        **{
            f"{kind}/*": allow(both, f"{EC2}:{kind}/*", StringEquals=asked)
            for kind in ("fleet", "volume", "network-interface")
        },
        **{each: allow(each, f"{EC2}:instance/*", StringEquals=asked) for each in both},
        "ec2:CreateTags": allow("ec2:CreateTags", StringEquals={"ec2:CreateAction": "CreateFleet"}),
        "iam:PassRole": allow(
            "iam:PassRole", site.role.arn, StringEquals={"iam:PassedToService": "ec2.amazonaws.com"}
        ),
    }


def key(kind):
    return {"kind": {"S": kind}}


def puts(*kinds):
    return {"things": [{"PutRequest": {"Item": key(each)}} for each in kinds]}


@pytest.mark.parametrize(
    ("call", "denied", "unknown"),
    [
        ("ec2.describe_instances", "UnauthorizedOperation", "AuthFailure"),
        ("dynamodb.list_tables", "AccessDeniedException", "UnrecognizedClientException"),
        ("s3.list_buckets", "AccessDenied", "InvalidAccessKeyId"),
        ("route53.list_hosted_zones", "AccessDenied", "InvalidClientTokenId"),
        ("cloudformation.describe_stacks", "AccessDenied", "InvalidClientTokenId"),
        ("cloudwatch.list_metrics", "AccessDenied", "InvalidClientTokenId"),
        ("efs.describe_file_systems", "AccessDeniedException", "UnrecognizedClientException"),
    ],
)
def test_each_service_refuses_in_its_own_words(cloud, admin, call, denied, unknown):
    role = admin.role()

    assert admin.assume(role).code(call) == denied
    assert admin.with_keys("NOBODY").code(call) == unknown
    assert [each["error"] for each in cloud.calls() if each["role"] == role.name] == [denied]
    assert role.name in cloud.folder.log.read_text()


def test_a_change_to_a_role_counts_at_once_and_its_keys_end_with_it(admin):
    role = admin.role()
    caller = admin.assume(role)
    managed = {"RoleName": role.name, "PolicyArn": "arn:aws:iam::aws:policy/ReadOnlyAccess"}

    assert role.name in caller("sts.get_caller_identity")["Arn"]
    admin("iam.attach_role_policy", **managed)
    assert caller.code("sqs.list_queues") is None
    admin("iam.detach_role_policy", **managed)
    assert caller.code("sqs.list_queues") == "AccessDenied"
    admin("iam.delete_role", RoleName=role.name)
    assert caller.code("sts.get_caller_identity") == "InvalidClientTokenId"


def test_boundaries_and_session_policies_limit_a_role(admin):
    only_sqs = document(allow("sqs:*"))
    boundary = admin("iam.create_policy", PolicyName="b", PolicyDocument=only_sqs)["Policy"]["Arn"]

    for caller in (
        admin.assume(admin.role(allow("*"), PermissionsBoundary=boundary)),
        admin.assume(admin.role(allow("*")), Policy=only_sqs),
    ):
        codes = [caller.code("sqs.list_queues"), caller.code("s3.list_buckets")]
        assert codes == [None, "AccessDenied"]


def test_trust_in_a_role_is_enough_and_trust_in_the_account_is_not(admin):
    me = admin.role()
    caller = admin.assume(me)
    trusts_me, trusts_account = admin.role(trusts={"AWS": me.arn}), admin.role()
    trusts_another = admin.role(trusts={"AWS": trusts_me.arn})

    def code(role, **more):
        return caller.code("sts.assume_role", RoleArn=role.arn, RoleSessionName="test", **more)

    assert [code(trusts_me), code(trusts_account)] == [None, "AccessDenied"]
    admin.grant(me.name, allow("sts:AssumeRole"))
    assert [code(trusts_account), code(trusts_another)] == [None, "AccessDenied"]
    assert code(trusts_me, DurationSeconds=3601) == "ValidationError"
    assert caller.assume(trusts_me).code("s3.list_buckets") == "AccessDenied"


def test_a_fleet_needs_a_right_on_all_that_it_uses_or_makes(admin, site):
    rights, role = launch_rights(site), admin.role()
    caller = admin.assume(role)

    for missing in rights:
        admin.grant(role.name, *(each for words, each in rights.items() if words != missing))
        error = caller.attempt("ec2.create_fleet", **fleet(site), DryRun=True)["Error"]
        assert (error["Code"], missing in error["Message"]) == ("UnauthorizedOperation", True)

    admin.grant(role.name, *rights.values())
    assert caller.code("ec2.create_fleet", **fleet(site), DryRun=True) == "DryRunOperation"
    assert caller.code("ec2.create_fleet", **fleet(site, tagged=["fleet"])) == (
        "UnauthorizedOperation"
    )
    assert len(caller("ec2.create_fleet", **fleet(site))["Instances"]) == 1


def test_the_first_spot_launch_makes_the_service_role_if_its_caller_may(admin, site):
    rights = [*launch_rights(site).values(), allow("ec2:*", f"{EC2}:spot-instances-request/*")]
    make = allow(
        "iam:CreateServiceLinkedRole", StringEquals={"iam:AWSServiceName": "spot.amazonaws.com"}
    )
    plain, maker = admin.allowed(*rights), admin.allowed(*rights, make)

    def errors(caller):
        reply = caller("ec2.create_fleet", **fleet(site, "spot"))
        return [each["ErrorCode"] for each in reply["Errors"]]

    assert errors(plain) == ["AuthFailure.ServiceLinkedRoleCreationNotPermitted"]
    assert admin.code("iam.get_role", RoleName=SPOT_ROLE) == "NoSuchEntity"
    assert [errors(maker), errors(plain)] == [[], []]
    found = admin("iam.get_role", RoleName=SPOT_ROLE)["Role"]
    assert found["Arn"].endswith(f":role/aws-service-role/spot.amazonaws.com/{SPOT_ROLE}")


def test_instances_are_judged_by_their_tags(admin, site):
    ours, theirs = (
        admin("ec2.run_instances", **one_instance(site, **more))["Instances"][0]["InstanceId"]
        for more in ({"TagSpecifications": tagging("instance")}, {})
    )
    caller = admin.allowed(
        allow("ec2:*", f"{EC2}:instance/*", StringEquals={"aws:ResourceTag/team": "ours"})
    )

    assert caller.code("ec2.get_console_output", InstanceId=theirs) == "UnauthorizedOperation"
    assert caller.code("ec2.describe_instances", InstanceIds=[ours]) == "UnauthorizedOperation"
    assert caller.code("ec2.terminate_instances", InstanceIds=[ours, theirs]) == (
        "UnauthorizedOperation"
    )
    assert caller.code("ec2.terminate_instances", InstanceIds=[ours]) is None


@pytest.mark.parametrize(("kind", "code"), [("mine", None), ("yours", "AccessDeniedException")])
def test_a_table_is_judged_by_its_partition_keys(admin, site, kind, code):
    only = {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["mine"]}}
    caller = admin.allowed(allow("dynamodb:*", "arn:aws:dynamodb:*:*:table/things", **only))
    table = {"TableName": "things"}
    query = {
        "KeyConditionExpression": "#k = :k",
        "ExpressionAttributeNames": {"#k": "kind"},
        "ExpressionAttributeValues": {":k": {"S": kind}},
    }
    step = {"Put": {"Item": key(kind), **table}}

    assert {
        caller.code("dynamodb.put_item", Item=key(kind), **table),
        caller.code("dynamodb.get_item", Key=key(kind), **table),
        caller.code("dynamodb.delete_item", Key=key(kind), **table),
        caller.code("dynamodb.query", **query, **table),
        caller.code("dynamodb.batch_write_item", RequestItems=puts(*{"mine", kind})),
        caller.code("dynamodb.batch_get_item", RequestItems={"things": {"Keys": [key(kind)]}}),
        caller.code("dynamodb.transact_write_items", TransactItems=[step]),
    } == {code}


def test_s3_calls_go_by_the_names_of_their_permissions(admin):
    bucket = {"Bucket": "files"}
    admin("s3.create_bucket", **bucket)
    admin("s3.put_object", Key="theirs/a", Body=b"x", **bucket)
    on_objects = allow(["s3:GetObject", "s3:PutObject", "s3:DeleteObject"], "arn:aws:s3:::*/my/*")
    listing = allow("s3:ListBucket", "arn:aws:s3:::files", StringLike={"s3:prefix": "my/*"})
    caller, mine = admin.allowed(on_objects, listing), {"Key": "my/a b", **bucket}

    caller("s3.put_object", Body=b"x", ContentType="application/json", **mine)
    caller("s3.head_object", **mine)
    caller("s3.create_multipart_upload", **mine)
    caller("s3.list_objects_v2", Prefix="my/", **bucket)
    caller("s3.copy_object", CopySource="files/my/a b", Key="my/b", **bucket)
    both = {"Objects": [{"Key": "my/b"}, {"Key": "theirs/a"}]}
    assert {
        caller.code("s3.get_object", Key="theirs/a", **bucket),
        caller.code("s3.list_objects_v2", **bucket),
        caller.code("s3.copy_object", CopySource="files/theirs/a", **mine),
        caller.code("s3.delete_objects", Delete=both, **bucket),
    } == {"AccessDenied"}
    assert caller.code("s3.head_bucket", **bucket) == "403"
    assert caller.code("s3.get_object", Key="my/none", **bucket) == "NoSuchKey"
    assert admin.allowed(on_objects).code("s3.get_object", Key="my/no", **bucket) == "AccessDenied"


def test_other_services_are_judged_by_the_resource_that_a_call_names(admin):
    secret = admin("secretsmanager.create_secret", Name="mine", SecretString="x")["ARN"]
    queue = admin("sqs.create_queue", QueueName="mine")["QueueUrl"].removesuffix("mine")
    admin("ssm.put_parameter", Name="/mine", Value="x", Type="String")
    admin("logs.create_log_group", logGroupName="mine")
    here = f"us-east-1:{ACCOUNT_ID}"
    caller = admin.allowed(
        allow("secretsmanager:GetSecretValue", secret),
        allow("sqs:DeleteMessage", f"arn:aws:sqs:{here}:mine"),
        allow("ssm:GetParameter", f"arn:aws:ssm:{here}:parameter/mine"),
        allow("logs:CreateLogStream", f"arn:aws:logs:{here}:log-group:mine:*"),
        allow("cloudwatch:PutMetricData", StringEquals={"cloudwatch:namespace": "mine"}),
        allow("route53:ListResourceRecordSets", "arn:aws:route53:::hostedzone/mine"),
        allow("cloudformation:DescribeStacks", f"arn:aws:cloudformation:{here}:stack/mine/1"),
    )

    def denials(name):
        entries, metrics = [{"Id": "1", "ReceiptHandle": "x"}], [{"MetricName": "m", "Value": 1}]
        stack = f"arn:aws:cloudformation:{here}:stack/{name}/1"
        codes = [
            caller.code("secretsmanager.get_secret_value", SecretId=name),
            caller.code("sqs.delete_message_batch", QueueUrl=queue + name, Entries=entries),
            caller.code("ssm.get_parameter", Name=f"/{name}"),
            caller.code("logs.create_log_stream", logGroupName=name, logStreamName="s"),
            caller.code("cloudwatch.put_metric_data", Namespace=name, MetricData=metrics),
            caller.code("route53.list_resource_record_sets", HostedZoneId=name),
            caller.code("cloudformation.describe_stacks", StackName=stack),
        ]
        return [str(each).startswith("AccessDenied") for each in codes]

    assert (denials("mine"), denials("yours")) == ([False] * 7, [True] * 7)


def metrics(count=1, dimensions=0):
    named = [{"Name": f"d{n}", "Value": "x"} for n in range(dimensions)]
    datum = {"MetricName": "m", "Value": 1, "Dimensions": named}
    return {"Namespace": "n", "MetricData": [datum] * count}


def template(**data):
    return {"LaunchTemplateName": uuid.uuid4().hex, "LaunchTemplateData": data}


LIMITS = {
    "writes in a batch": (
        "dynamodb.batch_write_item",
        lambda n: {"RequestItems": puts(*map(str, range(n)))},
        (25, 26, "ValidationException"),
    ),
    "keys in a batch": (
        "dynamodb.batch_get_item",
        lambda n: {"RequestItems": {"things": {"Keys": [key(str(i)) for i in range(n)]}}},
        (100, 101, "ValidationException"),
    ),
    "bytes in an item": (
        "dynamodb.put_item",
        lambda n: {"TableName": "things", "Item": key("big") | {"data": {"S": "x" * n}}},
        (400_000, 409_600, "ValidationException"),
    ),
    "metrics": ("cloudwatch.put_metric_data", metrics, (1000, 1001, "InvalidParameterValue")),
    "dimensions": (
        "cloudwatch.put_metric_data",
        lambda n: metrics(dimensions=n),
        (30, 31, "InvalidParameterValue"),
    ),
    "bytes of user data": (
        "ec2.create_launch_template",
        lambda n: template(UserData=base64.b64encode(b"x" * n).decode()),
        (16_384, 16_385, "InvalidUserData.Malformed"),
    ),
    "tags": (
        "ec2.create_launch_template",
        lambda n: template(
            TagSpecifications=[
                {
                    "ResourceType": "instance",
                    "Tags": [{"Key": f"k{i}", "Value": ""} for i in range(n)],
                }
            ]
        ),
        (50, 51, "TagLimitExceeded"),
    ),
    "parameter names": (
        "ssm.get_parameters",
        lambda n: {"Names": [f"p{i}" for i in range(n)]},
        (10, 11, "ValidationException"),
    ),
    "bytes in a parameter": (
        "ssm.put_parameter",
        lambda n: {"Name": f"big{n}", "Type": "String", "Value": "x" * n},
        (4096, 4097, "ValidationException"),
    ),
}


@pytest.mark.parametrize("what", LIMITS)
def test_a_limit_is_enforced(admin, site, what):
    call, request, (within, beyond, code) = LIMITS[what]
    assert [admin.code(call, **request(n)) for n in (within, beyond)] == [None, code]


def test_a_request_is_held_to_the_model(admin):
    assert admin.code("ec2.create_fleet", Type="instant") == "MissingParameter"
    assert admin.code("dynamodb.get_item", TableName="things") == "ValidationException"
    assert admin.code("ssm.get_parameter", Name=5) == "ValidationException"
    assert admin.code("ssm.describe_parameters", MaxResults="many") == "ValidationException"
    assert admin.code("iam.get_role", RoleName="x" * 65) == "ValidationError"


@pytest.mark.parametrize(
    ("named", "code"),
    [
        ({"KeyName": "lost"}, "InvalidKeyPair.NotFound"),
        ({"SecurityGroupIds": ["sg-0123"]}, "InvalidGroup.NotFound"),
        ({"IamInstanceProfile": {"Name": "lost"}}, "InvalidParameterValue"),
    ],
)
def test_a_launch_cannot_name_what_does_not_exist(admin, site, named, code):
    assert admin.code("ec2.run_instances", **one_instance(site, **named)) == code


def test_a_delete_must_match_the_record_as_it_is_now(admin):
    zone = admin("route53.create_hosted_zone", Name="a.test", CallerReference="1")["HostedZone"]

    def change(*changes):
        record = {"Name": "n.a.test", "Type": "A", "TTL": 5}
        batch = [
            {"Action": verb, "ResourceRecordSet": record | {"ResourceRecords": [{"Value": value}]}}
            for verb, value in changes
        ]
        request = {"HostedZoneId": zone["Id"], "ChangeBatch": {"Changes": batch}}
        return admin.code("route53.change_resource_record_sets", **request)

    delete = ("DELETE", "10.0.0.2")
    assert [change(("UPSERT", "10.0.0.1")), change(("UPSERT", "10.0.0.2"))] == [None, None]
    assert change(("DELETE", "10.0.0.1")) == change(delete, delete) == "InvalidChangeBatch"
    assert [change(delete), change(delete)] == [None, "InvalidChangeBatch"]


def test_a_new_image_takes_over_the_parameter_and_the_old_one_still_launches(cloud, admin, site):
    old = admin("ssm.get_parameter", Name=AMD64)["Parameter"]["Value"]
    succeeded(slurmtide("local", "fault", "new-image"))
    cloud.fault("clear")
    cloud.fault("boot-fail")

    found = admin("ssm.get_parameters", Names=[AMD64, f"{AMD64}x", "/nothing"])
    (new,) = (each["Value"] for each in found["Parameters"])
    assert (new != old, found["InvalidParameters"]) == (True, [f"{AMD64}x", "/nothing"])
    assert [
        (each["State"], each["Architecture"], each["RootDeviceName"])
        for each in admin("ec2.describe_images", ImageIds=[old, new])["Images"]
    ] == [("available", "x86_64", "/dev/xvda")] * 2
    assert admin.code("ec2.describe_images", ImageIds=["ami-0123"]) == "InvalidAMIID.NotFound"
    for image in (old, new):
        admin("ec2.run_instances", **one_instance(site, ImageId=image))
    assert [each["image"] for each in cloud.instances()[-2:]] == [old, new]


def test_an_image_of_an_instance_launches_until_it_is_deregistered(cloud, admin, site):
    def disk(size):
        return [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": size, "Encrypted": True}}]

    def refusal(**more):
        return admin.code("ec2.run_instances", **one_instance(site, ImageId=image, **more))

    launched = admin("ec2.run_instances", **one_instance(site, BlockDeviceMappings=disk(20)))
    wish = {"InstanceId": launched["Instances"][0]["InstanceId"], "Name": "mine"}
    wait_for(lambda: cloud.instances()[-1]["state"] == "running", "the instance")
    assert admin.code("ec2.create_image", **wish | {"Name": "a:b"}) == "InvalidAMIName.Malformed"
    image = admin("ec2.create_image", **wish, TagSpecifications=tagging("snapshot"))["ImageId"]
    assert admin.code("ec2.create_image", **wish) == "InvalidAMIName.Duplicate"
    admin("ec2.create_tags", Resources=[image], Tags=OURS)
    ready = [{"Name": "tag:team", "Values": ["ours"]}, {"Name": "state", "Values": ["available"]}]
    (found,) = wait_for(
        lambda: admin("ec2.describe_images", Owners=["self"], Filters=ready)["Images"], "the image"
    )
    snapshot = found["BlockDeviceMappings"][0]["Ebs"]["SnapshotId"]
    (stored,) = admin("ec2.describe_snapshots", Filters=ready[:1])["Snapshots"]
    assert (stored["SnapshotId"], stored["VolumeSize"], stored["Encrypted"]) == (snapshot, 20, True)

    assert refusal() is None
    assert refusal(InstanceType="c7g.large") == "InvalidParameterValue"
    assert refusal(BlockDeviceMappings=disk(19)) == "InvalidBlockDeviceMapping"
    assert admin.code("ec2.delete_snapshot", SnapshotId=snapshot) == "InvalidSnapshot.InUse"
    assert admin.code("ec2.deregister_image", ImageId=PUBLIC_IMAGES[AMD64]) == "AuthFailure"
    admin("ec2.deregister_image", ImageId=image)
    admin("ec2.delete_snapshot", SnapshotId=snapshot)
    assert refusal() == "InvalidAMIID.Unavailable"
    assert admin("ec2.describe_images", Owners=["self"])["Images"] == []


@pytest.mark.parametrize(
    ("instance_type", "interfaces", "refusal"),
    [
        ("c6in.32xlarge", [(0, 0, "efa"), (1, 1, "efa-only")], None),
        ("c6in.32xlarge", [(0, 0, "efa"), (2, 1, "efa")], "InvalidParameterValue"),
        ("c6in.32xlarge", [(0, 0, "efa"), (0, 1, "efa")], "AttachmentLimitExceeded"),
        ("c6in.32xlarge", [(0, 0, "efa-only")], "InvalidParameterValue"),
        ("c7i.large", [(0, 0, "efa")], "UnsupportedOperation"),
    ],
)
def test_a_templates_interfaces_must_suit_the_type(admin, site, instance_type, interfaces, refusal):
    cards = [
        {"NetworkCardIndex": card, "DeviceIndex": device, "InterfaceType": kind}
        | {"Groups": [site.group]}
        for card, device, kind in interfaces
    ]
    name, data = uuid.uuid4().hex, {"NetworkInterfaces": cards}
    admin("ec2.create_launch_template", LaunchTemplateName=name, LaunchTemplateData=data)
    request = one_instance(
        site, InstanceType=instance_type, LaunchTemplate={"LaunchTemplateName": name}
    )
    assert admin.code("ec2.run_instances", **request) == refusal


def test_a_quota_is_ample_until_the_fault_sets_it(cloud, admin):
    call, standard = "service-quotas.get_service_quota", "L-1216C47A"

    assert admin(call, ServiceCode="ec2", QuotaCode=standard)["Quota"]["Value"] > 10_000
    cloud.fault("quota", "vcpus=640")
    assert admin(call, ServiceCode="ec2", QuotaCode=standard)["Quota"]["Value"] == 640
    assert admin.code(call, ServiceCode="ec2", QuotaCode="L-0") == "NoSuchResourceException"


def test_an_instance_takes_one_of_its_subnets_addresses(admin, site):
    def free():
        (subnet,) = admin("ec2.describe_subnets", SubnetIds=[site.subnet])["Subnets"]
        return subnet["AvailableIpAddressCount"]

    before = free()
    admin("ec2.create_fleet", **fleet(site))

    assert free() == before - 1
    assert admin.code("ec2.describe_subnets", SubnetIds=["subnet-0"]) == "InvalidSubnetID.NotFound"


def test_zones_offerings_and_key_pairs_can_be_looked_up(admin, site):
    filters = [
        {"Name": "location", "Values": ["us-east-1a", "us-east-1b"]},
        {"Name": "instance-type", "Values": ["c7i.large", "no.such"]},
    ]
    offered = admin(
        "ec2.describe_instance_type_offerings", LocationType="availability-zone", Filters=filters
    )["InstanceTypeOfferings"]
    zones = admin("ec2.describe_availability_zones")["AvailabilityZones"]

    assert sorted((each["InstanceType"], each["Location"]) for each in offered) == [
        ("c7i.large", "us-east-1a"),
        ("c7i.large", "us-east-1b"),
    ]
    assert "us-east-1a" in [each["ZoneName"] for each in zones]
    assert admin.code("ec2.describe_key_pairs", KeyNames=["key"]) is None
    assert admin.code("ec2.describe_key_pairs", KeyNames=["lost"]) == "InvalidKeyPair.NotFound"


def test_efs_is_described_by_file_system_and_fsx_only_as_a_whole(admin):
    own, other = (admin("efs.create_file_system", CreationToken=each) for each in "ab")
    caller = admin.allowed(
        allow("elasticfilesystem:DescribeMountTargets", own["FileSystemArn"]),
        allow("fsx:DescribeFileSystems", f"arn:aws:fsx:us-east-1:{ACCOUNT_ID}:file-system/*"),
        allow("fsx:DescribeVolumes"),
    )

    assert not caller.code("efs.describe_mount_targets", FileSystemId=own["FileSystemId"])
    assert "Denied" in caller.code("efs.describe_mount_targets", FileSystemId=other["FileSystemId"])
    assert "Denied" in caller.code("fsx.describe_file_systems")
    assert not caller.code("fsx.describe_volumes")


def test_ses_sends_for_a_verified_identity_and_a_role_that_may_use_it(cloud, admin):
    def send(caller, sender):
        content = {"Simple": {"Subject": {"Data": "Ended"}, "Body": {"Text": {"Data": "Job 7"}}}}
        to = {"ToAddresses": ["alice@example.com"]}
        return caller.code(
            "sesv2.send_email", FromEmailAddress=sender, Destination=to, Content=content
        )

    def is_verified():
        return admin("sesv2.get_email_identity", **domain)["VerifiedForSendingStatus"]

    domain, ours = {"EmailIdentity": "example.com"}, "slurm@hpc.example.com"
    identities = [f"arn:aws:ses:us-east-1:{ACCOUNT_ID}:identity/{e}" for e in (ours, "example.com")]
    role = admin.allowed(allow("ses:SendEmail", identities, StringEquals={"ses:FromAddress": ours}))
    assert admin.code("sesv2.get_email_identity", EmailIdentity=ours) == "NotFoundException"
    admin("sesv2.create_email_identity", **domain)
    assert admin.code("sesv2.create_email_identity", **domain) == "AlreadyExistsException"
    assert not is_verified()
    assert send(role, ours) == "MessageRejected"

    cloud.verify_sender("us-east-1", "example.com")

    assert is_verified()
    assert admin("sesv2.get_account")["ProductionAccessEnabled"]
    assert send(role, "boss@example.com") == "AccessDeniedException"
    assert send(admin.allowed(allow("ses:SendEmail", identities[0])), ours).startswith("AccessDen")
    assert send(role, f"Slurm <{ours}>") is None
    assert cloud.mails() == [
        {"from": ours, "to": ["alice@example.com"], "subject": "Ended", "body": "Job 7"}
    ]


def test_a_stand_in_has_the_real_ones_id_or_says_why_it_cannot_be(cloud, admin):
    def add(kind, name, **details):
        return cloud.stand_in(kind, "us-east-1", name, **details)

    vpc, place = "vpc-0a1b2c3d", {"vpc_id": "vpc-0a1b2c3d", "is_public": False}

    assert add("VPC", vpc, cidr=None, avoid=["10.200.0.0/15"])
    assert not add("VPC", vpc, cidr=None, avoid=[])
    assert add("NFS export", "10.202.0.9:/home")
    assert add("subnet", "subnet-0a1b2c3d", zone="us-east-1b", **place)

    (found,) = admin("ec2.describe_subnets", SubnetIds=["subnet-0a1b2c3d"])["Subnets"]
    assert (found["VpcId"], found["CidrBlock"]) == (vpc, "10.202.16.0/20")
    for kind, name, details, said in [
        ("VPC", "vpc-0e0e0e0e", {"cidr": "10.202.0.0/20", "avoid": []}, "is in use"),
        ("VPC", "vpc-0e0e0e0e", {"cidr": "10.0.0.0/8", "avoid": []}, "/16 to /28"),
        ("subnet", "subnet-0e0e0e0e", {"zone": "us-east-1g", **place}, "has no zone"),
        ("NFS export", "198.19.0.1:/home", {}, "does not route"),
        ("NFS export", "filer:/a/../../b", {}, "no path with"),
    ]:
        with pytest.raises(CloudUsageError, match=said):
            add(kind, name, **details)
