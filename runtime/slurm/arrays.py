"""How scontrol names several tasks of an array. It makes one request for each such name."""

from collections.abc import Iterable
from itertools import pairwise

from ClusterShell.RangeSet import RangeSet

_LONGEST = 100_000  # Linux takes 128 KiB in one argument.
_FEWEST_WITH_A_STEP = 5


def by_array(handles: Iterable[str]) -> list[str]:
    """Makes 7_[1-3] of 7_1, 7_2 and 7_3. Other jobs keep their names."""
    others, tasks = _split(handles)
    return [*others, *(f"{array}_[{_ranges(own)}]" for array, own in tasks.items())]


def rests_of_arrays(handles: Iterable[str]) -> list[str]:
    """A name for each array's waiting tasks, from those that `squeue --array` lists. Of evenly
    spaced ones, such as 0-100:10, it leaves out the last."""
    names = []
    for array, own in _split(handles)[1].items():
        steps = {later - earlier for earlier, later in pairwise(own)}
        if len(own) >= _FEWEST_WITH_A_STEP and len(steps) == 1 and (step := steps.pop()) > 1:
            own.append(own[-1] + step)
        exact = _ranges(own)
        # Slurm passes over a task that is not there, with a line in its log.
        names.append(f"{array}_[{exact if len(exact) <= _LONGEST else f'{own[0]}-{own[-1]}'}]")
    return names


def _split(handles: Iterable[str]) -> tuple[list[str], dict[str, list[int]]]:
    others: list[str] = []
    tasks: dict[str, list[int]] = {}
    for handle in handles:
        array, _, task = handle.partition("_")
        if task:
            tasks.setdefault(array, []).append(int(task))
        else:
            others.append(handle)
    return others, tasks


def _ranges(tasks: list[int]) -> str:
    """With no steps, which scontrol refuses."""
    return str(RangeSet(",".join(map(str, tasks))))
