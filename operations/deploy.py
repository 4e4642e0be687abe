"""Creates a cluster, or updates a running one."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from ..config.model import Config
from ..config.model.accounting import DATABASE_DELETED, DATABASE_REPLACED
from ..config.model.updates import Change, Effect
from ..contracts.names import data_stack_name
from ..errors import BadInputError, SlurmtideError
from . import plan
from .aws import service_roles
from .aws.account import Account
from .aws.cdk_cli import ensure_cli, run_cdk
from .cluster import databases, regions
from .cluster.deployment import Deployment
from .cluster.slurm_moves import move_slurm
from .diff.config_diff import format_changes
from .diff.in_use import changes_for_jobs, pending_changes
from .doctor import checks, disk_keys
from .doctor.findings import Level
from .images import amis, build, build_stack
from .images.copies import copy_images
from .progress import Confirm, say
from .workstation import DeployedFrom


@dataclass(frozen=True, slots=True)
class DeployOptions:
    """The command-line flags that allow or forbid what a deploy may do."""

    allow_data_loss: bool = False
    new_cluster: bool = False
    existing: bool = False
    replace_app: bool = False


def deploy(config: Config, file: Path, confirm: Confirm, options: DeployOptions) -> None:
    ensure_cli()
    account = Account(config.region)
    deployment = Deployment(account, config.name)
    if options.existing and not deployment.stacks:
        raise BadInputError(
            f"There is no cluster {config.name} in {config.region} to update. A cluster's name and "
            "region cannot change: put them back."
        )
    if not options.new_cluster and (renamed := plan.changes_of_identity(deployment, config, file)):
        raise BadInputError(
            f"{format_changes(renamed)}\n"
            "Nothing was changed. For a second cluster, add --new-cluster."
        )
    config = deployment.with_its_slurm(config)
    secondary = regions.secondary_regions(deployment, config)
    changes = plan.changes_of_config(deployment, config)
    changes += plan.changes_of_regions(secondary, config)
    changes += [] if options.replace_app else plan.changes_of_app(deployment)
    _raise_if_refused(changes, options)
    to_bake = amis.stale(deployment, config)
    changes += plan.changes_of_images(deployment, to_bake)
    _check_account(deployment, config, confirm)

    with plan.assembly_for(deployment, secondary, config) as app:
        changes += plan.changes_of_templates(deployment, app)
        _raise_if_refused(changes, options)
        if deployment.configs:
            say(format_changes([*changes, *changes_for_jobs(deployment, config)]))
        DeployedFrom(file, account.id).add(config.name, config.region)
        for stack in filter(None, [*deployment.stacks, *(e.stack for e in secondary.values())]):
            stack.unlock_if_unmade()
        data = deployment.data_stack
        if data and data.status == "ROLLBACK_FAILED" and databases.has_database(data):
            # Deletion protection on its new, unused database has blocked the rollback.
            databases.delete_data_stack(account, config.name, data)
        began = account.now()
        cdk_deploy = [config.region, "deploy", f"--app={app}"]
        cdk_deploy += ["--require-approval=never", "--progress=events"]
        service_roles.provide_all(
            deployment.account, config, is_first_deploy=not deployment.configs
        )
        # A bake comes before any change, unless it needs a network that does not exist yet.
        if to_bake and build_stack.waits_for_network(deployment, config):
            data_stack = data_stack_name(config.name)
            if failure := run_cdk(f"Deploying {data_stack}", *cdk_deploy, data_stack):
                raise _failure(deployment, config, began, failure)
        if to_bake:
            build.bake(deployment, config, [stale.recipe for stale in to_bake])
        copy_images(deployment, config)
        for name in secondary.keys() - config.regions.keys():
            secondary[name].remove()
            amis.remove_all(secondary[name])
        removes_database = DATABASE_REPLACED in changes or DATABASE_DELETED in changes
        unprotect = databases.unprotected(account, config.name)
        with unprotect if removes_database else nullcontext(()) as snapshots:
            failure = run_cdk(f"Deploying {config.name}", *cdk_deploy, "--all")
        for name in snapshots:
            say(f"The former accounting database is in the snapshot {name}.")
    if failure:
        raise _failure(deployment, config, began, failure)
    if deployment.configs and Deployment(account, config.name).slurm < config.slurm.release:
        say(move_slurm(deployment, config.slurm.release.version))  # A restore left the stack as is.
    build.clean_up(deployment, config, is_deployed=True)
    for change in pending_changes(deployment, config) if deployment.configs else ():
        say(f"Pending, and tried again each minute: {change}")


def _failure(before: Deployment, config: Config, began: float, cdk_said: str) -> SlurmtideError:
    cause = _cause(before, config, began, cdk_said)
    return SlurmtideError(
        f"The deploy of {before.name} failed. {cause}\nFix that, and deploy again."
    )


def _cause(before: Deployment, config: Config, began: float, cdk_said: str) -> str:
    note = "\nThe settings from before stay in force." if before.configs else ""
    for stack in Deployment(before.account, before.name).stacks:
        if cause := stack.first_failure(began):
            return f"{cause}{note}"
    for name in sorted(config.regions):
        stack = regions.SecondaryRegion(Account(name), config.name).stack
        if cause := stack and stack.first_failure(began):
            return f"In {name}, {cause}\nIn {config.region}, it is deployed."
    return f"The CDK says:\n{cdk_said}{note}"


def _raise_if_refused(changes: list[Change], options: DeployOptions) -> None:
    blocking = [Effect.NEW_CLUSTER, Effect.REFUSED]
    if not options.allow_data_loss:
        blocking.append(Effect.LOSES_DATA)
    if refused := [change for change in changes if change.effect in blocking]:
        raise BadInputError(f"{format_changes(refused)}\nNothing was changed.")


def _check_account(deployment: Deployment, config: Config, confirm: Confirm) -> None:
    account, findings = deployment.account, checks.examine(deployment, config)
    fatal = [finding for finding in findings if finding.is_fatal]
    to_bootstrap = [finding for finding in fatal if finding.check == checks.BOOTSTRAP]
    to_grant = [finding for finding in fatal if finding.check == checks.AUTO_SCALING_KEY]
    others = [finding for finding in findings if finding not in (*to_bootstrap, *to_grant)]
    for finding in others:
        if finding.level is not Level.OK:
            say(str(finding))
    if any(finding.is_fatal for finding in others):
        raise SlurmtideError("The account is not ready for this cluster, so nothing was changed.")
    for finding in to_grant:
        confirm(f"{finding.message}\nMake that grant now?")
        disk_keys.grant_to_auto_scaling(account, config, otherwise=finding.message)
    for region in (finding.region or config.region for finding in to_bootstrap):
        confirm(
            f"The account {account.id} is not set up for the CDK in {region}. "
            "Bootstrap it (a stack with a bucket and deploy roles)?"
        )
        where = f"aws://{account.id}/{region}"
        if said := run_cdk(f"Bootstrapping {region}", region, "bootstrap", where):
            raise SlurmtideError(
                f"{said}\nThe bootstrap failed. It needs an administrator's rights."
            )
