"""The controllers, as one of them sees the others. Slurm decides which is active."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import StrEnum

from ...contracts.names import PEER_PORT, controller_name
from .. import paths
from ..munge import signed
from ..settings import settings_in_force
from ..units import state_of

STAND_ASIDE = "stand-aside"

_TIME_TO_CONNECT = 1
_TIME_TO_STOP = 60


class Role(StrEnum):
    """Controllers of other releases read these values, and so do users of `status --json`."""

    ACTIVE = "in charge"
    STANDBY = "standing by"
    STARTING = "starting"
    STOPPED = "stopped"
    UNREACHABLE = "unreachable"


@dataclass(frozen=True, slots=True)
class Peer:
    slot: int
    address: str
    role: Role

    @property
    def name(self) -> str:
        return controller_name(self.slot)


def own_slot() -> int:
    return json.loads(paths.HOST.read_text())["slot"]


def own_role() -> Role:
    if paths.ACTIVE.exists():
        return Role.ACTIVE
    roles = {
        "active": Role.STANDBY if own_slot() > 1 else Role.STARTING,
        "activating": Role.STARTING,
    }
    return roles.get(state_of("slurmctld"), Role.STOPPED)


def addresses() -> list[str]:
    """In the order of their slots. There are none before this one has applied any settings."""
    controllers = settings_in_force().resources.controllers if paths.SETTINGS.exists() else ()
    return [controller.address for controller in controllers]


def all_peers() -> list[Peer]:
    """All of them, this one too."""
    own = own_slot()

    def ask_peer(slot: int, address: str) -> Peer:
        role = own_role() if slot == own else _ask(address, "role", 3) or Role.UNREACHABLE
        return Peer(slot, address, Role(role))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(ask_peer, range(1, 4), addresses()))


def active_peer(peers: list[Peer]) -> Peer | None:
    """Of two, the later one has taken over, and so has the newer state."""
    return next((peer for peer in reversed(peers) if peer.role is Role.ACTIVE), None)


def other_active_peer() -> Peer | None:
    return None if paths.ACTIVE.exists() else active_peer(all_peers())


def is_responder() -> bool:
    """Whether this one answers for the cluster: it is active, or else the first that is up."""
    if paths.ACTIVE.exists():
        return True
    alive = [peer for peer in all_peers() if peer.role is not Role.UNREACHABLE]
    return bool(alive) and (active_peer(alive) or alive[0]).slot == own_slot()


def stand_backups_aside() -> None:
    """Returns when each slurmctld has saved its state and stopped."""
    running = (p for p in all_peers()[1:] if p.role not in (Role.STOPPED, Role.UNREACHABLE))
    for peer in sorted(running, key=lambda each: each.role is Role.ACTIVE):
        _ask(peer.address, signed(STAND_ASIDE), _TIME_TO_STOP)


def _ask(address: str, line: str, timeout: float) -> str:
    try:
        with socket.create_connection((address, PEER_PORT), _TIME_TO_CONNECT) as connection:
            connection.settimeout(timeout)
            connection.sendall(f"{line}\n".encode())
            return connection.makefile().readline(100).strip()
    except OSError:
        return ""
