"""Sums up a stack's events as the resource that CloudFormation is working on."""

_VERBS = {"CREATE": "making", "UPDATE": "updating", "DELETE": "deleting"}
# Their types say nothing of why they take minutes.
_MEANINGS = {
    "Readiness": "waiting for the hosts to boot and take their settings",
    "Cleanup": "ending the compute nodes",
}
_STACK = "AWS::CloudFormation::Stack"


class StackProgress:
    def __init__(self) -> None:
        self._stack = ""
        self._at_work: dict[str, str] = {}
        self._is_rolling_back = False

    def note(self, stack: str, logical_id: str, kind: str, status: str) -> None:
        """Takes events in the order of their time."""
        if stack != self._stack:
            self._stack, self._at_work = stack, {}
        if kind == _STACK:
            self._is_rolling_back = "ROLLBACK" in status
        elif status.endswith("IN_PROGRESS"):
            verb = _VERBS.get(status.partition("_")[0], "changing")
            doing = f"{verb} {logical_id} ({kind.removeprefix('AWS::')})"
            step = logical_id.rstrip("0123456789")
            is_known = step in _MEANINGS and (verb == "deleting") == (step == "Cleanup")
            self._at_work[logical_id] = _MEANINGS[step] if is_known else doing
        else:
            self._at_work.pop(logical_id, None)

    def __str__(self) -> str:
        """It names the one that has taken longest."""
        doing = next(iter(self._at_work.values()), "waiting for CloudFormation")
        more = f", and {len(self._at_work) - 1} more" * (len(self._at_work) > 1)
        return f"{self._stack}{' rolls back' * self._is_rolling_back}: {doing}{more}"
