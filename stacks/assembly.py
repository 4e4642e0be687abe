"""A cluster's stacks, in a CDK app."""

from collections.abc import Sequence
from pathlib import Path

import aws_cdk as cdk
from aws_cdk import aws_iam as iam
from constructs import Construct

from ..config.model import Config, Queue
from ..contracts.names import APP_OUTPUT, CLUSTER_TAG
from ..errors import BadInputError
from .cluster_stack import ClusterStack
from .data_stack import DataStack
from .observability import add_monitoring
from .region_stack import RegionStack


def new_app(out: Path | None = None, *, lint: bool = False) -> cdk.App:
    """`lint` runs the CDK's check of the templates. It only warns, and takes longer than all the
    rest of a synthesis."""
    return cdk.App(
        outdir=str(out) if out else None,
        analytics_reporting=False,
        builtin_cloud_formation_validation=lint,
    )


def add_cluster(scope: Construct, config: Config) -> tuple[DataStack, ClusterStack]:
    """For a user's own app. The mark keeps `slurmtide deploy` from undoing what that adds."""
    data, cluster = add_stacks(scope, config)
    for stack in (data, cluster):
        cdk.CfnOutput(stack, APP_OUTPUT, value="true")
    return data, cluster


def add_stacks(
    scope: Construct, config: Config, draining: Sequence[Queue] = ()
) -> tuple[DataStack, ClusterStack]:
    if unknown := sorted(each.id for each in config.subnets() if not each.zone):
        raise BadInputError(
            f"The zone of {', '.join(unknown)} is not known offline. Write each as {{id: "
            f"{unknown[0]}, zone: {config.region}a}}, or use `slurmtide deploy`, which looks it up."
        )
    data, cluster = DataStack(scope, config), ClusterStack(scope, config, draining)
    cluster.add_stack_dependency(data)
    add_monitoring(data, cluster, config)
    further = [RegionStack(scope, config, each, draining) for each in sorted(config.regions)]
    for stack in further:
        stack.add_stack_dependency(cluster)
    for stack in (data, cluster, *further):
        if arn := config.access.permissions_boundary:
            boundary = iam.ManagedPolicy.from_managed_policy_arn(stack, "Boundary", arn)
            iam.PermissionsBoundary.of(stack).apply(boundary)
        for key, value in sorted({**config.tags, CLUSTER_TAG: config.name}.items()):
            cdk.Tags.of(stack).add(key, value)
            # Under a feature flag, the line above leaves these out.
            stack.add_stack_tag(key, value)
    return data, cluster


def synthesize(
    config: Config, out: Path, draining: Sequence[Queue] = (), *, lint: bool = False
) -> None:
    """Write the cloud assembly. This needs no credentials and no network."""
    app = new_app(out, lint=lint)
    add_stacks(app, config, draining)
    app.synth()
