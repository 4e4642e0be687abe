"""`select`: pools made from the catalogue."""

from collections import defaultdict
from fnmatch import fnmatchcase
from typing import Any

from . import catalogue
from .catalogue import InstanceType
from .model import Market
from .problems import KeyPath, Report, quoted

_OWN_KEYS = ("include", "exclude", "group_by", "largest_only")


def selected_pools(
    keys: dict[str, Any], markets: tuple[Market, ...], path: KeyPath, report: Report
) -> dict[str, dict[str, Any]]:
    """Each pool's keys, as the file could have written them. The smallest comes first."""
    if "instance_types" in keys:
        report.add((*path, "instance_types"), "include chooses the types. Remove this.")
    known = catalogue.instance_types()
    for key in ("include", "exclude"):
        for pattern in keys[key]:
            if not any(fnmatchcase(name, pattern) for name in known):
                report.add((*path, key), f'no type is like {quoted(pattern)}. Write it as "r7i.*".')
    # In the order of the patterns, which so becomes each pool's order of preference.
    names = dict.fromkeys(n for p in keys["include"] for n in known if fnmatchcase(n, p))
    types = [
        known[name]
        for name in names
        if not any(fnmatchcase(name, pattern) for pattern in keys["exclude"])
        and (known[name].spot or keys.get("markets", markets) != (Market.SPOT,))
    ]
    if keys["largest_only"]:
        # Of two of one size, the one that is not bare metal: that boots far sooner.
        rising = sorted(types, key=lambda each: (*_size(each), "metal" not in each.name))
        largest = {each.name.partition(".")[0]: each for each in rising}.values()
        types = [each for each in types if each in largest]
    if not types and not report.is_spoiled(path):
        report.add(path, "no type is left. Include more, or exclude less.")

    groups = defaultdict(list)
    for each in sorted(types, key=_size):
        groups[each.name.replace(".", "-") if keys["group_by"] == "type" else _name(each)].append(
            each.name
        )
    shared = {key: value for key, value in keys.items() if key not in _OWN_KEYS}
    return {name: shared | {"instance_types": tuple(group)} for name, group in groups.items()}


def _size(each: InstanceType) -> tuple[int, int, int]:
    return each.gpus, each.vcpus, each.memory_mib // 1024


def _name(each: InstanceType) -> str:
    gpus, vcpus, gib = _size(each)
    return f"c{vcpus}m{gib}{f'g{gpus}' * bool(gpus)}{'-arm' * (each.architecture == 'arm64')}"
