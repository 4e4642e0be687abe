"""Builds the images that instances boot: Debian 13 with a package mirror, stock or baked."""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import CloudError
from .mirror import write_mirror_layer

IMAGES = Path("/var/cache/slurmtide/images")

_BAKE = Path(__file__).resolve().parent / "scripts/bake.sh"
_INSTALL_MARIADB = _BAKE.with_name("install-mariadb.sh")
_INSTALL_GUEST_TOOLS = _BAKE.with_name("install-guest-tools.sh")
_UNPACK_SLURM = _BAKE.with_name("unpack-slurm.sh")
_FETCH_KERNEL = _BAKE.with_name("fetch-kernel.sh")
_EMULATING = _BAKE.with_name("emulating.sh")
_PACKAGES = (
    "amazon-ec2-utils,apparmor,awscli,ca-certificates,cloud-init,curl,dbus,e2fsprogs,iproute2,kmod,"
    "libnss-myhostname,libpam-systemd,linux-sysctl-defaults,netbase,netplan.io,openssh-server,"
    "polkitd,procps,python3,sudo,systemd,systemd-sysv,udev,unattended-upgrades"
)
_HOOKS = (
    'rm "$1"/etc/ssh/ssh_host_*',
    # To change a login id that came from the host takes a capability that instances lack.
    'sed -i /pam_loginuid/d "$1"/etc/pam.d/sshd',
    # So that nfs-common, whenever it is installed, leaves the stand-ins alone.
    'chroot "$1" dpkg-divert --local --no-rename /usr/sbin/mount.nfs',
    'chroot "$1" dpkg-divert --local --no-rename /usr/sbin/mount.nfs4',
    # systemd-resolved takes over resolv.conf, so it comes after all that needs the network.
    'chroot "$1" apt-get install -qq libnss-resolve systemd-resolved',
)
_BOOTSTRAP = (
    "mmdebstrap",
    "--mode=root",
    "--variant=apt",
    f"--include={_PACKAGES}",
    "--dpkgopt=force-unsafe-io",
    *(f"--customize-hook={hook}" for hook in _HOOKS),
)
# In namespaces of its own, a build that is cut short leaves no mount and no process.
_UNSHARE = "setpriv --pdeathsig=KILL unshare --mount --pid --fork --kill-child --mount-proc"


@dataclass(frozen=True, slots=True)
class Images:
    """Each is a stack of layers, written as an overlay's `lowerdir`."""

    stock: str
    baked: str


def native_architecture() -> str:
    """As EC2 names it."""
    return "arm64" if platform.machine() == "aarch64" else "x86_64"


def ensure_images(
    script: Path,
    arguments: Sequence[str],
    say: Callable[[str], None],
    further_packages: Sequence[str] = (),
    sourced: Sequence[Path] = (),
    architecture: str | None = None,
    software: Sequence[Path] = (),
) -> Images:
    """Build any missing image. The script runs in the stock root, as it would for a baked AMI.

    The mirror of both images holds what the script installed, and `further_packages`. Both have
    the folders of `software` in /opt. The script sees its whole folder, but only a change to itself
    or to a `sourced` file brings a new build.
    An `architecture` other than this machine's needs the guests' tools, and only guests boot it.
    """
    further = " ".join(sorted(further_packages))
    root = _stock_root(architecture)
    recipe = _digest(root, _texts(script, sourced), arguments, further, _BAKE.read_text())
    layers = IMAGES / f"layers-{recipe}"

    def bake(draft: Path) -> None:
        say(f"Running {script.name} in the image, and keeping its packages as a mirror.")
        _run(draft, *emulating, "bash", _BAKE, root, draft, further, script, *arguments)
        write_mirror_layer(draft / "mirror", draft / "packages")

    def combine(draft: Path) -> None:
        link = partial(shutil.copytree, symlinks=True, copy_function=os.link)
        link(layers / "mirror", draft)
        (draft / "opt").mkdir()
        (draft / "opt").chmod(0o755)
        for folder in software:
            link(folder, draft / "opt" / folder.name)

    emulating = _emulating(architecture)
    _ensure_stock_root(say, architecture)
    _ensure(layers, bake)
    _ensure(top := layers / f"top-{_digest(software)[:8]}", combine)
    _ensure_layer(_INSTALL_MARIADB, "Fetching MariaDB, which stands in for Aurora.", say)
    stock = f"{top}:{root}"
    return Images(stock=stock, baked=baked_form(stock))


