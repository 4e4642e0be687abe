"""The Condition element of a statement."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .patterns import Context, matches

_Test = Callable[[str, str, Context], bool]


class PolicyError(Exception):
    """A policy uses something that is not modelled, so no verdict on it could be trusted."""


def _same_text(wanted: str, given: str, context: Context) -> bool:
    return matches(wanted, given, context, wildcards=False)


def _same_but_for_case(wanted: str, given: str, _: Context) -> bool:
    return wanted.lower() == given.lower()


def _same_arn(wanted: str, given: str, context: Context) -> bool:
    """Each of an ARN's six parts is matched alone, so a wildcard cannot span them."""
    if wanted == "*":
        return True
    patterns, parts = re.split(r":(?![^{]*\})", wanted, maxsplit=5), given.split(":", 5)
    return len(patterns) == len(parts) == 6 and all(
        matches(pattern, part, context) for pattern, part in zip(patterns, parts, strict=True)
    )


def _numeric(compare: Callable[[float, float], bool]) -> _Test:
    def test(wanted: str, given: str, _: Context) -> bool:
        try:
            return compare(float(given), float(wanted))
        except ValueError:
            return False

    return test


_TESTS: dict[str, _Test] = {
    "StringEquals": _same_text,
    "StringEqualsIgnoreCase": _same_but_for_case,
    "StringLike": matches,
    "ArnEquals": _same_arn,
    "ArnLike": _same_arn,
    "Bool": _same_but_for_case,
    "NumericEquals": _numeric(operator.eq),
    "NumericLessThan": _numeric(operator.lt),
    "NumericLessThanEquals": _numeric(operator.le),
    "NumericGreaterThan": _numeric(operator.gt),
    "NumericGreaterThanEquals": _numeric(operator.ge),
}
_NEGATIONS = {
    "StringNotEquals": "StringEquals",
    "StringNotEqualsIgnoreCase": "StringEqualsIgnoreCase",
    "StringNotLike": "StringLike",
    "ArnNotEquals": "ArnEquals",
    "ArnNotLike": "ArnLike",
    "NumericNotEquals": "NumericEquals",
}


@dataclass(frozen=True, slots=True)
class Condition:
    key: str
    wanted: tuple[str, ...]
    test: str
    negated: bool
    for_all: bool
    if_exists: bool

    def holds(self, context: Context) -> bool:
        given = context.get(self.key, ())
        if self.test == "Null":
            return str(not given).lower() in map(str.lower, self.wanted)
        if not given and self.if_exists:
            return True
        test = _TESTS[self.test]
        passes = (
            any(test(wanted, value, context) for wanted in self.wanted) != self.negated
            for value in given
        )
        return all(passes) if self.for_all else any(passes)


def texts(value: Any) -> tuple[str, ...]:
    """A policy may give one value in place of a list, and numbers and booleans bare."""
    values = value if isinstance(value, list | tuple) else [value]
    return tuple(str(each).lower() if isinstance(each, bool) else str(each) for each in values)


def parse_conditions(element: Mapping[str, Mapping[str, Any]]) -> tuple[Condition, ...]:
    conditions = []
    for name, pairs in element.items():
        quantifier, _, rest = name.rpartition(":")
        base = rest.removesuffix("IfExists")
        test, negated = _NEGATIONS.get(base, base), base in _NEGATIONS
        known = test in _TESTS and quantifier in ("", "ForAllValues", "ForAnyValue")
        if not known and name != "Null":
            raise PolicyError(f"The local cloud has no condition operator {name}.")
        # "For all" is true of a missing key, which is also AWS's rule for a bare negation.
        for_all = quantifier == "ForAllValues" if quantifier else negated
        conditions += [
            Condition(key.lower(), texts(wanted), test, negated, for_all, if_exists=base != rest)
            for key, wanted in pairs.items()
        ]
    return tuple(conditions)
