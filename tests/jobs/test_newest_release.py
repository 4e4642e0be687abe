"""A sample on the newest release's daemons, also by the clients of before an upgrade."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.jobs import RefusedError, Slurm, State
from support.commands import wait_for
from support.plain_slurm import SYSTEMS_OWN

from .test_misread_states import test_a_long_list_of_waiting_tasks_is_all_there
from .test_on_slurm import (
    ended,
    test_a_refusal_has_slurms_reason,
    test_a_waiting_job_says_why_until_it_is_cancelled,
    test_each_request_reaches_slurm,
    test_results_come_with_exit_codes_and_output,
)

__all__ = [
    "test_a_long_list_of_waiting_tasks_is_all_there",
    "test_a_refusal_has_slurms_reason",
    "test_a_waiting_job_says_why_until_it_is_cancelled",
    "test_each_request_reaches_slurm",
    "test_results_come_with_exit_codes_and_output",
]

pytestmark = pytest.mark.cloud


@pytest.fixture(scope="module")
def newest(sites):
    site = sites(True, max(RELEASES.values()))
    site.former_bin = site.bin.with_name("former")
    site.write_commands(site.former_bin, SYSTEMS_OWN)
    site.former_rest = site.start_rest("former", f"{SYSTEMS_OWN}/slurmrestd")
    return site


@pytest.fixture
def site(newest, monkeypatch):
    monkeypatch.setenv("PATH", f"{newest.bin}:{os.environ['PATH']}")
    yield newest
    newest.front.target = str(newest.rest_socket)
    newest.run("scancel --user=alice")


@pytest.fixture(params=["commands", "rest", "former-commands", "former-rest"])
def rest(request, site, api, monkeypatch):
    if request.param.startswith("former"):
        monkeypatch.setenv("PATH", f"{site.former_bin}:{os.environ['PATH']}")
        site.front.target = str(site.former_rest)
    return api if request.param.endswith("rest") else None


def test_a_client_goes_on_when_its_version_is_taken_away(site, api, spec):
    later = site.start_rest("later", "slurmrestd -d v0.0.45")
    slurm, name = Slurm(rest=api), "across"
    site.front.requests.clear()

    jobs = []
    for server in (site.rest_socket, site.former_rest, site.rest_socket, later):
        site.front.target = str(server)
        jobs.append(slurm.submit(spec("true", name=name, directives=["--hold"])))
        assert {each.state for each in slurm.status(jobs).values()} == {State.HELD}

    assert sorted(site.run(f"squeue -h -n{name} -o%i").split()) == sorted(jobs)
    posts = [each.split(b"/")[2] for each in site.front.requests if each.startswith(b"POST")]
    assert posts == [b"v0.0.45", b"v0.0.45", b"v0.0.42", b"v0.0.42", b"v0.0.42", b"v0.0.45"]
    with pytest.raises(RefusedError, match=r"no /slurm/v0\.0\.42"):
        Slurm(rest=replace(api, version="v0.0.42")).status(jobs)


def test_a_result_is_not_lost_to_a_version_that_goes_in_mid_call(site, api, spec):
    with site.forgetting():
        job = Slurm().submit(spec(script="exit 200"))
        wait_for(lambda: not site.job(job), "the job to be purged")

    def token():
        if site.front.requests[-1:] == [f"GET /slurm/v0.0.45/job/{job}".encode()]:
            site.front.target = str(site.former_rest)
        return api.token

    for slurm in (Slurm(), Slurm(rest=api), Slurm(rest=replace(api, token=token))):
        site.front.requests.clear()
        status = slurm.status([job])[job]
        assert (status.state, status.exit_code) == (State.FAILED, 200)
        assert Path(status.stdout).exists()
    assert site.front.requests[-1].startswith(b"GET /slurmdb/v0.0.42/")


@pytest.mark.parametrize("version", ["v0.0.42", "v0.0.43", "v0.0.44", "v0.0.45"])
def test_each_version_gives_a_path_only_once_it_is_settled(site, api, spec, version):
    slurm = Slurm(rest=replace(api, version=version))
    job = slurm.submit(spec("echo", "hello", stdout="%j-%r-%N-%%j.out", directives=["--hold"]))
    assert slurm.status([job])[job].stdout is None

    site.run(f"scontrol release {job}")

    (status,) = ended(slurm, job)
    assert Path(status.stdout).read_text() == "hello\n"
