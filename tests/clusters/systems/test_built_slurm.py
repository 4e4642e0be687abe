"""The build that other systems get, run in a Debian root, against Debian's packaged slurmctld."""

import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from slurmtide.config.catalog.slurm_releases import FIRST
from slurmtide.operations.local import rehearsal
from support.plain_slurm import PlainSlurm

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

ALICE = "cd ~alice; setpriv --reuid=alice --regid=alice --clear-groups"
# Each rank publishes a number, and adds up everybody's.
SUM_BY_PMIX = r"""
#include <pmix.h>
#include <stdio.h>
int main(void) {
    pmix_proc_t me, peer;
    pmix_value_t mine = {.type = PMIX_UINT32}, *size, *theirs;
    unsigned sum = 0;
    if (PMIx_Init(&me, NULL, 0)) return 1;
    mine.data.uint32 = me.rank + 1;
    if (PMIx_Put(PMIX_GLOBAL, "n", &mine) || PMIx_Commit()) return 2;
    if (PMIx_Fence(NULL, 0, NULL, 0)) return 2;
    peer = me;
    peer.rank = PMIX_RANK_WILDCARD;
    if (PMIx_Get(&peer, PMIX_JOB_SIZE, NULL, 0, &size)) return 3;
    for (peer.rank = 0; peer.rank < size->data.uint32; peer.rank++) {
        if (PMIx_Get(&peer, "n", NULL, 0, &theirs)) return 4;
        sum += theirs->data.uint32;
    }
    printf("%u\n", sum);
    return PMIx_Fence(NULL, 0, NULL, 0) || PMIx_Finalize(NULL, 0);
}
"""


@pytest.fixture(scope="module")
def slurm(images, built):
    on_top = replace(images, baked=f"{built}:{images.baked.partition(':')[2]}")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        patch.setattr(rehearsal, "set_up", lambda: on_top)
        os.chmod(folder, 0o755)
        with PlainSlurm.up(Path(folder), accounting=False, release=FIRST) as running:
            yield running


def test_the_nodes_run_the_build_and_the_controller_runs_the_package(slurm):
    def libraries(daemon):
        maps = f"cat /proc/$(pgrep --oldest --exact {daemon})/maps"
        return set(slurm.run(f"{maps} | grep -o '/usr/lib/.*slurm.*/'").split())

    assert libraries("slurmd") == {"/usr/lib/slurm/"}
    assert [Path(each).name for each in libraries("slurmctld")] == ["slurm-wlm"]
    assert "/usr/lib/slurm/libslurmfull.so" in slurm.run("ldd /usr/bin/srun")
    packaged = slurm.run("dpkg-query --show --showformat='${source:Upstream-Version}' slurmctld")
    assert slurm.run("sinfo --noheader --format=%v") == packaged


def test_a_batch_job_runs_steps_on_both_nodes_and_is_reported_as_json(slurm):
    step = "srun printenv SLURMD_NODENAME"
    job = slurm.run(f"{ALICE} sbatch --parsable --wait --nodes=2 --output=out --wrap='{step}'")

    assert sorted((slurm.home / "out").read_text().split()) == ["n1", "n2"]
    (told,) = json.loads(slurm.run(f"scontrol --json show job {job}"))["jobs"]
    assert told["job_state"][0] == "COMPLETED"


def test_ranks_on_two_nodes_find_each_other_through_pmix(slurm):
    pmix = "/usr/lib/$(gcc -print-multiarch)/pmix2"
    slurm.run(
        f"gcc -x c - -o /usr/bin/sum-by-pmix -I{pmix}/include -L{pmix}/lib -lpmix", SUM_BY_PMIX
    )

    # These nodes share /tmp, and would race to make this folder.
    steps = "mkdir /tmp/spmix_appdir_$(id -u)_$SLURM_JOB_ID.0; srun --mpi=pmix sum-by-pmix"

    sums = slurm.run(f"{ALICE} salloc --nodes=2 --ntasks=4 sh -ec '{steps}'")

    assert sums.split() == ["10"] * 4


def test_the_build_has_the_units_that_a_boot_starts(built):
    units = built / "usr/lib/systemd/system"

    assert "ExecStart=/usr/sbin/slurmd --systemd" in (units / "slurmd.service").read_text()
    assert "EnvironmentFile=-/etc/default/sackd" in (units / "sackd.service").read_text()
    assert not list(built.glob("usr/**/slurmctld*.service"))


def test_the_build_has_the_pam_module_where_the_systems_own_are(slurm, built):
    (module,) = built.glob("usr/**/pam_slurm_adopt.so")
    place = Path("/", module.relative_to(built))

    assert "/libslurm" in slurm.run(f"test -e {place.with_name('pam_unix.so')}; ldd {place}")
