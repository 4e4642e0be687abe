"""slurmtide beside ParallelCluster. docs/performance.md has the method."""

import json
import os
import platform
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ..config.catalog.slurm_releases import DEFAULT, RELEASES
from ..localcloud.errors import CloudError
from . import report
from .cases import CASES
from .cluster import BEST_EFFORT, OURS, PEER, TUNED
from .running import Results, run_cases
from .sandbox import BenchmarkError

_SIDES = {"ours": (OURS,), "default": (PEER, BEST_EFFORT), "tuned": (TUNED,)}


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)), metavar="[CASE]...")
@click.option("--runs", type=click.IntRange(1, 15), default=5, show_default=True)
@click.option(
    "--scale",
    type=click.FloatRange(0.001, 1),
    default=1,
    help="A share of each case's nodes and jobs, for a quick look.",
)
@click.option(
    "--slurm",
    type=click.Choice(list(RELEASES)),
    default=DEFAULT.version,
    show_default=True,
    help="The release that both sides run.",
)
@click.option("--alone", is_flag=True, help="Leave ParallelCluster out.")
@click.option(
    "--side",
    "sides",
    multiple=True,
    type=click.Choice(list(_SIDES)),
    help="Run only this side: ours, or ParallelCluster by default or tuned. It can be repeated.",
)
@click.option(
    "--keep",
    multiple=True,
    type=click.Choice(list(_SIDES)),
    help="Keep the results that the file has of this side, but for those of CPU time.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A JSON file for the results. Those of other cases and sides stay in it.",
)
@click.option("--publish", is_flag=True, help="Write the release's results and the docs' tables.")
@click.option("--no-run", is_flag=True, help="Only show or publish the results in the file.")
def main(
    cases: tuple[str, ...],
    runs: int,
    scale: float,
    slurm: str,
    alone: bool,
    sides: tuple[str, ...],
    keep: tuple[str, ...],
    out: Path | None,
    publish: bool,
    no_run: bool,
) -> None:
    """Measure slurmtide beside ParallelCluster. Needs Linux and root. By default, all cases."""
    if publish and (scale != 1 or out):
        raise click.UsageError("The docs take full-size results. Drop --scale and --out.")
    if out and not out.parent.is_dir():
        raise click.UsageError(f"There is no folder {out.parent}. Make it, or change --out.")
    if alone and sides:
        raise click.UsageError("--alone means --side ours. Give one of the two options.")
    path = out or (report.results_file(slurm) if publish or no_run else None)
    document, failures = _read(path, slurm), 0
    if not no_run:
        if sys.platform != "linux" or os.geteuid():
            raise click.ClickException("The benchmarks make namespaces. Run them as root on Linux.")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it tidies up.
        began = time.monotonic()
        chosen = _chosen(cases, ("ours",) if alone else sides, keep, document["cases"])
        try:
            for results, failed in (
                run_cases(chosen, runs, scale, RELEASES[slurm]) if chosen else ()
            ):
                failures += failed
                for name, found in results.items():
                    document["cases"].setdefault(name, {}).update(found)
                document["machine"] = _machine()
                if path:  # After each lane, so that an interruption loses little.
                    text = json.dumps(_rounded(document), indent=1, sort_keys=True)
                    path.write_text(text + "\n")
        except (BenchmarkError, CloudError) as error:
            raise click.ClickException(str(error)) from None
        click.echo(f"That took {(time.monotonic() - began) / 60:.1f} minutes.", err=True)
    click.echo(report.tables(document))
    if publish:
        report.publish(document)
    if failures:
        raise click.ClickException(f"Runs that failed, as told above: {failures}.")


def _chosen(
    cases: Sequence[str], sides: Sequence[str], keep: Sequence[str], known: Results
) -> list[tuple[str, str]]:
    wanted = {side for name in sides or _SIDES for side in _SIDES[name]}
    kept = {side for name in keep for side in _SIDES[name]}
    return [
        (name, side)
        for name, case in CASES.items()
        for side, lane in case.lanes.items()
        if (name in cases or not cases) and side in wanted
        if lane.counts_cpu or not (side in kept and known.get(name, {}).get(side))
    ]


def _read(path: Path | None, slurm: str) -> dict[str, Any]:
    if not path or not path.exists():
        return {"cases": {}, "machine": "", "slurm": slurm}
    try:
        document = json.loads(path.read_text())
        found = {"cases": dict(document["cases"]), "machine": document["machine"], "slurm": slurm}
    except (ValueError, KeyError, TypeError):
        raise click.UsageError(f"{path} holds no results. Name another file.") from None
    if (theirs := document.get("slurm", slurm)) != slurm:
        raise click.UsageError(f"{path} holds results of Slurm {theirs}. Give --slurm {theirs}.")
    return found


def _machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} {platform.machine()} cores"
    return f"{cores} and {memory:.0f} GiB, at niceness {os.nice(0)}"


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return round(value, 3) if isinstance(value, float) else value


if __name__ == "__main__":
    main()
