"""Progress goes to stderr, so that stdout holds only results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Confirm = Callable[[str], None]
"""Puts a question to the user, and raises unless the answer is yes."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def waiting(doing: str) -> Iterator[None]:
    """Says it once, and shows a terminal that the work goes on."""
    from rich.console import Console

    say(doing)
    with Console(stderr=True).status(""):
        yield
