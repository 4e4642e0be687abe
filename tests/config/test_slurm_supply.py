"""A file whose nodes would compile Slurm at each boot."""

from types import SimpleNamespace

import pytest

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.config.errors import ConfigError
from slurmtide.config.loader import load_config
from slurmtide.config.slurm_version import on_release
from slurmtide.operations.doctor.slurm import check_slurm

FILE = """\
name: lab
region: us-east-1
slurm: {version: "26.05"}
images: {arm: {arch: arm64}}
queues:
  q:
    pools:
      p: {instance_types: c7g.large}
"""


@pytest.fixture
def load(tmp_path):
    (path := tmp_path / "lab.yaml").write_text(FILE)
    return lambda *changes: load_config(path, changes)


def test_a_pool_with_no_image_must_have_the_controllers_architecture(load):
    with pytest.raises(ConfigError, match=r"lab.yaml:8: queues.q.pools.p.image: .* arch: arm64\.$"):
        load()


def test_pools_from_the_catalogue_are_refused_once(load):
    with pytest.raises(ConfigError) as refused:
        load("queues.q.image=arm", "queues.all.select.include=c7g.*")

    assert [problem.path for problem in refused.value.problems] == [
        ("queues", "all", "select", "image")
    ]


@pytest.mark.parametrize(
    "fix",
    [
        "queues.q.image=arm",
        "queues.q.image=ami-0123456789abcdef0",
        "controllers.instance_type=m7g.large",
        "slurm.version=24.11",
    ],
)
def test_each_fix_is_taken(load, fix):
    assert [pool.architecture for pool in load(fix).pools()] == ["arm64"]


def doctor(config, runs):
    cluster = SimpleNamespace(applied={"slurm": runs}, slurm=RELEASES[runs])
    return dict(check_slurm(cluster, config))


def test_doctor_finds_such_a_pool_where_the_release_is_the_clusters(load):
    config = load("slurm.version=24.11")
    assert doctor(config, "24.11") == {}

    found = doctor(on_release(config, RELEASES["26.05"]), "26.05")

    assert found["failed"].startswith("queues.q.pools.p.image is missing.")


def test_doctor_warns_of_an_own_ami_and_of_controllers_with_no_internet(load):
    own = load("queues.q.image=ami-0123456789abcdef0")
    assert "each of its nodes compiles Slurm 26.05" in doctor(own, "26.05")["warning"]

    baked = ("queues.q.image=arm", "controllers={image: arm, instance_type: m7g.large}")
    closed = load(*baked, "network.egress=endpoints")
    assert "`roll FILE controllers`" in doctor(closed, "24.11")["warning"]
    assert list(doctor(closed, "26.05")) == ["ok"]
