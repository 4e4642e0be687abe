"""What the account has of one cluster: its stacks, its records and its instances."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...config.catalog.slurm_releases import DEFAULT, RELEASES, SlurmRelease, version_in
from ...config.model import Config, PoolId
from ...config.slurm_version import keeping_release
from ...contracts import names
from ...contracts.items import APPLIED, Applied
from ...errors import SlurmtideError
from ...lambdas.instances import NOT_GONE
from ...runtime.aws.table import Table
from ...runtime.settings import read_settings
from ..aws.account import Account, aws_errors, filters, tags_of
from ..aws.cloudformation import Stack

_TERMINATE_TIMEOUT = 600


@dataclass(frozen=True, slots=True)
class Instance:
    id: str
    state: str
    role: str
    host: str  # The name of a static host, such as controller-1.
    pool: PoolId
    zone: str
    address: str
    vpc_id: str
    bake: str  # The name of the bake, if the instance builds an image.


class Deployment:
    """Each part is looked up once, when it is first needed."""

    def __init__(self, account: Account, name: str) -> None:
        self.account = account
        self.name = name

    @classmethod
    def running(cls, name: str, region: str) -> "Deployment":
        found = cls(Account(region), name)
        if not (found.cluster_stack and found.cluster_stack.is_made):
            raise SlurmtideError(
                f"{name} is not deployed in {region} of the account {found.account.id}. Check "
                "AWS_PROFILE, or run `slurmtide deploy`."
            )
        return found

    @cached_property
    def cluster_stack(self) -> Stack | None:
        return Stack.find(self.account, self.name, self.name)

    @cached_property
    def data_stack(self) -> Stack | None:
        return Stack.find(self.account, names.data_stack_name(self.name), self.name)

    @property
    def stacks(self) -> list[Stack]:
        return [stack for stack in (self.cluster_stack, self.data_stack) if stack]

    @cached_property
    def table(self) -> Table:
        return Table(self.account.client("dynamodb"), self.output("table"))

    def output(self, *path: str) -> str:
        name = names.parameter_name(self.name, *path)
        with aws_errors(f"read the parameter {name}"):
            return self.account.client("ssm").get_parameter(Name=name)["Parameter"]["Value"]

    @cached_property
    def applied(self) -> Applied | None:
        """None if no controller has run."""
        if not (self.cluster_stack and self.cluster_stack.is_made):
            return None
        with aws_errors("read the settings in force"):
            return self.table.get(*APPLIED)

    @property
    def slurm(self) -> SlurmRelease:
        """The release that runs. After a restore, the settings may name another."""
        if not self.applied:
            return DEFAULT
        if (version := version_in(self.applied)) not in RELEASES:
            raise SlurmtideError(f"{self.name} runs Slurm {version}. Install a newer slurmtide.")
        return RELEASES[version]

    def with_its_slurm(self, config: Config) -> Config:
        return keeping_release(config, self.slurm)

    @cached_property
    def configs(self) -> list[Config]:
        """The applied config, then those of draining nodes."""
        if not (applied := self.applied):
            return []
        with aws_errors("read the settings in force"):
            s3, bucket = self.account.client("s3"), self.output("bucket")
            keys = [applied["key"], *applied["retired"]]
            bodies = (s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys)
            return [settings.config for settings in map(read_settings, bodies, keys)]

    def instances(self) -> list[Instance]:
        """All that are not yet terminated, as of now."""
        ours = filters({names.CLUSTER_TAG: self.name}, instance_state_name=NOT_GONE)
        request = {"Filters": ours, "PaginationConfig": {"PageSize": 1000}}
        with aws_errors("list the instances"):
            found = self.account.list_all("ec2", "describe_instances", "Reservations", **request)
        return [_instance(data) for reservation in found for data in reservation["Instances"]]

    def end_instances(self, which: Callable[[Instance], object]) -> None:
        """Returns when they are terminated."""
        deadline = time.monotonic() + _TERMINATE_TIMEOUT
        while left := [*filter(which, self.instances())]:
            if time.monotonic() > deadline:
                raise SlurmtideError(f"{left[0].id} does not end. Run the same command again.")
            if live := [instance.id for instance in left if instance.state != "shutting-down"]:
                with aws_errors("end the instances", "Run the same command again."):
                    self.account.client("ec2").terminate_instances(InstanceIds=live[:500])
            time.sleep(1)


def _instance(data: dict[str, Any]) -> Instance:
    tags = tags_of(data)
    return Instance(
        id=data["InstanceId"],
        state=data["State"]["Name"],
        role=tags.get(names.ROLE_TAG, ""),
        host=tags.get("Name", "").rpartition(" ")[2],
        pool=PoolId(tags.get(names.QUEUE_TAG, ""), tags.get(names.POOL_TAG, "")),
        zone=data["Placement"]["AvailabilityZone"],
        address=data.get("PrivateIpAddress", ""),
        vpc_id=data.get("VpcId", ""),
        bake=tags.get(names.BAKE_TAG, ""),
    )