@dataclass(frozen=True, slots=True)
class Software:
    """A folder of /opt that a script makes in the stock root. Its other changes are not kept."""

    name: str
    script: Path
    arguments: Sequence[str]
    sourced: Sequence[Path] = ()
    architecture: str | None = None

    @property
    def folder(self) -> Path:
        recipe = _stock_root(self.architecture), _texts(self.script, self.sourced), self.arguments
        return IMAGES / f"opt-{_digest(*recipe)}" / self.name

    @property
    def has_failed(self) -> bool:
        return self.folder.parent.with_suffix(".failed").exists()

    def ensure(self, message: str, say: Callable[[str], None]) -> Path:
        def build(draft: Path) -> None:
            say(message)
            bake = ["bash", _BAKE, _stock_root(self.architecture), scratch := draft / "scratch", ""]
            try:
                _run(draft, *_emulating(self.architecture), *bake, self.script, *self.arguments)
                (scratch / "baked/opt" / self.name).rename(draft / self.name)
            except CloudError:
                draft.with_suffix(".failed").touch()
                raise
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

        _ensure_stock_root(say, self.architecture)
        _ensure(self.folder.parent, build)
        return self.folder


def packaged_slurm(version: str, architecture: str | None = None) -> Software:
    """Debian testing's, for as long as that has this release."""
    return Software(f"slurm-{version}", _UNPACK_SLURM, (version,), architecture=architecture)


def ensure_guest_tools(say: Callable[[str], None]) -> None:
    _ensure_layer(_INSTALL_GUEST_TOOLS, "Fetching QEMU, and servers for NFS and DHCP.", say)


def ensure_kernel(architecture: str, say: Callable[[str], None]) -> Path:
    """A layer with Debian's cloud kernel and its modules, and nothing else."""
    message = f"Fetching Debian's cloud kernel for {architecture}."
    return _ensure_layer(_FETCH_KERNEL, message, say, architecture) / "kernel"


def baked_form(image: str) -> str:
    """The baked image, given either of the images that `ensure_images` returns."""
    mirror, *_, root = image.split(":")
    return f"{mirror}:{Path(mirror).with_name('baked')}:{root}"


def mariadb_layers() -> tuple[Path, Path]:
    """The root that databases run in, top first. No instance sees the upper layer."""
    return _layer_of(_INSTALL_MARIADB), _stock_root()


def guest_tool_layers() -> tuple[Path, Path]:
    """The same for QEMU and the servers that guests need."""
    return _layer_of(_INSTALL_GUEST_TOOLS), _stock_root()


def _layer_of(script: Path, architecture: str | None = None) -> Path:
    recipe = _digest(_stock_root(architecture), script.read_text(), _BAKE.read_text())
    return IMAGES / f"{script.stem.partition('-')[2]}-{recipe}" / "baked"


def _ensure_layer(
    script: Path, message: str, say: Callable[[str], None], architecture: str | None = None
) -> Path:
    def build(draft: Path) -> None:
        say(message)
        root = _stock_root(architecture)
        _run(draft, *_emulating(architecture), "bash", _BAKE, root, draft, "", script)
        shutil.rmtree(draft / "packages")

    _ensure((layer := _layer_of(script, architecture)).parent, build)
    return layer


def _texts(script: Path, sourced: Sequence[Path]) -> list[tuple[str, bytes]]:
    files = {script, *sourced}
    return sorted((str(file.relative_to(script.parent)), file.read_bytes()) for file in files)


def _ensure_stock_root(say: Callable[[str], None], architecture: str | None) -> None:
    def bootstrap(draft: Path) -> None:
        foreign = _foreign(architecture)
        time = "under emulation, in a quarter of an hour" if foreign else "in a minute"
        say(f"Building the Debian 13 image that instances boot. This is done once, {time}.")
        _run(draft, *_emulating(architecture), *_BOOTSTRAP, *foreign, "trixie", draft)

    _ensure(_stock_root(architecture), bootstrap)


def _stock_root(architecture: str | None = None) -> Path:
    return IMAGES / f"stock-{_digest(_BOOTSTRAP, _foreign(architecture))}"


def _foreign(architecture: str | None) -> list[str]:
    """mmdebstrap's options for it, if it is not this machine's."""
    if architecture in (None, native_architecture()):
        return []
    return [
        f"--architectures={'arm64' if architecture == 'arm64' else 'amd64'}",
        "--skip=check/qemu",
    ]


def _emulating(architecture: str | None) -> list[str | Path]:
    """A command prefix that lets the rest of the command line run that architecture's programs."""
    if not _foreign(architecture):
        return []
    processor = "aarch64" if architecture == "arm64" else "x86_64"
    return ["bash", _EMULATING, guest_tool_layers()[0], processor]


def _digest(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def _ensure(folder: Path, build: Callable[[Path], None]) -> None:
    if folder.exists():
        return
    IMAGES.mkdir(parents=True, exist_ok=True, mode=0o700)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            build(draft)
            draft.rename(folder)


def _run(draft: Path, *command: str | Path) -> None:
    log = draft.with_suffix(".log")
    with log.open("w") as output:
        failed = subprocess.run(
            [*_UNSHARE.split(), *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            umask=0o022,
        ).returncode
    if failed:
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-12:])
        raise CloudError(
            f"The image could not be built. Check the way to Debian's mirror. {log} ends:\n{tail}"
        )
