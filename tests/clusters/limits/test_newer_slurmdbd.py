"""The sync of a cluster whose slurmdbd is of a later release: another's, or in mid-upgrade."""

import pytest

from slurmtide.config.catalog.slurm_releases import RELEASES

from .site import Site
from .test_policy import (
    test_a_change_of_qos_reaches_users_far_down_the_tree_with_no_reconfigure,
    test_each_key_reaches_slurm_and_is_lifted_when_it_leaves_the_file,
    test_the_tree_can_be_turned_over_and_an_admins_sub_account_is_not_removed_with_it,
)

__all__ = [
    "test_a_change_of_qos_reaches_users_far_down_the_tree_with_no_reconfigure",
    "test_each_key_reaches_slurm_and_is_lifted_when_it_leaves_the_file",
    "test_the_tree_can_be_turned_over_and_an_admins_sub_account_is_not_removed_with_it",
]

pytestmark = [pytest.mark.cloud, pytest.mark.slow]


@pytest.fixture(scope="module")
def started_site(tmp_path_factory):
    oldest, newest = min(RELEASES.values()), max(RELEASES.values())
    with Site.up(tmp_path_factory, release=oldest, slurmdbd=newest) as site:
        assert newest.version in site.slurm.run("slurmdbd -V")
        yield site
