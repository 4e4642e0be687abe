"""What can be known of a bake with no cloud."""

import ast
import io
import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from slurmtide.config.loader import load_config
from slurmtide.operations.diff.config_diff import compare, format_changes
from slurmtide.operations.images import build, build_agent
from slurmtide.operations.images.recipes import recipe_of
from support.commands import BIN, ROOT, slurmtide

FILE = Path(__file__).with_name("cluster.yaml")


def recipe(*overrides):
    config = load_config(FILE, overrides)
    return recipe_of(None, config, config.images["plain"])


def test_the_user_data_fits_and_suits_the_oldest_python_of_a_stock_ami():
    text = build.user_data(recipe(), "ap-southeast-7", "b" * 63)
    assert len(text.encode()) <= 16_384
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    tree = ast.parse(Path(build_agent.__file__).read_text(), feature_version=(3, 9))
    assert not [each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom) and each.level]


@pytest.mark.parametrize(
    ("change", "is_new"),
    [
        ("images.plain.script.args=[second]", True),
        ("images.plain.base=ami-0123456789abcdef0", True),
        ("images.plain.nvidia=true", True),
        ("images.plain.packages=[jq]", True),
        ("images.plain.containers=false", True),
        ("slurm.rest_api=true", True),
        ("images.plain.script.timeout=1h", False),
        ("images.arm.efa=false", False),
        ("login={count: 1, image: plain, instance_type: m7i.large}", False),
        ("queues.intel.pools.small.disk_gib=100", False),
    ],
)
def test_a_recipe_changes_with_what_goes_into_the_image(change, is_new):
    assert (recipe(change).digest != recipe().digest) == is_new


def test_a_further_release_of_slurm_is_baked_in_and_the_script_learns_where():
    plans = []
    for version in ("24.11", "26.05"):
        config = load_config(FILE, [f"slurm.version={version}"])
        made = recipe_of(None, config, config.images["plain"])
        plan = json.loads(zipfile.ZipFile(io.BytesIO(made.bundle(config))).read("plan.json"))
        words = [word for word in plan["words"] if "slurm" in word]
        plans.append((words, plan["variables"]["SLURMTIDE_SLURM_PREFIX"], made.digest))

    assert [plan[:2] for plan in plans] == [([], "/usr"), (["slurm-26.05"], "/opt/slurm-26.05")]
    assert plans[0][2] != plans[1][2]


def test_the_order_of_packages_brings_no_new_image():
    one, other = (recipe(f"images.plain.packages={each}") for each in ("[g++, jq]", "[jq, g++]"))
    assert one.digest == other.digest


@pytest.mark.parametrize(
    "name", ["--purge", "munge-", "jq tree", "jq;id", "$(id)", "lib*", "jq=1.7", "./a", "a.rpm", ""]
)
def test_a_package_is_a_name_and_nothing_else(name):
    done = slurmtide("validate", FILE, f"--set=images.plain.packages={json.dumps([name])}")
    assert done.returncode == 2
    assert "images.plain.packages" in done.stderr


def test_a_script_counts_by_its_content_wherever_it_lies(tmp_path):
    for name in ("cluster.yaml", "mark.sh"):
        (tmp_path / name).write_text(FILE.with_name(name).read_text())
    assert compare(load_config(FILE), load_config(tmp_path / "cluster.yaml")) == []

    (tmp_path / "mark.sh").write_text("true")
    edited = load_config(tmp_path / "cluster.yaml")
    assert "That takes a new AMI of plain." in format_changes(compare(load_config(FILE), edited))
    assert recipe_of(None, edited, edited.images["plain"]).digest != recipe().digest


def test_an_image_that_the_file_lacks_is_bad_input():
    wrong = slurmtide("image", "build", FILE, "plian")
    assert (wrong.returncode, 'Did you mean "plain"?' in wrong.stderr) == (2, True)
    none = slurmtide("image", "build", ROOT / "examples/demo.yaml")
    assert (none.returncode, "The file has no images." in none.stderr) == (2, True)


def test_the_stack_of_a_bake_passes_cfn_lint(tmp_path):
    from slurmtide.stacks.build_stack import build_template

    config = load_config(FILE, ["access.permissions_boundary=arn:aws:iam::123456789012:policy/b"])
    places = {"own": (None, None), "given": ("vpc-0123456789abcdef0", "subnet-0123456789abcdef0")}
    for name, ids in places.items():
        template = build_template(config, "us-east-1a", *ids)
        (tmp_path / f"{name}.json").write_text(json.dumps(template))
    # W3010 is against naming a zone, which the cluster file does on purpose.
    lint = [BIN / "cfn-lint", "--ignore-checks=W3010", "--", *tmp_path.iterdir()]
    done = subprocess.run(lint, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
