"""What a deploy would do to the cluster that is in the account."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..config.model import Config, Queue
from ..config.model.updates import Change, Effect, cannot_change
from ..config.resolve.images import unsupplied_pools
from ..config.slurm_version import on_release
from ..contracts.names import APP_OUTPUT, data_stack_name
from ..errors import BadInputError, SlurmtideError
from .aws.account import Account
from .aws.cdk_cli import require_node
from .cluster.deployment import Deployment
from .cluster.regions import SecondaryRegion, secondary_regions
from .diff.config_diff import compare
from .diff.in_use import changes_for_jobs
from .diff.template_diff import losses
from .images.amis import Stale, stale
from .progress import say
from .workstation import DeployedFrom


def synthesize(
    config: Config, out: Path, draining: Sequence[Queue] = (), *, lint: bool = False
) -> None:
    require_node()
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise BadInputError(
            f"Cannot write into {out} ({error.strerror}). Name another folder."
        ) from None
    from ..stacks import assembly  # Starts Node, and takes seconds.

    try:
        assembly.synthesize(config, out.resolve(), draining, lint=lint)
    except RuntimeError as error:  # How jsii passes on the CDK's own errors.
        raise SlurmtideError(f"The CDK refused the stacks: {error}") from None


@contextmanager
def assembly_for(
    deployment: Deployment, secondary: Mapping[str, SecondaryRegion], config: Config
) -> Iterator[Path]:
    regions = [deployment, *secondary.values()] if deployment.configs else []
    in_use = {instance.pool for region in regions for instance in region.instances()}
    draining = [
        replace(queue, pools={name: p for name, p in queue.pools.items() if p.id in in_use})
        for earlier in reversed(deployment.configs)
        for queue in earlier.queues.values()
    ]
    say(f"Synthesizing the stacks of {config.name}")
    with tempfile.TemporaryDirectory(prefix="slurmtide-") as folder:
        synthesize(config, Path(folder), draining)
        yield Path(folder)


def changes_of_identity(deployment: Deployment, config: Config, file: Path) -> list[Change]:
    """Detects a changed name or region: this cluster is absent, but the file deployed another."""
    if deployment.stacks:
        return []
    for name, region in DeployedFrom(file, deployment.account.id).clusters():
        is_other = (name, region) != (config.name, config.region)
        if is_other and Deployment(Account(region), name).stacks:
            pairs = (("name", name, config.name), ("region", region, config.region))
            return [cannot_change(*pair) for pair in pairs if pair[1] != pair[2]]
    return []


def changes_of_app(deployment: Deployment) -> list[Change]:
    if not any(APP_OUTPUT in stack.outputs and stack.is_made for stack in deployment.stacks):
        return []
    text = (
        f"A CDK app of your own has deployed {deployment.name}, and this would undo what it has "
        "added. Deploy that app with `cdk deploy`. To give it up, add --replace-app."
    )
    return [Change(Effect.REFUSED, text)]


def changes_of_config(deployment: Deployment, config: Config) -> list[Change]:
    if not deployment.configs:
        return []
    # Data loss is read from the templates, which are right even after a half-finished deploy.
    changes = compare(on_release(deployment.configs[0], deployment.slurm), config)
    changes = [change for change in changes if change.effect is not Effect.LOSES_DATA]
    if config.slurm.release > deployment.slurm and "slurm" not in (deployment.applied or {}):
        text = "Deploy this release of slurmtide first, and then raise slurm.version."
        changes.append(Change(Effect.REFUSED, text))
    for path, text in dict(unsupplied_pools(config)).items():
        changes.append(Change(Effect.REFUSED, f"{'.'.join(path)}: {text}"))
    if zones := {instance.zone for instance in deployment.instances()} - {*config.network.zones}:
        text = f"Instances are still in {', '.join(sorted(zones))}, which network.zones leaves out."
        changes.append(Change(Effect.REFUSED, text))
    return changes


def changes_of_regions(
    secondary: Mapping[str, SecondaryRegion], config: Config
) -> Iterator[Change]:
    for name, region in secondary.items():
        if name in config.regions:
            if region.stack and region.stack.is_made and region.stack.newer_images():
                yield Change(Effect.LATER, f"{name} has a newer AMI. `roll` moves nodes to it.")
        elif region.instances():
            fix = "Take it out of each queue's regions first, and deploy this when they have ended."
            yield Change(Effect.REFUSED, f"Instances are still in {name}. {fix}")
        elif region.stack and region.stack.is_protected and region.stack.is_made:
            fix = "Deploy with termination_protection: false first."
            yield Change(Effect.REFUSED, f"{region.stack.name} cannot be deleted. {fix}")


def changes_of_templates(deployment: Deployment, assembly: Path) -> Iterator[Change]:
    def planned(stack: str) -> dict[str, Any]:
        return json.loads((assembly / f"{stack}.template.json").read_text())

    def runtime(template: dict[str, Any]) -> str:
        return template["Resources"]["Settings"]["Properties"]["Runtime"]["Key"]

    data, cluster = deployment.data_stack, deployment.cluster_stack
    if data and data.is_made:
        yield from losses(data.template(), planned(data_stack_name(deployment.name)))
    if not (cluster and cluster.is_made):
        found = ", with the data that it had" if data and data.is_made else ""
        yield Change(Effect.LIVE, f"The cluster {deployment.name} is made{found}.")
        return
    if runtime(cluster.template()) != runtime(planned(deployment.name)):
        yield Change(Effect.LIVE, "The controller moves to this release of slurmtide.")
    for name in cluster.newer_images():
        if name.startswith("/aws/"):
            what = "Debian has a newer image"
        else:
            what = f"The image {name.rpartition('/')[2]} has a newer AMI"
        yield Change(Effect.LATER, f"{what}. `roll` moves running hosts to it.")


def changes_of_images(deployment: Deployment, to_bake: Sequence[Stale]) -> Iterator[Change]:
    roll = " `roll` moves running hosts to it." if deployment.configs else ""
    for item in to_bake:
        text = f"The image {item.recipe.image.name} is baked, as {item.why}.{roll}"
        yield Change(Effect.LATER, text)


def diff(config: Config, file: Path) -> list[Change]:
    deployment = Deployment(Account(config.region), config.name)
    if renamed := changes_of_identity(deployment, config, file):
        return renamed
    config = deployment.with_its_slurm(config)
    secondary = secondary_regions(deployment, config)
    with assembly_for(deployment, secondary, config) as assembly:
        return [
            *changes_of_app(deployment),
            *changes_of_config(deployment, config),
            *changes_for_jobs(deployment, config),
            *changes_of_regions(secondary, config),
            *changes_of_images(deployment, stale(deployment, config)),
            *changes_of_templates(deployment, assembly),
        ]
