"""Commands that make, change and remove a cluster."""

import json
import shlex
import sys
import time
from dataclasses import asdict
from pathlib import Path

import click

from ..errors import BadInputError
from .backups import backup, backups, restore
from .options import (
    FILE,
    ask,
    cluster_file,
    json_option,
    print_json,
    warn,
    yes_option,
)

_EXIT_DATA_LOSS = 3
_MAX_POLICY_SIZE = 6144
_NEXT_STEPS = {"ssh": "Sign in:", "status": "See its nodes:", "outputs": "See its addresses:"}


@click.command()
@cluster_file
@click.option("--out", type=FILE, default="cdk.out", show_default=True, help="The folder to write.")
def synth(file: Path, overrides: tuple[str, ...], out: Path) -> None:
    """Write the CloudFormation templates. Needs no account."""
    from ..config.loader import load_config
    from ..operations.plan import synthesize

    synthesize(load_config(file, overrides), out, lint=True)
    click.echo(f"Wrote the cloud assembly to {out}")


@click.command()
@cluster_file
@json_option
def doctor(file: Path, overrides: tuple[str, ...], as_json: bool) -> None:
    """Check that your AWS account can carry the cluster."""
    from ..operations.aws.account import Account
    from ..operations.cluster.deployment import Deployment
    from ..operations.cluster.subnet_zones import load_for_account
    from ..operations.doctor.checks import examine

    config = load_for_account(file, overrides)
    findings = examine(Deployment(Account(config.region), config.name), config)
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        click.echo("\n".join(map(str, findings)))
    sys.exit(any(finding.is_fatal for finding in findings))


@click.command()
@cluster_file
@click.option(
    "--for",
    "commands",
    multiple=True,
    metavar="COMMAND",
    help="Only this command's. `delete-data` is destroy with that option.  [default: all]",
)
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def policy(file: Path, overrides: tuple[str, ...], commands: tuple[str, ...]) -> None:
    """Print the least IAM rights that the commands need. Needs no account."""
    from ..config.errors import quoted, suggestion
    from ..config.loader import load_config
    from ..operations.policy import COMMANDS, policy_for

    for name in commands:
        if name not in COMMANDS:
            raise BadInputError(f"No command {quoted(name)} asks AWS. {suggestion(name, COMMANDS)}")
    document = policy_for(load_config(file, overrides, scripts=False), commands or COMMANDS)
    print_json(document)
    if (size := len(json.dumps(document, separators=(",", ":")))) > _MAX_POLICY_SIZE:
        fix = "Attach it to a role inline, or make a policy --for each command."
        warn([f"this has {size} characters, and a managed policy takes {_MAX_POLICY_SIZE}. {fix}"])


@click.command()
@cluster_file
@click.option(
    "--against", type=FILE, metavar="OLD_FILE", help="Compare two files, with no account."
)
@json_option
def diff(file: Path, overrides: tuple[str, ...], against: Path | None, as_json: bool) -> None:
    """Say what a deploy would do. Exits with 3 if stored data would be lost."""
    from ..config.loader import load_config
    from ..config.model.updates import Effect
    from ..operations.diff.config_diff import changes_as_data, compare, format_changes

    if against:
        changes = compare(load_config(against), load_config(file, overrides))
    else:
        from ..operations import plan
        from ..operations.cluster import subnet_zones

        changes = plan.diff(subnet_zones.load_for_account(file, overrides), file)
    if as_json:
        print_json({"changes": changes_as_data(changes)})
    else:
        click.echo(format_changes(changes))
    if any(change.effect in (Effect.NEW_CLUSTER, Effect.LOSES_DATA) for change in changes):
        sys.exit(_EXIT_DATA_LOSS)


@click.command()
@cluster_file
@yes_option
@click.option("--allow-data-loss", is_flag=True, help="Drop or replace storage, if FILE says so.")
@click.option("--new-cluster", is_flag=True, help="Make a second cluster from this FILE.")
@click.option("--existing", is_flag=True, help="Fail unless the cluster is there already.")
@click.option("--replace-app", is_flag=True, help="Undo what a CDK app of your own has added.")
def deploy(file: Path, overrides: tuple[str, ...], yes: bool, **options: bool) -> None:
    """Make the cluster in your AWS account, or change it live."""
    from ..config.warnings import config_warnings
    from ..operations import deploy
    from ..operations.cluster.subnet_zones import load_for_account

    config = load_for_account(file, overrides)
    warn(config_warnings(config))
    began = time.monotonic()
    deploy.deploy(config, file, (lambda _: None) if yes else ask, deploy.DeployOptions(**options))
    click.echo(f"{config.name} is deployed, and Slurm takes jobs. That took {_since(began)}.")
    named = shlex.join([str(file), *(f"--set={override}" for override in overrides)])
    for command, does in _NEXT_STEPS.items():
        click.echo(f"  {does:19}slurmtide {command} {named}")


def _since(began: float) -> str:
    minutes, seconds = divmod(round(time.monotonic() - began), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


@click.command()
@cluster_file
@click.argument("target", metavar="controllers|login|accounting|QUEUE")
def roll(file: Path, target: str, overrides: tuple[str, ...]) -> None:
    """Move hosts to the newest image, one at a time, losing no job."""
    from ..operations import roll
    from ..operations.cluster.subnet_zones import load_for_account

    click.echo(roll.roll(load_for_account(file, overrides), target))


@click.group()
def image() -> None:
    """Bake the images that a cluster file names."""


@image.command()
@cluster_file
@click.argument("names", nargs=-1, metavar="[NAME]...")
def build(file: Path, names: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Bake the named images, or all, anew. `deploy` or `roll` then takes them up."""
    from ..operations.cluster.subnet_zones import load_for_account
    from ..operations.images import build

    for name, ami in build.build(load_for_account(file, overrides), names).items():
        click.echo(f"{name} {ami}")


@click.command()
@cluster_file
@yes_option
@click.option("--delete-data", is_flag=True, help="Also delete file systems, images and network.")
def destroy(file: Path, overrides: tuple[str, ...], yes: bool, delete_data: bool) -> None:
    """End the cluster's instances. Its files stay, unless you say otherwise."""
    from ..config.loader import load_config
    from ..operations import destroy

    config = load_config(file, overrides, scripts=False)
    confirm = (lambda _: None) if yes else ask
    click.echo(destroy.destroy(config, confirm, delete_data=delete_data))


SUBCOMMANDS = (synth, policy, doctor, diff, deploy, roll, image, backup, backups, restore, destroy)
