import argparse
import os
import sys
import tempfile

import pytest
from hypothesis import settings

from slurmtide.config.catalog.slurm_releases import RELEASES

pytest.register_assert_rewrite("support.simulation")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Whatever a test gets wrong, it must not reach a real account, the metadata service or telemetry.
for name in [name for name in os.environ if name.startswith(("AWS_", "SLURMTIDE_SET"))]:
    del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_MAX_ATTEMPTS": "1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "true",
    # Nor may it see the instance types that somebody has looked up here.
    "XDG_STATE_HOME": (_STATE := tempfile.TemporaryDirectory(prefix="slurmtide-state-")).name,
    "SLURMTIDE_CLOUD": f"test-{os.getpid()}",
}


# A folder's conftest.py reads the release when it is imported, before pytest has its options.
_early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
_early.add_argument("--slurm", choices=list(RELEASES))
if _version := _early.parse_known_args()[0].slurm:
    os.environ |= {"TESTED_SLURM": _version, "SLURMTIDE_SET": f"slurm.version={_version}"}


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow tests")
    parser.addoption("--slurm", choices=list(RELEASES), help="the release that real Slurms run")
    parser.addoption("--require-cloud", action="store_true", help="fail, not skip, without root")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if item.get_closest_marker("slow") and not config.getoption("--full"):
            return False
        # The others run no real Slurm, and name their own releases.
        return item.get_closest_marker("cloud") or not config.getoption("--slurm")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)
    if (sys.platform != "linux" or os.geteuid()) and not config.getoption("--require-cloud"):
        for item in items:
            if item.get_closest_marker("cloud"):
                item.add_marker(pytest.mark.skip(reason="the local cloud needs Linux and root"))
