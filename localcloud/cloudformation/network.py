"""Resource types of VPCs and DNS."""

import uuid
from ipaddress import IPv4Network

from .ec2_things import create, tag
from .resource import Made, Request, ResourceError, ResourceType, Step, completed


def _vpc(request: Request) -> Made:
    wanted = IPv4Network(request["CidrBlock"])
    for region in {request.region, *request.account.regions}:
        for vpc in request.account.call(region, "ec2", "DescribeVpcs")["Vpcs"]:
            if not vpc["IsDefault"] and wanted.overlaps(IPv4Network(vpc["CidrBlock"])):
                raise ResourceError(
                    f"The local cloud has one address space, and {vpc['VpcId']} has "
                    f"{vpc['CidrBlock']}. Use another range."
                )
    return create(request, "Vpc", "VpcId", CidrBlock=request["CidrBlock"])


def _subnet(request: Request) -> Made:
    return create(
        request, "Subnet", "SubnetId", **request.only("VpcId", "CidrBlock", "AvailabilityZone")
    )


def _interface(request: Request) -> Made:
    address = request.account.ec2(request.region).address_for_interface(request["SubnetId"])
    keys = {"PrivateIpAddress": address} | request.only(
        "SubnetId", "Description", "PrivateIpAddress"
    )
    return create(
        request, "NetworkInterface", "NetworkInterfaceId", Groups=request.get("GroupSet"), **keys
    )


def _describe_interface(request: Request, made: Made) -> None:
    request.call(
        "ec2",
        "ModifyNetworkInterfaceAttribute",
        NetworkInterfaceId=made.ref,
        Description={"Value": request.get("Description", "")},
    )


def _regroup_interface(request: Request, made: Made) -> None:
    groups, ec2 = request["GroupSet"], request.account.ec2(request.region)
    request.call(
        "ec2", "ModifyNetworkInterfaceAttribute", NetworkInterfaceId=made.ref, Groups=groups
    )
    with ec2.lock:
        for instance in ec2.existing():
            if instance.interface_id == made.ref:
                instance.group_ids = tuple(groups)


def _connect_endpoint(request: Request) -> Made:
    tags = [{"ResourceType": "instance-connect-endpoint", "Tags": request.get("Tags")}]
    reply = request.call(
        "ec2",
        "CreateInstanceConnectEndpoint",
        TagSpecifications=tags if request.get("Tags") else None,
        **request.only("SubnetId", "SecurityGroupIds", "PreserveClientIp"),
    )
    ref = reply["InstanceConnectEndpoint"]["InstanceConnectEndpointId"]
    delete = request.later("ec2", "DeleteInstanceConnectEndpoint", InstanceConnectEndpointId=ref)
    return Made(ref, delete, {"Id": ref})


def _attachment(request: Request) -> Made:
    pair = request.only("InternetGatewayId", "VpcId")
    request.call("ec2", "AttachInternetGateway", **pair)
    return Made(f"IGW|{request['VpcId']}", request.later("ec2", "DetachInternetGateway", **pair))


def _route(request: Request) -> Made:
    where = request.only("RouteTableId", "DestinationCidrBlock")
    request.call("ec2", "CreateRoute", **where, **request.only("GatewayId", "NatGatewayId"))
    return Made("|".join(where.values()), request.later("ec2", "DeleteRoute", **where))


def _retarget_route(request: Request, _: Made) -> None:
    keys = request.only("RouteTableId", "DestinationCidrBlock", "GatewayId", "NatGatewayId")
    request.call("ec2", "ReplaceRoute", **keys)


def _route_association(request: Request) -> Made:
    ref = request.call("ec2", "AssociateRouteTable", **request.only("RouteTableId", "SubnetId"))[
        "AssociationId"
    ]
    return Made(ref, request.later("ec2", "DisassociateRouteTable", AssociationId=ref))


def _elastic_address(request: Request) -> Made:
    reply = request.call("ec2", "AllocateAddress", Domain="vpc")
    allocation = {"AllocationId": reply["AllocationId"]}
    made = Made(reply["PublicIp"], request.later("ec2", "ReleaseAddress", **allocation), allocation)
    return completed(request, made, tag)


def _nat_gateway(request: Request) -> Made:
    keys = request.only("SubnetId", "AllocationId")
    reply = request.call("ec2", "CreateNatGateway", **keys)["NatGateway"]

    def delete() -> None:
        request.call("ec2", "DeleteNatGateway", NatGatewayId=reply["NatGatewayId"])
        # AWS removes the gateway's interface with it. moto leaves it.
        for address in reply["NatGatewayAddresses"]:
            request.call(
                "ec2", "DeleteNetworkInterface", NetworkInterfaceId=address["NetworkInterfaceId"]
            )

    return completed(request, Made(reply["NatGatewayId"], delete), tag)


def _endpoint(request: Request) -> Made:
    keys = request.only("VpcId", "ServiceName", "VpcEndpointType", "RouteTableIds")
    ref = request.call("ec2", "CreateVpcEndpoint", **keys)["VpcEndpoint"]["VpcEndpointId"]
    made = Made(ref, request.later("ec2", "DeleteVpcEndpoints", VpcEndpointIds=[ref]))
    return completed(request, made, tag)


def _hosted_zone(request: Request) -> Made:
    reply = request.call(
        "route53",
        "CreateHostedZone",
        Name=request["Name"],
        CallerReference=str(uuid.uuid4()),
        VPC=request["VPCs"][0],
        HostedZoneConfig={"PrivateZone": True},
    )
    ref = reply["HostedZone"]["Id"].rpartition("/")[2]
    return Made(ref, request.later("route53", "DeleteHostedZone", Id=ref), {"Id": ref})


_TAGS: dict[Step, tuple[str, ...]] = {tag: ("Tags",)}

TYPES = {
    "AWS::EC2::EIP": ResourceType(_elastic_address, _TAGS),
    "AWS::EC2::InstanceConnectEndpoint": ResourceType(_connect_endpoint, _TAGS),
    "AWS::EC2::InternetGateway": ResourceType(
        lambda request: create(request, "InternetGateway", "InternetGatewayId"), _TAGS
    ),
    "AWS::EC2::NatGateway": ResourceType(_nat_gateway, _TAGS),
    "AWS::EC2::NetworkInterface": ResourceType(
        _interface,
        {**_TAGS, _describe_interface: ("Description",), _regroup_interface: ("GroupSet",)},
    ),
    "AWS::EC2::Route": ResourceType(_route, {_retarget_route: ("GatewayId", "NatGatewayId")}),
    "AWS::EC2::RouteTable": ResourceType(
        lambda request: create(request, "RouteTable", "RouteTableId", VpcId=request["VpcId"]), _TAGS
    ),
    "AWS::EC2::Subnet": ResourceType(_subnet, _TAGS, ignored=("MapPublicIpOnLaunch",)),
    "AWS::EC2::SubnetRouteTableAssociation": ResourceType(_route_association),
    "AWS::EC2::VPC": ResourceType(_vpc, _TAGS),
    "AWS::EC2::VPCEndpoint": ResourceType(_endpoint, _TAGS),
    "AWS::EC2::VPCGatewayAttachment": ResourceType(_attachment),
    "AWS::Route53::HostedZone": ResourceType(
        _hosted_zone, ignored=("HostedZoneConfig", "HostedZoneTags")
    ),
}
