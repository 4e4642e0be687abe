"""Our readers of Slurm, on the newest release: its own features, and the former one's commands."""

import os
import pwd
from datetime import UTC

import pytest

from slurmtide import jobs
from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.config.monitoring import metrics
from slurmtide.operations.estimate.logs.sacct import COMMAND, read_sacct
from slurmtide.runtime.controller.licenses import holds
from slurmtide.runtime.controller.rpc.why.command import why
from slurmtide.runtime.monitoring.slurm_readings import SlurmReader
from slurmtide.runtime.slurm.client import Slurm
from support.commands import wait_for
from support.plain_slurm import SYSTEMS_OWN
from support.tls_front import tls_front

from .test_why_on_slurm import WithLimits, status

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

SETTINGS = """
Licenses=vcs:4,xcelium:4
SlurmctldParameters=enable_expedited_requeue
"""


class Newest(WithLimits):
    def _start_daemon(self, daemon):
        if daemon == "slurmctld":
            self.run("cd /etc/slurm; sed -i /^Licenses=/d slurm.conf; cat >>slurm.conf", SETTINGS)
        super()._start_daemon(daemon)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, newest = tmp_path_factory.mktemp("slurm"), max(RELEASES.values())
    with Newest.up(folder, accounting=True, release=newest) as slurm:
        slurm.add_policy()
        yield slurm


@pytest.fixture(autouse=True)
def as_controller(site, monkeypatch):
    monkeypatch.setattr(pwd, "getpwuid", lambda _: pwd.getpwnam("root"))
    monkeypatch.setattr(holds, "Slurm", lambda: Slurm(site.ask))
    monkeypatch.setenv("PATH", f"{site.bin}:{os.environ['PATH']}")
    yield
    site.run("scancel --user=alice")


def test_a_job_that_may_take_either_licence_counts_for_the_one_that_it_has(site):
    for options in (["-wn1", "-Lvcs:3"], ["-wn2", "-Lvcs:2|xcelium:3"]):
        site.tells(site.submit(*options), "is running")

    use = holds.cluster_use(["vcs", "xcelium"])

    assert use == {
        "vcs": holds.ClusterUse(3, frozenset(["n1"])),
        "xcelium": holds.ClusterUse(3, frozenset(["n2"])),
    }
    site.tells(
        site.submit("-Lvcs:2|xcelium:2"),
        "Licence vcs: of 4, jobs have 3. Licence xcelium: of 4, jobs have 3.",
    )


def test_the_former_releases_commands_read_the_same(site):
    ended = site.submit(script="exit 3")
    running = site.submit("-qone", "-Lvcs:1")
    site.tells(running, "is running")
    site.tells(waiting := site.submit("-qone"), "alice has 1.")
    wait_for(lambda: site.run(f"sacct -nX -sF -Snow-1hour -Enow -j{ended}"), "the record")

    def read(folder):
        def ask(argv):
            return site.ask([f"{folder}/{argv[0]}", *argv[1:]])

        slurm, jobs = Slurm(ask), (ended, running, waiting)
        return (
            [why(slurm, status(), job, 0) for job in jobs],
            [slurm.details(job) for job in jobs],
            slurm.recorded(ended),
            [job for job in slurm.usage() if job.id in (ended, running)],
            slurm.settings("licenses"),
            slurm.partition_states(),
            SlurmReader(ask, 0).jobs(None, 0),
            SlurmReader(ask, 0).licenses(),
            SlurmReader(ask, 0).memory()[metrics.MEMORY_ASKED],
        )

    assert read(SYSTEMS_OWN) == read("/usr/bin")


@pytest.mark.parametrize("command", [COMMAND, "sacct -aP -o ALL"])
def test_an_estimate_reads_what_sacct_exports(site, command):
    job = site.submit("-pother", "-N2", "-n4", "--mem=1G", "--gpus=2", "-t7", script="sleep 1")
    wait_for(lambda: site.run(f"sacct -nX -sCD -Snow-1hour -Enow -j{job}"), "the record")

    lines = site.run(f"{command} -j{job}").splitlines()

    (read,) = read_sacct(enumerate(lines), UTC).jobs
    assert (read.cpus, read.nodes, read.memory_mib, read.gpus) == (4, 2, 2048, 2)
    assert (read.time_limit, read.queue, read.seconds >= 1) == (420, "other", True)


def test_a_job_waits_after_an_expedited_requeue(site):
    job = site.submit("--requeue=expedite", "-wn2")
    site.tells(job, "is running")

    site.run("scontrol update nodename=n2 state=down reason=lost")

    wait_for(lambda: site.job(job) == "EXPEDITING", "the job to be requeued")
    site.tells(job, f"Job {job} is waiting.")
    assert SlurmReader(site.ask, 0).jobs(None, 0)[metrics.WAITING_JOBS] == 1
    assert [each.state for each in Slurm(site.ask).usage() if each.id == job] == ["PENDING"]
    with tls_front(site.rest_socket) as front:
        api = jobs.RestApi(front.url, site.token(), ca_certificate=front.ca_certificate)
        for client in (jobs.Slurm(), jobs.Slurm(rest=api)):
            status = client.status([job])[job]
            assert (status.state, status.slurm_state) == (jobs.State.PENDING, "EXPEDITING")
