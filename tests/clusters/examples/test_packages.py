"""Debian's packages in a rehearsal, on a machine that has since lost its network."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from slurmtide.localcloud.server.debian import CACHE
from slurmtide.operations.local import rehearsal
from support.local_cluster import LocalCluster

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

CLUSTER = """
name: offline
region: us-east-1
users: {alice: {uid: 2001}}
images:
  node: {script: {path: install.sh, args: hello}}
queues:
  q:
    image: node
    scripts: {on_start: {path: install.sh, args: datamash}}
    pools: {p: {instance_types: c7i.large, max: 1}}
"""
INSTALL = 'apt-get -qq update && apt-get -qq install "$@"'


@contextmanager
def cloud_that_keeps_packages_in(folder):
    """All clouds share one cache, so another that runs meanwhile would fetch for this one."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with LocalCluster.up(None) as empty:
        daemon = ("nsenter", f"--target={empty.cloud._daemon.pid}", "--mount")
        subprocess.run([*daemon, "mount", "--bind", folder, CACHE], check=True)
        yield empty


def test_a_bake_and_a_boot_script_install_offline_what_has_been_fetched(tmp_path, monkeypatch):
    (tmp_path / "cluster.yaml").write_text(CLUSTER)
    (tmp_path / "install.sh").write_text(INSTALL)
    (cache := tmp_path / "debian").mkdir()
    with cloud_that_keeps_packages_in(cache) as online:
        online.cloud.add_host("first", "198.51.100.11")
        online.run("sh", "-c", INSTALL, "-", "hello", "datamash", host="first")
    for index in cache.rglob("InRelease"):
        os.utime(index, (0, 0))
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")

    with cloud_that_keeps_packages_in(cache) as cluster:
        rehearsal.up(cluster.cloud, tmp_path / "cluster.yaml")
        job = cluster.submit("hello; seq 4 | datamash sum 1")

        assert cluster.output(job) == "Hello, world!\n10\n"
        assert "InRelease could not be fetched" in cluster.cloud.folder.log.read_text()
