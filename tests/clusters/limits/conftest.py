import pytest

from support.slurm_release import TESTED

from .site import Site


@pytest.fixture(scope="module")
def started_site(tmp_path_factory):
    with Site.up(tmp_path_factory, release=TESTED, slurmdbd=TESTED) as site:
        yield site


@pytest.fixture
def site(started_site):
    yield started_site
    started_site.cancel_all()
