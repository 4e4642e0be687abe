"""What the accounting host must hear from the first controller, during a deploy."""

import time
from typing import Any

from ...contracts import items
from ..commands import CommandError
from ..host.instance import Host


def wait_for_answer(host: Host, key: tuple[str, str], revision: str, deed: str) -> Any:
    """The item of that deploy. One of an earlier deploy may still be in the table."""
    while host.table.get(*items.DESIRED)["revision"] == revision:
        if (answer := host.table.get(*key)) and answer["revision"] == revision:
            return answer
        time.sleep(0.5)
    raise CommandError(f"the deploy ended before the first controller had {deed}.")
