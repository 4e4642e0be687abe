"""Removes a cluster, and says what stays."""

import time
from dataclasses import dataclass

from ..config.model import Config
from ..config.names import CLUSTER_TAG
from ..errors import SlurmtideError
from .account import Account, asking
from .deployment import Deployment
from .progress import Confirm

# Dollars a month, by AWS's list for us-east-1. A NAT gateway's includes its public address.
_NAT_GATEWAY = (0.045 + 0.005) * 730
_SECRET = 0.40
_EFS_GIB = 0.30

_PATIENCE = 600


@dataclass(frozen=True, slots=True)
class _FileSystem:
    id: str
    name: str
    gib: float


def destroy(config: Config, confirm: Confirm, *, delete_data: bool) -> str:
    """Returns what became of the cluster's data."""
    account = Account(config.region)
    deployment = Deployment(account, config.name)
    stacks = [each for each in deployment.stacks if delete_data or each.name == config.name]
    file_systems, instances = _file_systems(account, config.name), deployment.instances()
    doomed = file_systems if delete_data else []
    if found := bool(stacks or doomed or instances):
        lost = [f"{len(instances)} instances, and the jobs that run on them"] if instances else []
        lost += [f"every file in {each.name} ({each.id}, {each.gib:.1f} GiB)" for each in doomed]
        confirm(
            f"This removes {config.name} from the account {account.id} in {config.region}."
            + "".join(f"\n  You lose {each}." for each in lost)
            + ("" if delete_data else "\n  Its files and Slurm's queue stay.")
            + "\nGo on?"
        )
    if deployment.cluster_stack:
        deployment.cluster_stack.delete()
    _end_stragglers(deployment)
    if delete_data and deployment.data_stack:
        deployment.data_stack.delete()
    # The stack leaves its file systems behind, so that no slip with the CDK can lose them.
    for each in doomed:
        with asking(f"delete {each.id}", "Run the same command again."):
            account.client("efs").delete_file_system(FileSystemId=each.id)
    outcome = f"{config.name} is {'gone, with all its instances' if found else 'not deployed'}."
    return outcome if delete_data else outcome + _what_stays(deployment, file_systems)


def _file_systems(account: Account, cluster: str) -> list[_FileSystem]:
    """Also those that the stack has let go."""
    with asking("list the file systems"):
        pages = account.client("efs").get_paginator("describe_file_systems").paginate()
        return [
            _FileSystem(
                each["FileSystemId"], each.get("Name", ""), each["SizeInBytes"]["Value"] / 2**30
            )
            for each in pages.search("FileSystems")
            if {"Key": CLUSTER_TAG, "Value": cluster} in each["Tags"]
            and each["LifeCycleState"] not in ("deleting", "deleted")
        ]


def _end_stragglers(deployment: Deployment) -> None:
    """The stack ends its instances itself, unless somebody has made it skip that step."""
    deadline = time.monotonic() + _PATIENCE
    while left := [each for each in deployment.instances() if each.role]:
        if time.monotonic() > deadline:
            raise SlurmtideError(f"{left[0].id} does not end. Run the same command again.")
        if live := [each.id for each in left if each.state != "shutting-down"]:
            with asking("end the instances", "Run the same command again."):
                deployment.account.client("ec2").terminate_instances(InstanceIds=live[:500])
        time.sleep(2)


def _what_stays(deployment: Deployment, file_systems: list[_FileSystem]) -> str:
    costs = {
        f"the file system {each.name} ({each.id}, {each.gib:.1f} GiB)": each.gib * _EFS_GIB
        for each in file_systems
    }
    stack = deployment.data_stack
    if stack and stack.is_made:
        kinds = [each["Type"] for each in stack.template()["Resources"].values()]
        costs["the network, with its NAT gateway"] = (
            kinds.count("AWS::EC2::NatGateway") * _NAT_GATEWAY
        )
        costs["the munge key, and an empty table and bucket"] = _SECRET
    if not costs:
        return ""
    lines = "".join(f"\n  ${dollars:6.2f}  {what}" for what, dollars in costs.items())
    return (
        f" {f'The stack {stack.name}' if stack else 'Its storage'} stays, and costs about "
        f"${sum(costs.values()):.0f} a month at the list prices of us-east-1:{lines}\n"
        f"{'`deploy` takes it up again. ' if stack else ''}`destroy --delete-data` removes it."
    )
