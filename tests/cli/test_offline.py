"""The commands that need no cloud."""

import json
import os
import subprocess
import sys

import pytest

from support.commands import BIN, ROOT, slurmtide, succeeded

MINIMAL = ROOT / "examples/minimal.yaml"
NO_CREDENTIALS = {key: value for key, value in os.environ.items() if "ACCESS_KEY" not in key}


def test_init_writes_a_valid_file_and_overwrites_nothing(tmp_path):
    succeeded(slurmtide("init", cwd=tmp_path))
    shown = succeeded(slurmtide("validate", "cluster.yaml", cwd=tmp_path))
    assert (
        shown.splitlines()[-1].split()
        == "compute (default) small 0-10 2 3635 0 x86_64 c7i.large, c6i.large".split()
    )

    (tmp_path / "cluster.yaml").write_text("mine")
    assert slurmtide("init", cwd=tmp_path).returncode == 2
    assert (tmp_path / "cluster.yaml").read_text() == "mine"


def test_validate_prints_the_resolved_config_with_the_files_own_keys():
    done = slurmtide("validate", MINIMAL, "--json", "--set", "queues.compute.idle_timeout=90s")

    queue = json.loads(succeeded(done))["queues"]["compute"]
    assert (queue["idle_timeout"], queue["pools"]["small"]["max"]) == ("90s", 10)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["validate", "absent.yaml"], "absent.yaml: no such file"),
        (["validate", "."], "cannot be read"),
        (["synth", MINIMAL, "--set=nmae=x"], 'Did you mean "name"'),
        (["synth", MINIMAL, "--out", MINIMAL], "Cannot write"),
        (["deploy", MINIMAL, "--set=region=mars"], "not a valid region"),
        (["init", "absent/cluster.yaml"], "Cannot write"),
        (["local", "fault", "capcity"], 'Did you mean "capacity"'),
        (["local", "fault", "capacity", "for=30"], "a time such as 30s"),
        (["local", "fault", "kill"], "needs instance="),
    ],
)
def test_bad_input_exits_with_2_and_a_message(arguments, words, tmp_path):
    done = slurmtide(*arguments, cwd=tmp_path)

    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_deploy_without_credentials_says_what_to_do():
    done = slurmtide("deploy", MINIMAL, env=NO_CREDENTIALS)

    assert done.returncode == 1
    assert "Set AWS_PROFILE" in done.stderr


def test_synth_and_plain_cdk_write_the_same_templates_with_no_credentials(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    succeeded(slurmtide("synth", MINIMAL, "--out", ours, "--set=name=other", env=NO_CREDENTIALS))
    command = [
        BIN / "cdk",
        "synth",
        "-c",
        "config=examples/minimal.yaml",
        "-c",
        "name=other",
        "-o",
        theirs,
    ]
    environment = NO_CREDENTIALS | {"CDK_HOME": str(tmp_path)}
    succeeded(
        subprocess.run(
            [*command, "--no-notices"], cwd=ROOT, env=environment, capture_output=True, text=True
        )
    )

    for out in (ours, theirs):
        (lint,) = json.loads((out / "validation-report.json").read_text())["pluginReports"]
        assert (lint["pluginName"], lint["violations"]) == ("CloudFormation Validate", [])

    def properties(path):
        return {
            name: each.get("Properties")
            for name, each in json.loads(path.read_text())["Resources"].items()
        }

    for name in ("other-data.template.json", "other.template.json"):
        assert properties(ours / name) == properties(theirs / name)
    shared = {"__init__.py", "contracts", "waiting.py"}
    packages = ({each.name for each in one.iterdir()} for one in ours.glob("asset.*/slurmtide"))
    assert sorted(packages, key=len) == [
        shared | {"lambdas"},
        shared | {"errors.py", "script_text.py", "config", "jobs", "resources", "runtime"},
    ]


@pytest.mark.parametrize(
    ("disguise", "words"),
    [
        ("sys.platform = 'darwin'", "limactl"),
        ("sys.platform = 'linux'; os.geteuid = lambda: 1000", "sudo"),
    ],
)
@pytest.mark.parametrize("command", [["demo"], ["local", "up", str(MINIMAL)]])
def test_the_local_cloud_says_at_once_what_it_needs(disguise, words, command):
    code = (
        "import os, sys; import slurmtide.operations.local.demo; "
        f"from slurmtide.cli.main import main; {disguise}; main()"
    )

    done = subprocess.run(
        [sys.executable, "-P", "-c", code, *command], capture_output=True, text=True
    )

    assert done.returncode == 1
    assert words in done.stderr


def test_help_imports_nothing_heavy():
    code = (
        "import sys, slurmtide.cli.main; print({'aws_cdk', 'boto3', 'moto', 'yaml'} & "
        "set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True) == "set()\n"


def test_validate_warns_of_gpus_with_no_driver_and_still_passes():
    pool = "--set=queues.gpu.pools.one.instance_types=[g5.xlarge]"
    done = slurmtide("validate", ROOT / "examples/minimal.yaml", pool, "--json")
    assert "gpu" in json.loads(succeeded(done))["queues"]
    assert done.stderr.startswith("warning: queues.gpu: the image of one has no NVIDIA driver")
