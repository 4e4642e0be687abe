import os
from contextlib import ExitStack

import pytest

from slurmtide.jobs import JobSpec, RestApi, Slurm
from support.plain_slurm import PlainSlurm
from support.slurm_release import TESTED
from support.tls_front import tls_front


@pytest.fixture(scope="package")
def sites(tmp_path_factory):
    """Starts each cluster when it is first asked for."""
    with ExitStack() as stack:
        running = {}

        def site(accounting, release=TESTED):
            if (accounting, release) not in running:
                folder = tmp_path_factory.mktemp("slurm")
                up = PlainSlurm.up(folder, accounting=accounting, release=release)
                running[accounting, release] = new = stack.enter_context(up)
                new.front = stack.enter_context(tls_front(new.rest_socket))
            return running[accounting, release]

        yield site


@pytest.fixture(params=["no-accounting", pytest.param("accounting", marks=pytest.mark.slow)])
def site(request, sites, monkeypatch):
    site = sites(request.param == "accounting")
    monkeypatch.setenv("PATH", f"{site.bin}:{os.environ['PATH']}")
    yield site
    site.run("scancel --user=alice")


@pytest.fixture
def api(site):
    return RestApi(site.front.url, site.token(), ca_certificate=site.front.ca_certificate)


@pytest.fixture(params=["commands", "rest"])
def rest(request, api):
    return api if request.param == "rest" else None


@pytest.fixture
def slurm(rest):
    return Slurm(rest=rest)


@pytest.fixture
def spec(site):
    return lambda *command, **fields: JobSpec(command, **{"directory": site.home, **fields})
