"""Where the hosts find slurmdbd, its database and the job history, and who may reach each."""

from collections.abc import Mapping

import aws_cdk as cdk
from constructs import Construct

from ...config.model import Config, Database
from ...contracts.items import SERVER_SCHEMA
from ...contracts.names import DATABASE_USER, HTTPS_PORT, MYSQL_PORT, SLURMCTLD_PORT, SLURMDBD_PORT
from ..compute.static_host import StaticHost
from ..core.nag_suppressions import deploy_time_condition
from ..core.ssm_outputs import SsmOutputs, publish_output
from ..iam.instance_roles import InstanceRole
from ..network.group_rules import named
from ..network.security_groups import SecurityGroups


class Accounting(Construct):
    """`resources` is its part of the settings."""

    def __init__(
        self,
        scope: Construct,
        config: Config,
        data: SsmOutputs,
        groups: SecurityGroups,
        roles: Mapping[str, InstanceRole],
        dbd_host: StaticHost,
    ) -> None:
        """`dbd_host` is the accounting host or, with none, the first controller."""
        super().__init__(scope, "AccountingLinks")
        self.resources: dict[str, object] = {}
        self._config, self._data, self._groups, self._roles = config, data, groups, roles
        if not (keys := config.accounting):
            return
        clients = named(*keys.clients)
        if config.database:
            self._own(dbd_host, clients)
        elif keys.cluster:
            self._shared()
        elif other := keys.slurmdbd:
            self._other(other.host, other.port, other.secret, other.cidr)

        if config.has_opensearch:
            domain = {"History": data.group("history")}
            groups.allow({**groups.controllers, **clients}, domain, HTTPS_PORT)
            host = data.value("history", "host")
            self.resources["job_history_url"] = f"https://{host}/slurm/_doc"
        elif "://" in keys.job_history:
            self.resources["job_history_url"] = keys.job_history

    def _own(self, dbd_host: StaticHost, clients: Mapping[str, str]) -> None:
        groups, address = self._groups, dbd_host.description["address"]
        host, group = groups.controllers, groups.of["controller"]
        if server := self._config.database_server:
            host = {"Accounting": (group := groups.of["accounting"])}
            self._server(server, host)
            self.resources["accounting"] = dbd_host.description
        self.resources["slurmdbd"] = {"host": address, "port": str(SLURMDBD_PORT)}
        groups.allow({**groups.slurm_hosts, **groups.submitters, **clients}, host, SLURMDBD_PORT)
        publish_output(self, self._config, address, "slurmdbd", "address")
        publish_output(self, self._config, group, "slurmdbd", "group")

    def _server(self, keys: Database, host: Mapping[str, str]) -> None:
        data, groups, port = self._data, self._groups, keys.port or MYSQL_PORT
        secret = keys.secret or data.value("database", "secret")
        self._roles["accounting"].permissions.read_secret(secret)
        self._roles["accounting"].permissions.use_records(
            "GetObject", "PutObject", "AbortMultipartUpload"
        )
        self._roles["accounting"].permissions.use_table("GetItem", kinds=[SERVER_SCHEMA[0]])
        self._roles["controller"].permissions.use_records("PutObject", "DeleteObject")
        self.resources["database"] = {
            "host": keys.host or data.value("database", "host"),
            "port": str(port),
            "name": keys.name,
            "user": keys.user or DATABASE_USER,
            "secret": secret,
        }
        groups.allow(host, groups.controllers, SLURMCTLD_PORT)
        if server := data.group("database") if self._config.has_aurora else keys.security_group:
            groups.allow(host, {"Database": server}, port)

    def _shared(self) -> None:
        data, groups = self._data, self._groups
        address = data.shared("slurmdbd", "address")
        self._other(address, SLURMDBD_PORT, data.shared("cluster-key"), f"{address}/32")
        if not self._config.network.vpc_id:
            return
        # A rule cannot name a group of another VPC. There, the owner's `clients` must allow us.
        is_same = cdk.Fn.condition_equals(data.vpc_id, data.shared("vpc-id"))
        condition = deploy_time_condition(self, "IsInTheVpcOfSlurmdbd", is_same)
        theirs = {"Slurmdbd": data.shared("slurmdbd", "group")}
        groups.allow(groups.slurm_hosts, theirs, SLURMDBD_PORT, only_if=condition)

    def _other(self, host: str, port: int, secret: str | None, cidr: str | None) -> None:
        self.resources["slurmdbd"] = {"host": host, "port": str(port), "secret": secret or ""}
        # EC2 refuses a duplicate rule. So this one keeps its logical ID, however it is given.
        if cidr and cidr not in self._groups.submitters.values():
            self._groups.allow({"Slurmdbd": cidr}, self._groups.controllers, SLURMCTLD_PORT)
        for role in self._roles.values() if secret else ():
            role.permissions.read_secret(str(secret))
