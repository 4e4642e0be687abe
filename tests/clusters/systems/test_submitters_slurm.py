"""Which releases of Slurm the submitters' program takes."""

import json

import pytest

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.resources.rendering import FOLDER as RESOURCES

pytestmark = pytest.mark.cloud

# The first step after the check fails, so that nothing is set up.
STAND_INS = {"aws": """echo '{"SecretString": "key"}'""", "nft": ""}
STAND_INS["systemctl"] = "echo taken >&2; exit 1"


@pytest.fixture
def configure(root_of, images):
    def configure(cluster, sinfo=None):
        root = root_of("debian13", images.baked)
        facts = {"name": "lab", "region": "us-east-1", "cluster_key": "arn", "mounts": []}
        facts |= {"slurms": RELEASES[cluster].accepts, "rules": ""}
        program = (RESOURCES / "submitter.py").read_text()
        root.put("set-up.py", program.replace('_FACTS = "{}"', f"_FACTS = {json.dumps(facts)!r}"))
        for name, body in (STAND_INS | ({"sinfo": sinfo} if sinfo else {})).items():
            root.put(f"stand-ins/{name}", f"#!/bin/sh\n{body}\n")
        return root.attempt("python3", "/set-up.py", "configure").stderr.strip()

    return configure


@pytest.mark.parametrize("cluster", RELEASES)
def test_debians_packages_are_taken(configure, cluster):
    assert configure(cluster).endswith("taken")


def test_a_later_release_is_refused_though_no_package_has_installed_it(configure):
    assert configure("24.11", 'exec /opt/slurm-26.05/bin/sinfo "$@"') == (
        "This machine has Slurm 26.05, and the cluster 24.11. Install 24.11, or one of 24.05, "
        "23.11, 23.02, then run this again. Debian 13's packages will do."
    )


@pytest.mark.parametrize(("own", "is_taken"), [("25.05.2", True), ("24.05.8", False)])
def test_an_earlier_release_is_taken_up_to_the_third(configure, own, is_taken):
    said = configure("26.05", f"echo slurm {own}")

    assert (said.endswith("taken"), "Install 26.05" in said) == (is_taken, not is_taken)
