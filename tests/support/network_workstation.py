"""The workstation's side of test_network.py, run against a cloud as: FILE FUNCTION JSON."""

import json
import os
import ssl
import sys
import threading
from contextlib import suppress
from urllib.parse import urlencode

import boto3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from slurmtide.localcloud.constants import PUBLIC_IMAGES

IMAGE = PUBLIC_IMAGES["/aws/service/debian/release/13/latest/amd64"]


def new_subnet(ec2, addresses):
    vpc = ec2.create_vpc(CidrBlock=addresses)["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock=addresses, AvailabilityZone="us-east-1a")
    return vpc, subnet["Subnet"]["SubnetId"]


def build(public_key):
    ec2 = boto3.client("ec2")
    vpc, subnet = new_subnet(ec2, "10.9.0.0/24")
    made = {
        name: {
            "group": ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)[
                "GroupId"
            ]
        }
        for name in ("client", "server", "endpoint", "storage")
    }
    ec2.revoke_security_group_egress(
        GroupId=made["server"]["group"],
        IpPermissions=[{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}],
    )
    ec2.import_key_pair(KeyName="mine", PublicKeyMaterial=public_key.encode())
    ec2.create_launch_template(
        LaunchTemplateName="debian",
        LaunchTemplateData={"ImageId": IMAGE, "InstanceType": "c5.large", "KeyName": "mine"},
    )
    for host in (made["client"], made["server"]):
        (instance,) = ec2.run_instances(
            LaunchTemplate={"LaunchTemplateName": "debian"},
            SubnetId=subnet,
            SecurityGroupIds=[host["group"]],
            MinCount=1,
            MaxCount=1,
        )["Instances"]
        host |= {"id": instance["InstanceId"], "address": instance["PrivateIpAddress"]}

    endpoint = ec2.create_instance_connect_endpoint(
        SubnetId=subnet, SecurityGroupIds=[made["endpoint"]["group"]]
    )["InstanceConnectEndpoint"]
    (interface,) = ec2.describe_network_interfaces(
        NetworkInterfaceIds=endpoint["NetworkInterfaceIds"]
    )["NetworkInterfaces"]
    made["endpoint"]["id"] = endpoint["InstanceConnectEndpointId"]
    made["endpoint"]["address"] = interface["PrivateIpAddress"]
    made["storage"]["address"] = new_mount_target(subnet, made["storage"]["group"])
    return made


def new_mount_target(subnet, group):
    properties = {"FileSystemId": {"Ref": "Files"}, "SubnetId": subnet, "SecurityGroups": [group]}
    template = {
        "Resources": {
            "Files": {"Type": "AWS::EFS::FileSystem"},
            "Target": {"Type": "AWS::EFS::MountTarget", "Properties": properties},
        },
        "Outputs": {"Address": {"Value": {"Fn::GetAtt": ["Target", "IpAddress"]}}},
    }
    stacks = boto3.client("cloudformation")
    stacks.create_stack(StackName="storage", TemplateBody=json.dumps(template))
    stacks.get_waiter("stack_create_complete").wait(StackName="storage", WaiterConfig={"Delay": 1})
    return stacks.describe_stacks(StackName="storage")["Stacks"][0]["Outputs"][0]["OutputValue"]


def endpoint_life():
    ec2 = boto3.client("ec2")
    vpc, subnet = new_subnet(ec2, "10.7.0.0/24")
    in_vpc = {"Filters": [{"Name": "vpc-id", "Values": [vpc]}]}
    tags = {
        "ResourceType": "instance-connect-endpoint",
        "Tags": [{"Key": "for", "Value": "a test"}],
    }
    made = ec2.create_instance_connect_endpoint(SubnetId=subnet, TagSpecifications=[tags])
    endpoint_id = made["InstanceConnectEndpoint"]["InstanceConnectEndpointId"]
    found = ec2.describe_instance_connect_endpoints(**in_vpc)["InstanceConnectEndpoints"]
    seen = {
        "found": [[each["State"], each["Tags"]] for each in found],
        "interfaces": len(ec2.describe_network_interfaces(**in_vpc)["NetworkInterfaces"]),
        "second": error_of(ec2.create_instance_connect_endpoint, SubnetId=subnet),
    }
    ec2.delete_instance_connect_endpoint(InstanceConnectEndpointId=endpoint_id)
    return seen | {
        "deleted": error_of(
            ec2.describe_instance_connect_endpoints, InstanceConnectEndpointIds=[endpoint_id]
        ),
        "interfaces left": len(ec2.describe_network_interfaces(**in_vpc)["NetworkInterfaces"]),
    }


def error_of(method, **parameters):
    try:
        method(**parameters)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return None


def open_tunnel(
    endpoint_id, address, service="ec2-instance-connect", expires=60, secret=None, **query
):
    (endpoint,) = boto3.client("ec2").describe_instance_connect_endpoints(
        InstanceConnectEndpointIds=[endpoint_id]
    )["InstanceConnectEndpoints"]
    usual = {
        "instanceConnectEndpointId": endpoint_id,
        "remotePort": 22,
        "privateIpAddress": address,
    }
    request = AWSRequest(
        "GET", f"wss://{endpoint['DnsName']}/openTunnel?{urlencode(usual | query)}"
    )
    keys = Credentials(
        os.environ["AWS_ACCESS_KEY_ID"], secret or os.environ["AWS_SECRET_ACCESS_KEY"]
    )
    if service:
        SigV4QueryAuth(keys, service, os.environ["AWS_REGION"], expires).add_auth(request)
    context = ssl.create_default_context(cafile=os.environ["AWS_CA_BUNDLE"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return connect(request.url, ssl=context)


def statuses(endpoint_id, address, changes):
    def status(change):
        try:
            with open_tunnel(endpoint_id, address, **change) as tunnel:
                return tunnel.response.status_code
        except InvalidStatus as error:
            return error.response.status_code

    return {name: status(change) for name, change in changes.items()}


def carry(endpoint_id, address):
    """A ProxyCommand for ssh."""

    def send(tunnel):
        with suppress(ConnectionClosed):
            while data := os.read(0, 65536):
                tunnel.send(data)
        tunnel.close()

    with open_tunnel(endpoint_id, address) as tunnel:
        threading.Thread(target=send, args=(tunnel,), daemon=True).start()
        for data in tunnel:
            sys.stdout.buffer.write(data)
            sys.stdout.flush()
    sys.exit()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
