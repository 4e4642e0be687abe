"""The same with Aurora, whose slurmdbd has a host of its own."""

import pytest

from support.commands import succeeded, wait_for

from .site import NEW, OLD, site_fixture

pytestmark = [pytest.mark.cloud, pytest.mark.slow]
site = site_fixture(("accounting:\n", "accounting:\n  database: aurora\n"))

KILL = "/usr/bin/systemctl kill --signal=KILL slurmtide-accounting; sleep 60"


def test_its_records_outlast_an_upgrade_that_is_killed_and_a_restore_brings_them_back(site):
    past, _ = site.finished()
    running = site.hold("running")
    steps = (
        "after|mariadb-dump *",
        "after|systemd-run --unit=slurmtide-convert *",
        "after|mariadb *",  # The backup is being put back.
        "before|systemctl stop slurmtide-convert",
    )

    with site.trapped("accounting-1", *(f"{step}|{KILL}" for step in steps)):
        succeeded(site.upgrade())

    assert {*site.releases().values()} == {NEW}
    site.release("running", running)
    wait_for(lambda: site.recorded(running) == "COMPLETED", "the running job's record")
    later, release = site.finished()
    assert (site.recorded(past), release) == ("COMPLETED", NEW)

    site.go_back()

    assert (site.recorded(past), site.recorded(later)) == ("COMPLETED", "")
    assert site.finished()[1] == OLD
