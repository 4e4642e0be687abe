"""The tasks of an array, on a real Slurm, as the manager reads and marks them."""

import re

import pytest

from slurmtide.runtime.manager.execution.effects import update_jobs
from slurmtide.runtime.manager.rules.jobs import with_note
from slurmtide.runtime.slurm.client import Slurm
from support.commands import wait_for
from support.plain_slurm import PlainSlurm

pytestmark = pytest.mark.cloud


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with PlainSlurm.up(tmp_path_factory.mktemp("slurm"), accounting=False) as slurm:
        yield slurm


@pytest.fixture
def slurm(site):
    yield Slurm(site.ask)
    site.run("scancel --user=alice")
    wait_for(lambda: not site.run("squeue -h"), "the jobs to end")


def half_run(site, slurm, tasks):
    """Task 1 is requeued, task 2 runs, and the others have yet to start."""
    array = site.submit(f"--array={tasks}", "--exclusive")
    wait_for(lambda: len(slurm.jobs("--states=RUNNING")) == 2, "two tasks to run")
    site.run(f"scontrol update nodename=n[1-2] state=drain reason=x; scontrol requeue {array}_1")
    wait_for(lambda: site.job(f"{array}_1") == "PENDING", "the task to wait again")
    site.run(f"scontrol update jobid={array} starttime=now+3600 || true")
    site.run("scontrol update nodename=n[1-2] state=resume")
    return array


def comments(slurm):
    return {job.handle: job.admin_comment for job in slurm.jobs("--array")}


def test_a_requeued_task_is_seen_while_others_have_yet_to_start(site, slurm):
    """It was not, so its lost nodes were never counted, and it waited Slurm's two minutes."""
    array = half_run(site, slurm, "1-9")

    assert {job.handle: (job.state, job.restarts) for job in slurm.read().jobs} == {
        f"{array}_1": ("PENDING", 1),
        f"{array}_2": ("RUNNING", 0),
        array: ("PENDING", 0),
    }


@pytest.mark.parametrize(
    "tasks", ["1-4", "1-2500", "1,2,5-4000:3,4007", "1,2,10-100:10", "1,2,3-50000:2"]
)
def test_a_note_for_the_waiting_tasks_leaves_the_marks_of_the_others(site, slurm, tasks):
    """It wiped them, and a task of a --no-requeue array then stayed free to run twice."""
    array = half_run(site, slurm, tasks)
    marked = dict.fromkeys([f"{array}_1", f"{array}_2"], "mark")
    slurm.update_jobs(marked, "admincomment=mark")
    (rest,) = (job for job in slurm.jobs() if job.handle == array)

    update_jobs(slurm, [with_note(rest, "no room")])

    assert comments(slurm) == dict.fromkeys(comments(slurm), "slurmtide: no room") | marked
    assert len(slurm.jobs()) == 3


def test_the_tasks_of_an_array_change_in_one_request_though_one_has_ended(site, slurm):
    array, other = site.submit("--array=1-12"), site.submit("--hold")
    wait_for(lambda: len(slurm.jobs("--states=RUNNING")) == 12, "the tasks to run")
    site.run(f"scancel {array}_5")
    wait_for(lambda: site.job(f"{array}_5") == "CANCELLED", "the task to end")
    chosen = [other, *(f"{array}_{task}" for task in (1, 3, 5, 7, 8, 12))]
    site.run("sdiag --reset")

    slurm.update_jobs(chosen, "admincomment=mark")

    assert {job for job, text in comments(slurm).items() if text} == {*chosen} - {f"{array}_5"}
    assert re.findall(r"REQUEST_UPDATE_JOB .*count:(\d+)", site.run("sdiag")) == ["2"]
