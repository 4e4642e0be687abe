"""Where a release of Slurm that the system does not package will come from."""

from contextlib import suppress

from ...config.model import Config
from ...config.resolve.images import unsupplied_pools
from ...errors import SlurmtideError
from ..cluster.deployment import Deployment
from .findings import Level, Results


def check_slurm(deployment: Deployment, config: Config) -> Results:
    if (release := config.slurm.release).is_the_systems:
        return
    name, is_raised = f"Slurm {release.version}", False
    with suppress(SlurmtideError):  # The caller may lack the right to ask.
        is_raised = bool(deployment.applied) and deployment.slurm < release
    if is_raised and config.network.egress == "endpoints":
        fix = "Unless you have, first run `image build FILE` and `roll FILE controllers`."
        yield Level.WARNING, f"The running controllers cannot fetch the source of {name}. {fix}"
    else:
        yield Level.OK, f"{name} is compiled once for each image, and once for the other hosts."
    for path, problem in dict(unsupplied_pools(config)).items():
        yield Level.FAILED, f"{'.'.join(path)} {problem}"
    own = {pool.image for pool in config.pools() if pool.image and not config.image_of(pool)}
    for ami in sorted(own):
        text = (
            f"Unless {ami} has {release.prefix}, or is Debian 13 for "
            f"{config.controllers.architecture}, each of its nodes compiles {name} as it boots."
        )
        yield Level.WARNING, f"{text} Make it the base of one of `images`."
