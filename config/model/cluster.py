"""The top level of the cluster file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..catalog.operating_systems import DEBIAN, SYSTEMS, System
from ..duration import Duration
from ..validators import account_values, aws_values, values
from ..validators.values import boolean, duration, or_none, whole
from .accounting import Accounting, Database, Federation, federation_update
from .hosts import Controllers, Hosts, Image, Login, Placed, Script
from .keys import optional, required
from .network import Access, Network, Region, Subnet
from .queues import Pool, Queue
from .slurm import OnPremises, Slurm
from .storage import FileSystem, storage_update
from .updates import Effect, entries, live, new_cluster
from .users import Directory, Group, User

_regions = entries(
    "The region {name} is new, and gets a stack.",
    "The region {name} goes, with its stack and its images.",
)
_groups = entries(
    "The group {name} is new.", "The group {name} is removed from every host. Files stay."
)
_users = entries(
    "The user {name} is new.", "The user {name} is removed from every host. Files stay."
)
_images = entries("The image {name} is new.", "The image {name} goes, once no instance runs it.")
_queues = entries(
    "The queue {name} is new.",
    "The queue {name} takes no new job, and goes when it has none. Jobs that wait in it stay until "
    "they are moved or cancelled.",
    Effect.DRAINS,
)
_on_premises = entries(
    "The on-premises queue is new.",
    "The on-premises queue goes. The deploy fails if that would end a job.",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Health:
    capacity_hold: Duration = optional(
        "How long what EC2 refused is left alone", duration("1s", "1h"), live, Duration(30)
    )
    boot_failures: int = optional(
        "Failures in a row that open a pool's breaker", whole(1, 1000), live, 10
    )
    keep_failed: Duration | None = optional(
        "How long a pool keeps one failed instance", or_none(duration("1s", "12h")), live, None
    )
    keep_drained: Duration = optional(
        "How long an empty node that an admin has drained keeps its instance",
        duration("1s", "30d"),
        live,
        Duration.parse("12h"),
    )
    ec2_checks: bool = optional(
        "Whether to act on EC2's status checks and events", boolean, live, True
    )
    controller_loss: Duration = optional(
        "When a node with no controller ends", duration("10s", "7d"), live, Duration(900)
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Monitoring:
    alarm_emails: tuple[str, ...] = optional(
        "Who is told of alarms, through a new topic", [values.email], live, ()
    )
    alarm_topic: str | None = optional(
        "Your own SNS topic for alarms", aws_values.topic, live, None
    )
    log_retention: Duration = optional(
        "How long logs are kept", aws_values.log_retention, live, Duration.parse("30d")
    )
    fault_injection: bool = optional("Whether there are Spot drills", boolean, live, False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Mail:
    sender: str = required("The sender, verified in SES", values.email, live, name="from")
    domain: str = optional("For a recipient with no @", values.host_name, live)


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    hourly_usd: float | None = optional(
        "The most that running nodes may cost an hour", values.dollars, live, None
    )
    monthly_usd: float | None = optional(
        "The most that nodes may cost in a month", values.dollars, live, None
    )

    def __bool__(self) -> bool:
        return bool(self.hourly_usd or self.monthly_usd)


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    version: int = optional("The version of the file format", values.version, live, 1)
    name: str = required("The name of the cluster and its stacks", values.cluster_name, new_cluster)
    region: str = required("The AWS region", values.region, new_cluster)
    timezone: str | None = optional("Of every host", values.timezone, live, None)
    termination_protection: bool = optional(
        "Whether the stacks refuse deletion", boolean, live, False
    )
    tags: Mapping[str, str] = optional(
        "Tags for every resource", {values.tag_key: values.tag_value}, live
    )
    network: Network = optional("A new VPC, or an existing one", Network, live)
    regions: Mapping[str, Region] = optional(
        "Further regions for queues to launch in", {values.region: Region}, _regions
    )
    access: Access = optional("How admins reach the hosts", Access, live)
    controllers: Controllers = optional("The hosts of slurmctld and the manager", Controllers, live)
    login: Login = optional("Hosts for users to sign in to", Login, live)
    groups: Mapping[str, Group] = optional(
        "Unix groups, on every host", {account_values.account_name: Group}, _groups
    )
    users: Mapping[str, User] = optional(
        "Unix users, on every host", {account_values.account_name: User}, _users
    )
    directory: Directory | None = optional(
        "LDAP or Active Directory, with further users", Directory, live, None
    )
    storage: Mapping[str, FileSystem] = optional(
        "Shared file systems", {values.label("storage name"): FileSystem}, storage_update
    )
    images: Mapping[str, Image] = optional(
        "Machine images that slurmtide bakes", {aws_values.image_name: Image}, _images
    )
    queues: Mapping[str, Queue] = required("Slurm partitions", {values.queue_name: Queue}, _queues)
    health: Health = optional("How shortages and sick nodes are handled", Health, live)
    slurm: Slurm = optional("Slurm's own settings", Slurm, live)
    accounting: Accounting | None = optional(
        "Records of jobs, accounts and fair share", Accounting, live, None
    )
    federation: Federation | None = optional(
        "Clusters that run each other's jobs", Federation, federation_update, None
    )
    on_premises: OnPremises | None = optional(
        "Machines of your own, as a queue", OnPremises, _on_premises, None
    )
    monitoring: Monitoring = optional("Alarms, logs and drills", Monitoring, live)
    mail: Mail | None = optional("Mail about jobs, through SES", Mail, live, None)
    budget: Budget = optional("Limits to what the nodes cost", Budget, live)

    @property
    def all_regions(self) -> tuple[str, ...]:
        """Its own comes first."""
        return self.region, *sorted(self.regions)

    @property
    def database(self) -> Database | None:
        """That of the cluster's own slurmdbd."""
        keys = self.accounting and self.accounting.database
        return keys if keys and keys.type != "none" else None

    @property
    def has_embedded_database(self) -> bool:
        return self.database is not None and self.database.type == "embedded"

    @property
    def database_server(self) -> Database | None:
        """With one, slurmdbd has a host of its own."""
        return None if self.has_embedded_database else self.database

    @property
    def has_aurora(self) -> bool:
        return self.database is not None and self.database.type == "aurora"

    @property
    def has_opensearch(self) -> bool:
        return self.accounting is not None and self.accounting.job_history == "opensearch"

    def static_hosts(self) -> dict[str, tuple[Hosts, int]]:
        """The hosts that stay up, and how many of them there are, by role."""
        host = self.accounting.host if self.accounting else None
        counted = {"controller": self.controllers, "login": self.login}
        return {
            **{role: (keys, keys.count) for role, keys in counted.items() if keys.count},
            **({"accounting": (host, 1)} if host else {}),
        }

    def static_host_names(self) -> list[str]:
        roles = self.static_hosts().items()
        return [f"{role}-{n + 1}" for role, (_, count) in roles for n in range(count)]

    def owners(self) -> list[Hosts | Queue]:
        """All that has scripts and access to AWS."""
        return [*(keys for keys, _ in self.static_hosts().values()), *self.queues.values()]

    def pools(self) -> Iterator[Pool]:
        for queue in self.queues.values():
            yield from queue.pools.values()

    def pools_of(self, queue: str) -> list[Pool]:
        """Those on whose nodes a queue's jobs run: its own, or other queues'."""
        if not (named := self.queues[queue].nodes_from):
            return list(self.queues[queue].pools.values())
        return [pool for pool in self.pools() if pool.id.queue in named or str(pool.id) in named]

    def scripts(self) -> Iterator[Script]:
        for owner in self.owners():
            yield from owner.scripts

    def placed(self) -> Iterator[Hosts | Pool]:
        yield from (*(keys for keys, _ in self.static_hosts().values()), *self.pools())

    def image_of(self, hosts: Placed) -> Image | None:
        """None for stock Debian, and for an AMI of the user's own."""
        return self.images.get(hosts.image or "")

    def system_of(self, hosts: Placed) -> System:
        """An AMI that is named by its id is taken to be laid out as Debian's is."""
        image = self.image_of(hosts)
        return image.system if image else SYSTEMS[DEBIAN]

    def images_in_use(self) -> list[Image]:
        named = {hosts.image for hosts in self.placed()}
        return [image for name, image in sorted(self.images.items()) if name in named]

    def subnets(self) -> set[Subnet]:
        """All that the file names."""
        users = (self.network, *self.regions.values(), *self.placed())
        return {subnet for user in users for subnet in user.subnets}
