"""Changes a running cluster's release of Slurm, with its stacks as they are."""

import uuid
from functools import partial

from ...contracts.commands import MoveSlurmCommand
from ...errors import SlurmtideError
from ...waiting import wait_until
from ..progress import waiting
from .deployment import Deployment
from .remote import call

_TIMEOUT = 3600


def move_slurm(deployment: Deployment, version: str) -> str:
    ask = partial(call, deployment, MoveSlurmCommand(version, uuid.uuid4().hex), slot=1)
    with waiting(f"The hosts move to Slurm {version}"):
        if said := wait_until(ask, _TIMEOUT, 2):
            return said.strip()
    raise SlurmtideError("A host is still at work. See `slurmtide status`, and run this again.")
