"""`logs`, against moto's CloudWatch Logs."""

import json
import time

import boto3
import pytest
from hypothesis import given
from hypothesis import strategies as st
from moto import mock_aws

from slurmtide.contracts.admin_commands import LogsCommand
from slurmtide.errors import SlurmtideError
from slurmtide.runtime.admin.log_search import show_logs
from slurmtide.runtime.admin.terminal import harmless
from slurmtide.runtime.aws.log_lines import Line
from slurmtide.runtime.aws.logs import LogGroup


@pytest.fixture
def logs(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        client = boto3.client("logs", "us-east-1")
        client.create_log_group(logGroupName="/slurmtide/lab")
        yield client


@pytest.fixture
def show(logs, capsys):
    def show(texts, age=0, **options):
        LogGroup(logs, "lab").write("a/b", (Line(time.time() - age, text) for text in texts))
        show_logs(logs, "lab", LogsCommand(**options), time.time)
        return capsys.readouterr()

    return show


def test_a_job_is_found_in_each_programs_words_and_no_other_job(show):
    its = [
        "sched: Allocate JobId=12 NodeList=q-dy-a-1",
        "_job_complete: JobId=12_3(15) done",
        "_job_complete: JobId=9_3(12) done",
        "Launching batch job 12 for UID 2001",
        "launch task StepId=12.0 request from UID:2001",
        "[12.batch] done with step",
        "kernel: oom_memcg=/system.slice/slurmstepd.scope/job_12/step_batch",
        '{"event": "job-held", "job": "12"}',
    ]
    others = ["JobId=112 x", "JobId=120", "UID 12", "q-dy-a-[12]", "[121.0] done", "JobId=9_12(40)"]

    found = json.loads(show([*its, *others], job="12", json=True).out)

    assert [each["message"] for each in found] == its


def test_a_kill_for_memory_is_found_where_the_cgroup_has_the_sluid_for_its_name(show):
    """The job was requeued, which gave it a second one."""
    runs = [(12, "sA11MB89NP3400"), (112, "sA11MB89NP3D00"), (12, "sA11MB89NP3R00")]
    lines = [
        line
        for job, sluid in runs
        for line in (
            f"Launching batch JobId={job} SLUID={sluid} for UID 2001",
            f"kernel: oom_memcg=/system.slice/slurmstepd.scope/{sluid}/step_batch",
        )
    ]

    found = json.loads(show(lines, job="12", json=True).out)

    assert sorted(each["message"] for each in found) == sorted(lines[:2] + lines[4:])


def test_a_line_can_neither_drive_the_terminal_nor_pose_as_another(show):
    (line,) = show(["a\x1b]0;x\x07\n2027 b\u202e\x9b\tc"]).out.splitlines()

    assert line.endswith(" a/b a\\x1b]0;x\\x07\\n2027 b\\u202e\\x9b\tc")


@given(st.text())
def test_any_text_is_made_harmless(text):
    assert harmless(text).replace("\t", "").isprintable()


def test_old_lines_need_a_longer_since(show):
    recent = show(["old"], age=7000, json=True)

    assert (json.loads(recent.out), "--since" in recent.err) == ([], True)
    assert show([], since="2h").out.endswith(" old\n")


def test_a_cluster_that_was_never_deployed_is_named(logs):
    with pytest.raises(SlurmtideError, match="other has no logs in us-east-1"):
        show_logs(logs, "other", LogsCommand(follow=True), time.time)
