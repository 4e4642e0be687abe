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
        LaunchTemplateData={"ImageId": IMAGE, "InstanceType": "c5.large"},
    )
    for host in (made["client"], made["server"]):
        (instance,) = ec2.run_instances(
            LaunchTemplate={"LaunchTemplateName": "debian"},
            KeyName="mine",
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
    made["storage"] |= new_mount_target(subnet, made["storage"]["group"]) | {"subnet": subnet}
    made["client"]["vpc"] = vpc
    return made


def new_mount_target(subnet, group):
    properties = {"FileSystemId": {"Ref": "Files"}, "SubnetId": subnet, "SecurityGroups": [group]}
    resources = {
        "Files": {"Type": "AWS::EFS::FileSystem"},
        "Target": {"Type": "AWS::EFS::MountTarget", "Properties": properties},
    }
    return deploy("storage", resources, address="Target.IpAddress", id="Files.FileSystemId")


def deploy(name, resources, **attributes):
    outputs = {key: {"Value": {"Fn::GetAtt": each.split(".")}} for key, each in attributes.items()}
    stacks = boto3.client("cloudformation")
    body = json.dumps({"Resources": resources, "Outputs": outputs})
    stacks.create_stack(StackName=name, TemplateBody=body)
    stacks.get_waiter("stack_create_complete").wait(StackName=name, WaiterConfig={"Delay": 0.2})
    (stack,) = stacks.describe_stacks(StackName=name)["Stacks"]
    return {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}


def new_fsx(name, vpc, subnet, originals=None):
    """One of each type, in a group of their own. They are restored from `originals`, if given."""
    ec2, fsx = boto3.client("ec2"), boto3.client("fsx")
    group = ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)["GroupId"]
    own = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group}]}
    ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=[own])

    def file_system(kind, size, **own):
        place = {"SubnetIds": [subnet], "SecurityGroupIds": [group], "StorageCapacity": size}
        return "FileSystem", {"FileSystemType": kind.upper(), f"{kind}Configuration": own, **place}

    small = {"DeploymentType": "SINGLE_AZ_1", "ThroughputCapacity": 128}
    volume = {"JunctionPath": "/a/b", "SizeInMegabytes": "20"}
    volume["StorageVirtualMachineId"] = {"Ref": "Machine"}
    parts = {
        "Zfs": file_system("OpenZFS", 64, **small),
        "Lustre": file_system(
            "Lustre", 1200, DeploymentType="PERSISTENT_2", PerUnitStorageThroughput=125
        ),
        "Ontap": file_system("Ontap", 1024, **small),
        "Machine": ("StorageVirtualMachine", {"FileSystemId": {"Ref": "Ontap"}, "Name": "m"}),
        "Volume": ("Volume", {"Name": "v", "VolumeType": "ONTAP", "OntapConfiguration": volume}),
    }
    backed_up = {"Zfs": "FileSystemId", "Lustre": "FileSystemId", "Volume": "VolumeId"}
    for part, key in backed_up.items() if originals else ():
        backup = fsx.create_backup(**{key: originals[part]})["Backup"]
        parts[part][1]["BackupId"] = backup["BackupId"]
    made = deploy(
        name,
        {key: {"Type": f"AWS::FSx::{kind}", "Properties": p} for key, (kind, p) in parts.items()},
        zfs="Zfs.DNSName",
        lustre="Lustre.DNSName",
        mount="Lustre.LustreMountName",
        machine="Machine.StorageVirtualMachineId",
        volume="Volume.VolumeId",
    )
    (machine,) = fsx.describe_storage_virtual_machines(StorageVirtualMachineIds=[made["machine"]])[
        "StorageVirtualMachines"
    ]
    return {
        "group": group,
        "Zfs": made["zfs"].partition(".")[0],
        "Lustre": made["lustre"].partition(".")[0],
        "Volume": made["volume"],
        "mounts": [
            ["nfs", f"{made['zfs']}:/fsx"],
            ["nfs4", f"{machine['Endpoints']['Nfs']['IpAddresses'][0]}:/a/b"],
            ["lustre", f"{made['lustre']}@tcp:/{made['mount']}"],
        ],
    }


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
    context.maximum_version = ssl.TLSVersion.TLSv1_2  # See operations/ssh/tunnel.py.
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
