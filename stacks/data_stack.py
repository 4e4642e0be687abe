"""`NAME-data`: all that must outlive the cluster."""

import aws_cdk as cdk
from constructs import Construct

from ..config.model import Config
from ..config.names import data_stack_name
from .file_systems import ElasticFileSystem
from .handover import Handover
from .logical_ids import id_part
from .network import Network
from .security_groups import data_group
from .stores import Stores


class DataStack(cdk.Stack):
    def __init__(self, scope: Construct, config: Config) -> None:
        super().__init__(
            scope,
            data_stack_name(config.name),
            env=cdk.Environment(region=config.region),
            description=f"Network, storage and records of the slurmtide cluster {config.name}",
        )
        network = Network(self, config)
        stores = Stores(self)
        storage_group = data_group(self, "StorageSecurityGroup", network.vpc_id, "Shared storage")
        state_group = data_group(self, "StateSecurityGroup", network.vpc_id, "Slurm state")
        # The group is there with or without the endpoint, as the other stack's rules name it.
        endpoint_group = data_group(self, "EndpointSecurityGroup", network.vpc_id, "SSH tunnels")
        if config.access.connect_endpoint == "create":
            network.add_connect_endpoint(endpoint_group)

        def file_system(logical_id: str, name: str, group: str) -> dict[str, str]:
            return ElasticFileSystem(
                self, logical_id, name=name, subnet_ids=network.subnet_ids, security_group_id=group
            ).addresses

        Handover(
            vpc_id=network.vpc_id,
            table=stores.table.table_name,
            bucket=stores.bucket.bucket_name,
            cluster_key=stores.cluster_key.secret_arn,
            storage_group_id=storage_group,
            state_group_id=state_group,
            endpoint_group_id=endpoint_group,
            subnet_ids=network.subnet_ids,
            state_addresses=file_system("SlurmState", f"{config.name} Slurm state", state_group),
            storage_addresses={
                name: file_system(f"Storage{id_part(name)}", f"{config.name} {name}", storage_group)
                for name in sorted(config.storage)
            },
        ).publish(self, config)
