"""What the stacks do for a release of Slurm that has to be compiled."""

import json
from types import SimpleNamespace

import pytest

from slurmtide.lambdas import readiness, responding
from support.assembly import Assembly
from support.commands import ROOT


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    changes = ("slurm.version=26.05", "login.count=1")
    return Assembly(tmp_path_factory.mktemp("further"), ROOT / "examples/minimal.yaml", *changes)


def test_all_hosts_read_the_build_and_only_controllers_write_it(made):
    def rights(role):
        over_it = (s for s in made.statements(role) if "/slurm/*" in json.dumps(s["Resource"]))
        return [statement["Action"] for statement in over_it]

    assert rights("Compute") == rights("Login") == ["s3:GetObject"]
    assert rights("Controller") == ["s3:GetObject", "s3:PutObject"]
    assert made.lint() == ""


def test_the_hosts_get_three_functions_time_one_after_the_other(made):
    steps = [made.resources[f"Readiness{suffix}"] for suffix in ("1", "2", "")]

    assert [each["Properties"].get("Earlier") for each in steps] == ["true", "true", None]
    assert any(name.startswith("Controller") for name in steps[0]["DependsOn"])
    assert ("Readiness1" in steps[1]["DependsOn"], "Readiness2" in steps[2]["DependsOn"]) == (1, 1)


@pytest.mark.parametrize(("more", "status"), [({"Earlier": "true"}, "SUCCESS"), ({}, "FAILED")])
def test_only_the_last_wait_fails_for_a_host_that_is_late(monkeypatch, more, status):
    answers, stacks = [], {"Stacks": [{"StackStatus": "CREATE_IN_PROGRESS"}]}
    aws = SimpleNamespace(describe_stacks=lambda **_: stacks)
    monkeypatch.setattr(responding.boto3, "client", lambda *_, **__: aws)
    monkeypatch.setattr(responding, "_answer", lambda _, outcome: answers.append(outcome))
    monkeypatch.setattr(readiness, "console_tail", lambda *_: "compiling Slurm")
    monkeypatch.setattr(readiness, "get_item", lambda *key: {"revision": key[-1]})
    properties = {"Cluster": "lab", "Hosts": ["controller-1"], **more}
    event = {"RequestType": "Create", "RequestId": "1", "StackId": "s"}

    late = SimpleNamespace(get_remaining_time_in_millis=lambda: 0)
    readiness.handler(event | {"ResourceProperties": properties}, late)

    (answer,) = answers
    assert answer["Status"] == status
    assert ("did not answer in time" in answer.get("Reason", "")) == (status == "FAILED")
