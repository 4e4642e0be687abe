"""The recipe of a further release, with all its features, on the source that can always be had."""

import json
import os
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from slurmtide.config.catalog.slurm_releases import FIRST
from slurmtide.operations.local import rehearsal
from slurmtide.operations.local.slurm_folders import built_slurm
from support.commands import succeeded, wait_for
from support.plain_slurm import PlainSlurm

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

PREFIX = f"/opt/slurm-{FIRST.version}"
ALICE = "cd ~alice; setpriv --reuid=alice --regid=alice --clear-groups"
# Only slurmdbd, or slurmctld for its records of jobs, loads these.
FOR_DATABASES = {"accounting_storage_mysql.so", "jobcomp_mysql.so"}
RANKS = """
import ctypes, os
pmix = ctypes.CDLL("libpmix.so.2")
none, zero = None, ctypes.c_size_t(0)
assert pmix.PMIx_Init(none, none, zero) == pmix.PMIx_Fence(none, zero, none, zero) == 0
print(os.environ["PMIX_RANK"])
assert pmix.PMIx_Finalize(none, zero) == 0
"""


@pytest.fixture(scope="module")
def layer(images):
    """It is kept until the recipe changes."""
    folder = built_slurm(FIRST.version).ensure("Building Slurm.", print)
    with tempfile.TemporaryDirectory(dir=folder.parents[1]) as top:
        shutil.copytree(folder, top + PREFIX, symlinks=True, copy_function=os.link)
        for each in (top, f"{top}/opt"):
            os.chmod(each, 0o755)
        yield top


@pytest.fixture(scope="module")
def slurm(images, layer):
    on_top = replace(images, baked=f"{layer}:{images.baked.partition(':')[2]}")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        patch.setattr(rehearsal, "set_up", lambda *_: on_top)
        release = replace(FIRST, is_the_systems=False)
        os.chmod(folder, 0o755)
        with PlainSlurm.up(Path(folder), accounting=True, release=release) as running:
            yield running


@pytest.mark.parametrize("daemon", ["slurmctld", "slurmd", "slurmdbd", "slurmrestd"])
def test_a_daemon_loads_nothing_of_the_systems_slurm(slurm, daemon):
    maps = slurm.run(f"cat /proc/$(pgrep --oldest --exact {daemon})/maps").split()

    files = {word for word in maps if word.startswith(("/usr", "/opt")) and "slurm" in word}
    assert f"{PREFIX}/lib/slurm/libslurmfull.so" in files
    assert [file for file in files if not file.startswith(PREFIX)] == []


def test_a_job_runs_under_pmix_and_its_record_comes_by_rest_with_a_token(slurm):
    (slurm.home / "ranks.py").write_text(RANKS)
    step = "srun --mpi=pmix python3 ranks.py"
    submit = f"{ALICE} sbatch --parsable --wait --nodes=1 --ntasks=2 --output=out --wrap='{step}'"
    job = slurm.run(f"{submit} || ! tail out /var/log/slurm/slurmd.log >&2")

    assert sorted((slurm.home / "out").read_text().split()) == ["0", "1"]
    header = f"X-SLURM-USER-TOKEN: {slurm.token().partition('=')[2]}"
    ask = f"curl -sS --unix-socket {slurm.rest_socket} -H @- http://x/slurmdb/v0.0.42/job/{job}"

    def states():
        return [each["state"]["current"] for each in json.loads(slurm.run(ask, header))["jobs"]]

    wait_for(lambda: states() == [["COMPLETED"]], "the record")


def test_slurmctld_runs_a_lua_script(slurm):
    script = (
        'function slurm_job_submit(job) job.comment = "by " .. _VERSION return slurm.SUCCESS end\n'
        "function slurm_job_modify() return slurm.SUCCESS end\n"
    )
    slurm.run("cd /etc/slurm; cat >job_submit.lua; echo JobSubmitPlugins=lua >>slurm.conf", script)
    with slurm.stopped("slurmctld"):
        pass

    job = slurm.run(f"{ALICE} sbatch --parsable --hold --wrap=true")

    assert slurm.job(job, "Comment") == "by Lua 5.1"


def test_slurmctld_exports_all_that_the_packaged_one_does_for_our_plugin(slurm):
    def symbols(program):
        listed = slurm.run(f"nm --dynamic --defined-only --format=just-symbols {program}")
        return {name for name in listed.split() if not name.startswith("_") and "@" not in name}

    packaged = slurm.run("dpkg-query --listfiles slurmctld | grep sbin/slurmctld-wlm")
    assert "job_time_limit" in symbols(packaged)
    assert symbols(packaged) - symbols(f"{PREFIX}/sbin/slurmctld") == set()


@pytest.mark.parametrize("role", ["compute", "login", "controller database"])
def test_a_stock_host_has_every_library_that_its_role_loads(root_of, images, layer, role):
    root = root_of("debian13", f"{layer}:{images.stock}")
    root.put("opt/slurmtide/installed-tools", "")  # A host goes on if it cannot get those.
    real = ("env", "PATH=/usr/sbin:/usr/bin")
    succeeded(root.attempt(*real, "bash", "/resources/install.sh", *role.split(), timeout=300))

    said = root.attempt(
        "sh", "-c", f"find {PREFIX}/bin {PREFIX}/sbin {PREFIX}/lib -type f | xargs ldd"
    )

    needs = dict(re.findall(r"/([^/\n]+):\n((?:\t.*\n)*)", said.stdout))
    assert f"{PREFIX}/lib/libslurm.so" in needs["pam_slurm_adopt.so"]
    lacking = {file for file, libraries in needs.items() if "not found" in libraries}
    assert lacking == (set() if "database" in role else FOR_DATABASES)
