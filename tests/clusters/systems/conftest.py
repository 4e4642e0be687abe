"""Slurm built from source, and a Debian root that calls itself another system."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from slurmtide.localcloud import machines
from slurmtide.localcloud.machines.image import IMAGES
from slurmtide.operations.local import rehearsal
from slurmtide.resources.rendering import FOLDER as RESOURCES
from support.plain_slurm import PATH

HERE = Path(__file__).parent
STEPS = RESOURCES / "systems/steps"
RECIPE = ("build-slurm-with-apt.sh", "build-slurm.sh", "downloads.sh")
STAND_INS = """apt-cache apt-get apt-mark curl dnf dpkg-query modinfo pip python3.11 rpm
    selinuxenabled setenforce sleep snap systemctl uname""".split()
# ID, VERSION_ID, a kernel, and the name of CodeReady Builder.
SYSTEMS = {
    "debian13": ("debian", "13", "6.12.48+deb13-cloud-amd64", ""),
    "ubuntu24.04": ("ubuntu", "24.04", "6.14.0-1012-aws", ""),
    "al2023": ("amzn", "2023", "6.12.40-63.114.amzn2023.x86_64", ""),
    "rocky9": ("rocky", "9.7", "5.14.0-570.17.1.el9_6.x86_64", "crb"),
    "rhel9": (
        "rhel",
        "9.6",
        "5.14.0-570.17.1.el9_6.x86_64",
        "codeready-builder-for-rhel-9-rhui-rpms",
    ),
    "ubuntu22.04": ("ubuntu", "22.04", "6.8.0-1030-aws", ""),
}


class Root:
    """Its package tools only record, and it has no network."""

    def __init__(self, layers, folder, system):
        self._layers, self._folder, self.disk = layers, folder, folder / "disk"
        for each in ("disk", "work", "root"):
            (folder / each).mkdir(parents=True)
        name, version, kernel, builder = SYSTEMS[system]
        self.put("etc/os-release", f'ID={name}\nVERSION_ID="{version}"\nPRETTY_NAME="{system}"\n')
        self.put("etc/dnf/dnf.conf", "[main]\ngpgcheck=1\n")
        self.put("etc/selinux/config", "SELINUX=enforcing\nSELINUXTYPE=targeted\n")
        for each in ("etc/yum.repos.d", "etc/pki/rpm-gpg"):
            (self.disk / each).mkdir(parents=True)
        repositories = f"baseos BaseOS\n{builder} Builder\n{builder}-debug Debug\n"
        state = {"kernel": kernel, "machine": "x86_64", "repositories": repositories}
        for each in ("calls", "installed", "unavailable", "modules", *state):
            self.put(f"state/{each}", state.get(each, ""))
        self.put(f"boot/vmlinuz-{kernel}", "")
        for each in STAND_INS:
            self.put(f"stand-ins/{each}", (HERE / "stand_in.sh").read_text())
        shutil.copytree(RESOURCES / "systems", self.disk / "resources/systems")
        shutil.copy(RESOURCES / "install.sh", self.disk / "resources")

    def put(self, path, content):
        (file := self.disk / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(0o755)

    def read(self, path):
        return (self.disk / path).read_text()

    def attempt(self, *command, timeout=60):
        apart = "unshare --mount --pid --net --uts --ipc --fork --kill-child bash".split()
        argv = [*apart, HERE / "in_root.sh", self._layers, self._folder, *command]
        return subprocess.run(argv, capture_output=True, text=True, timeout=timeout)

    def install(self, *words):
        self.put("state/calls", "")
        return self.attempt("bash", "/resources/install.sh", *words)

    @property
    def calls(self):
        return self.read("state/calls").splitlines()

    @property
    def installed(self):
        return self.read("state/installed").split()


@pytest.fixture(scope="session")
def images():
    return rehearsal.set_up()


@pytest.fixture(scope="session")
def built(images):
    """A layer with what the build put under /usr. It is kept until the recipe changes."""
    stock = images.stock.rpartition(":")[2]
    recipe = repr([stock, *((STEPS / each).read_text() for each in RECIPE)])
    layer = IMAGES / f"slurm-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}"
    if not layer.exists():
        with tempfile.TemporaryDirectory(dir=IMAGES) as draft:
            apart = (
                "setpriv --pdeathsig=KILL unshare --mount --pid --fork --kill-child --mount-proc"
            )
            bake = Path(machines.__file__).parent / "scripts/bake.sh"
            command = [*apart.split(), "bash", bake, stock, draft, "", STEPS / RECIPE[0]]
            command += ["24.11", "/usr"]
            # nproc, and so make, takes its number from this one.
            kept = {key: os.environ[key] for key in ("OMP_NUM_THREADS",) if key in os.environ}
            subprocess.run(command, env={"PATH": PATH, **kept}, umask=0o022, check=True)
            for each in Path(draft, "baked").iterdir():
                if each.name != "usr":  # Its accounts would hide those of the packaged Slurm.
                    shutil.rmtree(each)
            Path(draft, "baked").rename(layer)
    return layer


@pytest.fixture
def root_of(images, tmp_path):
    stock = images.stock.rpartition(":")[2]
    return lambda system, layers=stock: Root(layers, tmp_path / system, system)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Makes shell scripts the only programs on the PATH. Each records its calls in `calls`."""

    class Programs:
        folder, log = tmp_path / "bin", tmp_path / "calls"

        def add(self, name, body=""):
            script = (
                f'#!/bin/sh\nPATH=/usr/sbin:/usr/bin:/sbin:/bin\necho "{name} $*" >>{self.log}\n'
            )
            (self.folder / name).write_text(f"{script}{body}\n")
            (self.folder / name).chmod(0o755)

        @property
        def calls(self):
            return self.log.read_text().replace(str(tmp_path), "").splitlines()

    Programs.folder.mkdir()
    Programs.log.touch()
    monkeypatch.setenv("PATH", str(Programs.folder))
    return Programs()
