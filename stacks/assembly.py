"""A cluster's two stacks, in a CDK app."""

from collections.abc import Sequence
from pathlib import Path

import aws_cdk as cdk
from constructs import Construct

from ..config.model import Config, Queue
from ..config.names import CLUSTER_TAG
from .cluster_stack import ClusterStack
from .data_stack import DataStack


def new_app(out: Path | None = None) -> cdk.App:
    return cdk.App(outdir=str(out) if out else None, analytics_reporting=False)


def add_cluster(
    scope: Construct, config: Config, draining: Sequence[Queue] = ()
) -> tuple[DataStack, ClusterStack]:
    data, cluster = DataStack(scope, config), ClusterStack(scope, config, draining)
    cluster.add_stack_dependency(data)
    for stack in (data, cluster):
        for key, value in sorted({**config.tags, CLUSTER_TAG: config.name}.items()):
            cdk.Tags.of(stack).add(key, value)
            # Under a feature flag, the line above leaves these out.
            stack.add_stack_tag(key, value)
    return data, cluster


def synthesize(config: Config, out: Path, draining: Sequence[Queue] = ()) -> None:
    """Write the cloud assembly. This needs no credentials and no network."""
    app = new_app(out)
    add_cluster(app, config, draining)
    app.synth()
