"""What `why` says of jobs, on a real Slurm with limits that were made by hand."""

import os
import pwd
import time
from functools import cache

import pytest

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.errors import BadInputError
from slurmtide.runtime.controller.rpc.why.command import why
from slurmtide.runtime.controller.rpc.why.limits import Limit
from slurmtide.runtime.controller.rpc.why.waiting import WaitingJob, explain_reason
from slurmtide.runtime.slurm.client import Slurm
from support.commands import wait_for
from support.plain_slurm import AS_ALICE, PlainSlurm
from support.slurm_release import TESTED

pytestmark = pytest.mark.cloud

SLURMS_REASONS = """
import ctypes, glob, sys
library = ctypes.CDLL(glob.glob(sys.argv[1] + "/libslurmfull.so")[0], ctypes.RTLD_GLOBAL)
name = library.slurm_job_state_reason_string
name.restype = ctypes.c_char_p
print(*{name(number).decode() for number in range(1000)} - {name(65535).decode()})
"""
# What slurmctld shows in place of a reason's name.
SLURMS_WORDINGS = [
    "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
    "RaisedSignal:9(Killed)",
    "ReqNodeNotAvail, May be reserved for other job",
    "ReqNodeNotAvail, Reserved for maintenance",
    "ReqNodeNotAvail, UnavailableNodes:n[1-2]",
    "Reservation r is invalid",
    "Reservation r was deleted",
    "Reservation r, which this job was running under, has ended",
    "job requeued in held state",
    "job requeued in special exit state",
    "launch failed requeued held",
    "launch failure limit exceeded requeued held",
    "uid 2001 not in group permitted to use this partition (main). groups allowed: x",
    "user env retrieval failed requeued held",
]
SETTINGS = """
AccountingStorageEnforce=limits,qos
AccountingStorageTRES=gres/gpu
PartitionName=quick Nodes=ALL MaxTime=5 MaxNodes=1
"""
POLICY = """
add qos one MaxJobsPerUser=1
add qos narrow MaxTRESPerUser=cpu=3
add qos brief MaxWall=60
add qos roomy MinTRESPerJob=mem=1G
add qos shared MaxTRESPerAccount=gres/gpu=1
add account chips
add account fab GrpTRES=cpu=3
add account verify parent=fab
add account pairs MaxJobs=1
add user alice account=chips,verify,pairs defaultaccount=chips
modify user alice set qos=normal,one,narrow,brief,roomy,shared
"""


class WithLimits(PlainSlurm):
    def _start_daemon(self, daemon):
        if daemon == "slurmctld":
            self.run("cat >>/etc/slurm/slurm.conf", SETTINGS)
        super()._start_daemon(daemon)

    def add_policy(self):
        for line in POLICY.strip().splitlines():
            self.run(f"sacctmgr --immediate {line}")
        wait_for(lambda: "alice" in self.run("scontrol show assoc_mgr flags=assoc"), "the user")

    def reasons(self, release):
        folder = "*/slurm-wlm" if release.is_the_systems else "slurm"
        return set(self.run(f"python3 - '{release.prefix}/lib/{folder}'", SLURMS_REASONS).split())

    def why(self, job):
        return " ".join(why(Slurm(self.ask), status(), job, time.time())["sentences"])

    def tells(self, job, words):
        try:
            wait_for(lambda: words in self.why(job), words, timeout=60)
        except AssertionError as error:
            error.add_note(self.why(job))
            raise


def status():
    """Of a manager that has no pool."""
    nothing = dict.fromkeys(["pools", "breakers", "unreadable", "silent"], ())
    return nothing | {
        "time": time.time(),
        "manager": {"pid": os.getpid(), "troubles": []},
        "fleet": "running",
        "nodes": {},
        "retired": {"nodes": "", "queues": []},
    }


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with WithLimits.up(tmp_path_factory.mktemp("slurm"), accounting=True) as slurm:
        slurm.add_policy()
        yield slurm


@pytest.fixture
def site(running, monkeypatch):
    def its_user(uid):
        return pwd.struct_passwd(running.run(f"getent passwd {uid}").split(":"))

    monkeypatch.setattr(pwd, "getpwuid", its_user)
    yield running
    running.run("scancel --user=alice")
    wait_for(lambda: not running.run("squeue --noheader"), "the jobs to end")


