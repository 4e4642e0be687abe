"""Where the local cloud gets a further release of Slurm once Debian testing has moved on."""

from pathlib import Path

import pytest

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.errors import SlurmtideError
from slurmtide.localcloud.errors import CloudError
from slurmtide.localcloud.machines import image
from slurmtide.operations.local.slurm_folders import slurm_folders

OLD, NEW, HERE = RELEASES["24.11"], RELEASES["26.05"], image.native_architecture()
UNPACK, BUILD = "unpack-slurm.sh", "build-slurm-with-apt.sh"


@pytest.fixture
def scripts(tmp_path, monkeypatch):
    """Those that have run. The ones in `failing` fail."""

    class Scripts(list):
        failing = (UNPACK,)

    def run(draft, *command):
        draft.mkdir()
        for script in (each.name for each in command if isinstance(each, Path)):
            if script in (UNPACK, BUILD):
                scripts.append(script)
                if script in scripts.failing:
                    raise CloudError("its log")
                (draft / "scratch/baked/opt/slurm-26.05").mkdir(parents=True)

    scripts = Scripts()
    monkeypatch.setattr(image, "IMAGES", tmp_path)
    monkeypatch.setattr(image, "_run", run)
    return scripts


def test_a_file_on_the_systems_slurm_goes_on_without_it_and_tries_only_once(scripts):
    assert [slurm_folders(OLD, HERE) for _ in range(2)] == [[], []]
    assert scripts == [UNPACK]


def test_a_file_that_names_it_gets_a_build_which_later_clouds_have_too(scripts):
    slurm_folders(OLD, HERE)

    (folder,) = slurm_folders(NEW, HERE)

    assert (folder.name, folder.is_dir(), slurm_folders(OLD, HERE)) == (
        "slurm-26.05",
        True,
        [folder],
    )
    assert scripts == [UNPACK, UNPACK, BUILD]


def test_with_no_source_either_the_error_has_the_fix_and_the_log(scripts):
    scripts.failing = (UNPACK, BUILD)

    with pytest.raises(SlurmtideError, match=r"cannot get Slurm 26.05. Remove .*\nits log"):
        slurm_folders(NEW, HERE)


def test_an_emulated_architecture_gets_it_only_when_it_is_named(scripts):
    scripts.failing, other = (), "arm64" if HERE == "x86_64" else "x86_64"

    assert (slurm_folders(OLD, other), scripts) == ([], [])
    assert (len(slurm_folders(NEW, other)), scripts) == (1, [UNPACK])
