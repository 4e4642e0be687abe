"""What the data stack tells the cluster stack.

It goes through SSM parameters. Exports would forbid any change to a value that is in use.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import aws_cdk as cdk
from aws_cdk import aws_ssm as ssm
from constructs import Construct

from ..config.model import Config
from ..config.names import parameter_name
from .logical_ids import id_part, pinned

_SINGLE = (
    "vpc_id",
    "table",
    "bucket",
    "cluster_key",
    "storage_group_id",
    "state_group_id",
    "endpoint_group_id",
)


@dataclass(frozen=True, slots=True)
class Handover:
    vpc_id: str
    table: str
    bucket: str
    cluster_key: str
    storage_group_id: str
    state_group_id: str
    endpoint_group_id: str
    subnet_ids: Mapping[str, str]
    state_addresses: Mapping[str, str]
    storage_addresses: Mapping[str, Mapping[str, str]]

    def publish(self, scope: Construct, config: Config) -> None:
        def write(logical_id: str, name: str, value: Callable[[Handover], str]) -> str:
            pinned(ssm.CfnParameter(scope, logical_id, name=name, type="String", value=value(self)))
            return name

        _each_value(config, write)

    @staticmethod
    def look_up(scope: Construct, config: Config) -> "Handover":
        def read(logical_id: str, name: str, _: Callable[["Handover"], str]) -> str:
            kind = "AWS::SSM::Parameter::Value<String>"
            return pinned(
                cdk.CfnParameter(scope, logical_id, type=kind, default=name)
            ).value_as_string

        return _each_value(config, read)


def _each_value(
    config: Config, visit: Callable[[str, str, Callable[[Handover], str]], str]
) -> Handover:
    """Visit every parameter, with its logical ID, its name and a way to its value."""

    def one(value: Callable[[Handover], str], *path: str) -> str:
        logical_id = "Data" + "Z".join(id_part(part) for part in path)
        return visit(logical_id, parameter_name(config.name, *path), value)

    def by_zone(values: Callable[[Handover], Mapping[str, str]], *path: str) -> dict[str, str]:
        return {
            zone: one(lambda data, zone=zone: values(data)[zone], *path, zone[-1])
            for zone in sorted(config.network.zones)
        }

    return Handover(
        **{
            key: one(lambda data, key=key: getattr(data, key), key.replace("_", "-"))
            for key in _SINGLE
        },
        subnet_ids=by_zone(lambda data: data.subnet_ids, "subnet"),
        state_addresses=by_zone(lambda data: data.state_addresses, "state"),
        storage_addresses={
            name: by_zone(lambda data, name=name: data.storage_addresses[name], "storage", name)
            for name in sorted(config.storage)
        },
    )