@pytest.mark.parametrize("version", RELEASES)
def test_each_of_slurms_reasons_has_an_explanation(site, version):
    names = site.reasons(RELEASES[version])
    ask_once = cache(site.ask)
    slurm = Slurm(lambda argv: ask_once(tuple(argv)))
    (job,) = slurm.jobs(f"--jobs={site.submit('--hold')}")

    told = {
        reason: explain_reason(WaitingJob(job._replace(reason=reason), slurm, status(), 0))
        for reason in [*names, *SLURMS_WORDINGS]
    }

    assert len(names) > 200
    assert [reason for reason, text in told.items() if "Slurm's reason" in text] == []
    for text in told.values():
        assert (text.endswith("."), "{" in text, "None" in text) == (True, False, False), text


def test_each_limit_is_one_that_slurm_lists(site):
    site.tells(site.submit(), "is running")
    listing = site.run("scontrol -o show assoc_mgr flags=assoc,qos").splitlines()

    for limit in filter(None, map(Limit.of, site.reasons(TESTED))):
        start = "QOS=normal" if limit.is_of_qos else "ClusterName="
        assert f"{limit.key}=" in next(line for line in listing if line.startswith(start)), limit


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("-qone", "-qone", "The QOS one gives each user at most 1 running job. alice has 1."),
        (
            "-qnarrow -n2",
            "-qnarrow -n2",
            "at most 3 CPUs. alice has 2. This job asks for 2. It starts when enough",
        ),
        (
            "-qshared -G1",
            "-qshared -G1",
            "The QOS shared gives each account at most 1 GPU. chips has 1.",
        ),
        (
            "-Averify -n2",
            "-Averify -n2",
            "account fab gives its jobs together at most 3 CPUs. They",
        ),
        ("-Apairs", "-Apairs", "The account pairs gives each user at most 1 running job. alice"),
        ("", "-qbrief -t1-0", "at most 60 minutes. This job asks for 1,440. It cannot start until"),
        ("", "-qroomy --mem=512", "at least 1,024 MiB of memory. This job asks for 512."),
        ("", "-pquick -t10", "It asks for 10:00, and its queue allows 00:05:00."),
        ("", "-pquick -t1 -N2", "Its queue has 2 nodes, and gives a job from 0 to 1 of them."),
        ("-Lvcs:3", "-Lvcs:2", "It asks for vcs:2. Licence vcs: of 4, jobs have 3."),
        ("", "--begin=now+1hour", "Its start time comes in 60 min."),
    ],
)
def test_a_wait_has_its_limit_and_its_use(site, first, second, words):
    if first:
        site.tells(site.submit(*first.split()), "is running")

    site.tells(site.submit(*second.split()), words)


def test_a_dependency_is_named_and_so_is_its_failure(site):
    first = site.submit("--hold", script="false")
    second = site.submit(f"--dependency=afterok:{first}")
    site.tells(second, f"It depends on another job: afterok:{first}(unfulfilled).")

    site.run(f"scontrol release {first}")

    site.tells(second, "It will never start")


@pytest.mark.slow
def test_a_failed_job_has_its_cause_also_once_slurmctld_has_forgotten_it(site):
    causes = {
        site.submit(script="nosuch"): "status 127. A command in it was not found",
        site.submit(script="kill -SEGV $$"): "by signal 11 (Segmentation fault).",
        site.submit("--output=/no/such/folder"): "Its output file could not be opened.",
        site.submit("--array=1-3", script="exit $((SLURM_ARRAY_TASK_ID - 1))"): "one of 2 tasks",
        (cancelled := site.submit("--hold")): "It was cancelled by alice.",
        (odd := site.submit("--error=\x1b[2J%j", script="exit 3")): "It exited with status 3.",
    }
    site.run(f"{AS_ALICE} scancel {cancelled}")
    for job, words in causes.items():
        site.tells(job, words)
    assert site.why(odd).endswith(f"What it printed goes to {site.home}/?[2J{odd}.")

    site.purge(*causes)

    causes[cancelled] = "It was cancelled"  # A reconfigure has made Slurm forget by whom.
    for job, words in causes.items():
        site.tells(job, words)
    with pytest.raises(BadInputError, match="Slurm knows no job 999999"):
        site.why("999999")


@pytest.mark.parametrize("key", ["StdOut", "StdErr"])
@pytest.mark.parametrize("path", ["log-%j", "{home}2/log-%j", "{home}/log-%j"])
def test_a_failed_jobs_output_is_where_it_is_said_to_be(site, key, path):
    """sbatch makes a path absolute. scontrol and the REST API leave it as it is."""
    path = path.format(home=site.home)
    site.run(f"install -d -o alice {site.home}2")
    job = site.submit("--hold", script="echo broken >&2; exit 3")
    site.run(f"scontrol update JobId={job} {key}={path}; scontrol release {job}")

    site.tells(job, "It exited with status 3.")

    said = site.why(job).rpartition("What it printed goes to ")[2].removesuffix(".")
    assert site.run(f"cat {said}") == "broken"
