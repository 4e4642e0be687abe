"""Changes a running cluster's release of Slurm, with its stacks as they are."""

import uuid
from functools import partial

from ...contracts.commands import MoveSlurmCommand
from ...contracts.items import SLURM_MOVE, SlurmMove
from ...errors import SlurmtideError
from ...waiting import wait_until
from ..aws.account import aws_errors
from ..progress import waiting
from .deployment import Deployment
from .remote import call

_TIMEOUT = 3600


def move_slurm(deployment: Deployment, version: str) -> str:
    move: SlurmMove = {"request": uuid.uuid4().hex, "version": version}
    ask = partial(call, deployment, MoveSlurmCommand(move["request"]), slot=1)
    with waiting(f"The hosts move to Slurm {version}"), aws_errors("ask for that"):
        deployment.table.put(*SLURM_MOVE, move)
        try:
            if said := wait_until(ask, _TIMEOUT, 2):
                return said.strip()
        finally:
            deployment.table.delete_many([SLURM_MOVE])
    raise SlurmtideError("A host is still at work. See `slurmtide status`, and run this again.")
