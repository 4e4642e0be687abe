"""Who compiles a further release of Slurm, and who takes it from the bucket. S3 is moto's."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import boto3
import pytest
from moto import mock_aws

from slurmtide.runtime import paths
from slurmtide.runtime.aws.clients import AWS_ERRORS
from slurmtide.runtime.commands import CommandError
from slurmtide.runtime.host.instance import Host
from slurmtide.runtime.host.slurm_supply import provide_slurm

INSTALL = """
[ -z "$OFFLINE" ] || { echo "install.sh: the source cannot be fetched" >&2; exit 1; }
mkdir -p "$DISK/$1/sbin" && basename "$DISK" >"$DISK/$1/sbin/slurmd"
ln -s slurmd "$DISK/$1/sbin/link"
"""


@dataclass(frozen=True)
class _Host(Host):
    table = SimpleNamespace(get=lambda *_: {"key": "settings"})

    def fetch_settings(self, key):
        controllers = SimpleNamespace(architecture="x86_64")
        return SimpleNamespace(config=SimpleNamespace(controllers=controllers))


@pytest.fixture
def provide(tmp_path, monkeypatch):
    """Has a host get Slurm, and returns the name of the host that compiled it."""

    def provide(name, *, system="debian", machine="x86_64", is_active=False, baked_at=None):
        (disk := tmp_path / name).mkdir(exist_ok=True)
        role, _, slot = name.partition("-")
        (disk / f"slurmtide-{role}.service").touch()
        slurmd = disk / "slurm-26.05/sbin/slurmd"
        if baked_at:
            slurmd.parent.mkdir(parents=True)
            slurmd.write_text(f"bake at {baked_at}")
            os.utime(slurmd, (baked_at, baked_at))
        monkeypatch.setenv("DISK", str(disk))
        monkeypatch.setattr(paths, "UNITS", disk)
        monkeypatch.setattr(paths, "ACTIVE", disk if is_active else disk / "none")
        monkeypatch.setattr(platform, "machine", lambda: machine)
        named = {"ID": system, "VERSION_ID": "13"}
        monkeypatch.setattr(platform, "freedesktop_os_release", lambda: named)
        prefix = str(slurmd.parents[1])
        release = SimpleNamespace(version="26.05", prefix=prefix, is_the_systems=False)
        provide_slurm(_Host("lab", "us-east-1", int(slot), "bucket", "table", "i-1"), release)
        return slurmd.read_text().strip()

    (tmp_path / "install.sh").write_text(INSTALL)
    monkeypatch.setattr(paths, "RESOURCES", tmp_path)
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        boto3.client("s3", "us-east-1").create_bucket(Bucket="bucket")
        yield provide


@pytest.mark.parametrize("name", ["accounting-1", "compute-0", "controller-2", "login-1"])
def test_a_host_like_the_controllers_waits_for_their_build_and_takes_it(provide, tmp_path, name):
    with pytest.raises(
        AWS_ERRORS, match=r"waiting for a controller .* slurm/26.05/debian13-x86_64"
    ):
        provide(name)

    assert (provide("controller-1"), provide(name)) == ("controller-1", "controller-1")
    assert (tmp_path / name / "slurm-26.05/sbin/link").readlink() == Path("slurmd")
    assert not list(tmp_path.glob("*/.*"))


def test_a_backup_in_charge_compiles_and_a_new_primary_does_not(provide):
    assert provide("controller-2", is_active=True) == "controller-2"
    assert provide("controller-1") == "controller-2"


@pytest.mark.parametrize("kind", [{"system": "ubuntu"}, {"machine": "aarch64"}])
def test_a_host_that_nobody_can_supply_compiles_for_itself_alone(provide, kind):
    provide("controller-1")

    assert [provide(name, **kind) for name in ("login-1", "login-2")] == ["login-1", "login-2"]


def test_new_hosts_get_the_latest_build_that_any_controller_has(provide):
    provide("controller-1", baked_at=1000)
    assert provide("compute-1") == "bake at 1000"

    provide("controller-2", baked_at=2000)
    provide("controller-1")

    assert provide("compute-2") == "bake at 2000"


def test_a_host_with_no_internet_is_told_the_way_on(provide, monkeypatch):
    monkeypatch.setenv("OFFLINE", "yes")

    with pytest.raises(CommandError, match=r"cannot be fetched\n.*`image build FILE`, `roll FILE`"):
        provide("controller-1")


def test_an_archive_that_is_cut_short_leaves_no_folder(provide, tmp_path):
    provide("controller-1")
    s3 = boto3.client("s3", "us-east-1")
    place = {"Bucket": "bucket", "Key": "slurm/26.05/debian13-x86_64.tar.gz"}
    s3.put_object(**place, Body=s3.get_object(**place)["Body"].read()[:-10])

    with pytest.raises(CommandError, match="tar"):
        provide("compute-0")

    assert [each.name for each in (tmp_path / "compute-0").iterdir()] == [
        "slurmtide-compute.service"
    ]
