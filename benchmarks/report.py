"""The results as Markdown tables, which also go into the docs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config.catalog.slurm_releases import DEFAULT
from .cases import CASES
from .cluster import OURS, TUNED
from .plot import plot
from .rows import AHEAD, COMPARISONS, GROWTHS, MEASURES, Comparison, Spread, number, spread
from .running import Results

_PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
_BUSY = 0.75  # Of all cores. Past this, a run has probably waited for one.
_PROCESSES = ("manager", "commands", "hooks", "slurmctld", "model")


def results_file(slurm: str) -> Path:
    return Path(__file__).with_name(f"results-{slurm}.json")


def tables(document: Mapping[str, Any]) -> str:
    return "\n\n".join(filter(None, _blocks(document).values()))


def publish(document: Mapping[str, Any]) -> None:
    """The page marks each block that it wants with its name and release."""
    blocks, slurm = _blocks(document), document["slurm"]
    marked = re.compile(rf"(<!-- generated: (\w+)-{slurm} -->\n).*?(<!-- end -->)", re.DOTALL)
    _PAGE.write_text(marked.sub(lambda m: f"{m[1]}{blocks[m[2]]}\n{m[3]}", _PAGE.read_text()))
    if slurm == DEFAULT.version:
        _PAGE.with_suffix(".svg").write_text(plot(document["cases"]))


def _blocks(document: Mapping[str, Any]) -> dict[str, str]:
    results = document["cases"]
    sides = ("slurmtide", "ParallelCluster", "Ratio", "Target", "Tuned", "Ratio", "Floor")
    costs = ("Case", "Side", "Runs", "Wall", *map(str.capitalize, _PROCESSES), "MB", "Busy", "Load")
    return {
        "machine": _conditions(document),
        "comparisons": _table(("Seconds, unless named", *sides), _comparisons(results)),
        "measures": _table(("Seconds, unless named", "slurmtide", "At most"), _measures(results)),
        "growth": _table(("Ten times the size", "Time", "Memory", "At most"), _growths(results)),
        "costs": _table(costs, _costs(results)),
    }


def _conditions(document: Mapping[str, Any]) -> str:
    cases = document["cases"].items()
    samples = [(name, each) for name, sides in cases for side in sides.values() for each in side]
    if not samples:
        return "There are no results."
    loads = [each["load"] for _, each in samples]
    text = (
        f"Measured on {document['machine']}. The load average at a run's end was between "
        f"{min(loads):.1f} and {max(loads):.1f}."
    )
    if any(each["scale"] < round(CASES[name].scale, 3) for name, each in samples):
        text += " These runs were scaled down, so the sizes in the titles are not theirs."
    return text


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return (
        "\n".join([f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *lines]) if lines else ""
    )


def _target(target: float | None, *, is_met: bool) -> str:
    return "" if target is None else f"{target:,g}" if is_met else f"{target:,g}, **missed**"


def _comparisons(results: Results) -> Iterator[Sequence[object]]:
    for row in COMPARISONS:
        if not (ours := spread(results, row.case, OURS, row.figure)):
            continue
        peer, ratio, note = _against(results, row, row.peer, ours)
        target = _target(row.ratio, is_met=ratio >= (row.ratio or 0)) if ratio else ""
        tuned, lead, tuned_note = _against(results, row, TUNED, ours)
        tuned_note += ", **missed**" if 0 < lead <= AHEAD else ""
        if ratio or lead or not row.title.startswith("The same"):
            yield row.title, ours, peer, note, target, tuned, tuned_note, row.floor


def _against(results: Results, row: Comparison, side: str, ours: Spread) -> tuple[str, float, str]:
    """That side's figure, and its ratio to ours as a number and as text."""
    if not (theirs := spread(results, row.case, side, row.figure)):
        return "not run", 0, ""
    loads = (spread(results, row.case, each, "busy") for each in (OURS, side))
    is_busy = any(each and each.median > _BUSY for each in loads)
    ratio = theirs.median / ours.median
    return str(theirs), ratio, number(ratio) + " (busy)" * is_busy


def _measures(results: Results) -> Iterator[Sequence[object]]:
    for row in MEASURES:
        ours = spread(results, row.case, OURS, row.figure)
        if ours and row.over:
            base = spread(results, row.over, OURS, row.figure)
            ours = base and Spread(*[ours.median / base.median] * 3)
        if ours:
            yield row.title, ours, _target(row.most, is_met=ours.median <= (row.most or 0))


def _growths(results: Results) -> Iterator[Sequence[object]]:
    for row in GROWTHS:
        cells, factors = [], []
        for figure, unit in ((row.figure, "s"), ("megabytes", "MB")):
            small, large = (spread(results, row.case + end, OURS, figure) for end in ("-tenth", ""))
            if small and large:
                factors.append(large.median / small.median)
                sizes = f"{number(small.median)} to {number(large.median)} {unit}"
                cells.append(f"{factors[-1]:.1f} times ({sizes})")
        if cells:
            yield row.title, *cells, _target(row.most, is_met=max(factors) <= (row.most or 0))


def _costs(results: Results) -> Iterator[Sequence[object]]:
    columns = [("wall",), *(("cpu", each) for each in _PROCESSES), ("megabytes",)]
    for case in CASES:
        for side, samples in sorted(results.get(case, {}).items(), reverse=True):
            found = [
                spread(results, case, side, *keys) for keys in (*columns, ("busy",), ("load",))
            ]
            *figures, busy, load = (each.median if each else 0 for each in found)
            if found[0]:
                cells = *map(number, figures), f"{busy:.0%}", f"{load:.1f}"
                yield f"`{case}`", side, len(samples), *cells
