"""Holds slurmctld's start back until it is safe. systemd runs this before each start.

Slurm deadlocks for 29 s when a controller starts while a later one is in charge, or while a backup
is starting. So the primary first has the backups stop, and a backup waits for the primary.
"""

import time

from ... import paths
from ...units import state_of
from ..peers import Role, active_peer, all_peers, own_slot, stand_backups_aside

_TIME_FOR_AN_EARLIER_ONE = 30
_RESTARTS = paths.RUN / "slurmctld-restarts"
# A primary that keeps failing must leave the cluster to a backup, and not stop it at each try.
_MOST_RESTARTS, _WINDOW, _REST = 3, 600, 300


def main() -> None:
    if (slot := own_slot()) > 1:
        _wait_for_turn(slot)
        return
    if _keeps_failing() and any(peer.role is not Role.UNREACHABLE for peer in all_peers()[1:]):
        print(f"slurmtide: slurmctld keeps failing here, so a backup has the next {_REST} s")
        time.sleep(_REST)
    # If the state is out of this host's reach, that shows here, while a backup still serves.
    (paths.SLURM_STATE / "primary-start").write_text(f"{time.time():.0f}\n")
    stand_backups_aside()


def _wait_for_turn(slot: int) -> None:
    deadline = time.monotonic() + _TIME_FOR_AN_EARLIER_ONE
    while time.monotonic() < deadline:
        if active := active_peer(all_peers()):
            if active.slot < slot:
                return
            deadline = time.monotonic() + _TIME_FOR_AN_EARLIER_ONE
        time.sleep(0.5)


def _keeps_failing() -> bool:
    if state_of("slurmctld", "NRestarts") == "0":  # A person or a deploy has asked for this start.
        _RESTARTS.unlink(missing_ok=True)
        return False
    now, earlier = time.monotonic(), _RESTARTS.read_text().split() if _RESTARTS.exists() else []
    recent = [*(then for then in earlier if now - float(then) < _WINDOW), str(now)]
    _RESTARTS.write_text(" ".join(recent))
    return len(recent) >= _MOST_RESTARTS


if __name__ == "__main__":
    main()
