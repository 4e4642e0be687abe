"""Commands that back up the cluster's storage and accounting, and restore them."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import click

from .options import ask, cluster_file, json_option, print_json, print_table, yes_option


@click.command()
@cluster_file
@click.argument("name", required=False)
@json_option
def backup(file: Path, name: str | None, overrides: tuple[str, ...], as_json: bool) -> None:
    """Back up a storage entry, or `accounting`, or all that the cluster owns."""
    from ..config.loader import load_config
    from ..operations.backups.commands import back_up

    made = []
    try:
        for each, id_ in back_up(load_config(file, overrides, scripts=False), name):
            made.append({"name": each, "id": id_})
            if not as_json:
                click.echo(f"{each} {id_}")
    finally:
        if as_json and made:
            print_json(made)


@click.command()
@cluster_file
@json_option
def backups(file: Path, overrides: tuple[str, ...], as_json: bool) -> None:
    """List the backups, the automatic ones too. Needs no running cluster."""
    from ..config.loader import load_config
    from ..operations.backups.commands import list_backups

    def shown(time: datetime | None) -> str | None:
        return time and f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"

    found = list_backups(load_config(file, overrides, scripts=False))
    rows = [asdict(b) | {"time": shown(b.time), "expires": shown(b.expires)} for b in found]
    if as_json:
        print_json(rows)
    elif rows:
        headings = ("NAME", "BACKUP", "TAKEN", "KIND", "STATE", "EXPIRES")
        print_table(headings, ([value or "-" for value in row.values()] for row in rows))
    else:
        click.echo("There are no backups yet. `slurmtide backup` takes some now.")


@click.command()
@cluster_file
@click.argument("name")
@click.argument("id_", metavar="BACKUP")
@click.option(
    "--path", "paths", multiple=True, metavar="PATH", help="Only this file or folder. Up to five."
)
@yes_option
def restore(
    file: Path, name: str, id_: str, overrides: tuple[str, ...], paths: tuple[str, ...], yes: bool
) -> None:
    """Put a backup's files beside the live ones, or bring `accounting` or `slurm` back."""
    from ..config.loader import load_config
    from ..operations.backups import commands

    config = load_config(file, overrides, scripts=False)
    click.echo(commands.restore(config, name, id_, paths, (lambda _: None) if yes else ask))
