"""A cluster on the local cloud: connects slurmtide to an emulator that knows only AWS."""

import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...config.catalog.ec2_catalog import usable_memory_mib
from ...config.catalog.slurm_releases import DEFAULT, SlurmRelease
from ...config.loader import OVERRIDES_VARIABLE, load_config
from ...config.model import Config
from ...contracts.names import ROLE_TAG
from ...errors import BadInputError, SlurmtideError, error_for
from ...localcloud.cloud import Cloud
from ...localcloud.machines.guests import MOST_MEMORY_MIB, GuestSettings
from ...localcloud.machines.host import install_packages, prepare_host
from ...localcloud.machines.image import (
    Images,
    ensure_guest_tools,
    ensure_images,
    ensure_kernel,
    native_architecture,
)
from ...resources.rendering import FOLDER as RESOURCES
from ..aws.cdk_cli import ensure_cli
from ..images.recipes import install_files
from ..progress import say
from .slurm_folders import slurm_folders
from .stand_ins import StandIns, guess_zones

# A namespace has neither the CPUs and memory that its type claims, nor cgroup controllers.
OVERLAY = (
    "slurm.settings.SlurmdParameters=config_overrides",
    "slurm.settings.ProctrackType=proctrack/linuxproc",
    "slurm.settings.TaskPlugin=task/none",
    "slurm.cgroup.CgroupPlugin=disabled",
)
_CANNOT_CHANGE = (
    "The running cloud {}, and {} cannot change that. Run `slurmtide local down` first."
)


def set_up(release: SlurmRelease = DEFAULT) -> Images:
    """Install whatever the local cloud lacks, and return the images."""
    prepare_host(say)
    _ensure_extra()
    programs = {"node": "nodejs", "npm": "npm"}
    install_packages([package for name, package in programs.items() if not shutil.which(name)], say)
    ensure_cli()
    return _images(release, native_architecture())


def _images(release: SlurmRelease, architecture: str) -> Images:
    extra_packages = ("sssd-ldap", "libnss-sss", "libpam-sss", "slapd", "ldap-utils", "nginx")
    extra_packages += ("openmpi-bin", "python3-mpi4py", "mdadm", "tinyproxy-bin")
    # Only guests boot another architecture, and only compute nodes are guests.
    is_native = architecture == native_architecture()
    roles = ["controller", "compute", "login", "database"] if is_native else ["compute"]
    script, slurms = RESOURCES / "install.sh", slurm_folders(release, architecture)
    return ensure_images(script, roles, say, extra_packages, install_files(), architecture, slurms)


def _release_of(config: Config | None) -> SlurmRelease:
    return config.slurm.release if config else DEFAULT


def _ensure_extra() -> None:
    modules = ("moto", "cfnlint", "dnslib", "flask", "flask_cors")
    if all(importlib.util.find_spec(name) for name in modules):
        return
    declared = importlib.metadata.requires("slurmtide") or []
    wanted = [r.partition(";")[0].strip() for r in declared if r.endswith('extra == "local"')]
    if sys.prefix != sys.base_prefix:
        say(f"Installing slurmtide's `local` extra into {sys.prefix}")
        install = [sys.executable, "-m", "pip", "install", "-qq", *wanted]
        if subprocess.run(install, stdout=subprocess.DEVNULL).returncode == 0:
            return
    raise SlurmtideError(
        f"The local cloud needs slurmtide's `local` extra. Install: {' '.join(wanted)}"
    )


def _guests(config: Config | None, *, stock: bool, kvm: bool) -> GuestSettings:
    if not os.path.exists("/dev/net/tun"):
        raise SlurmtideError("Guests need /dev/net/tun. Run `modprobe tun`.")
    if kvm and not os.path.exists("/dev/kvm"):
        raise SlurmtideError("This machine has no /dev/kvm. Leave out --kvm.")
    ensure_guest_tools(say)
    pools = config.pools() if config else ()
    used = {native_architecture(), *(pool.architecture for pool in pools)}
    images = {arch: _images(_release_of(config), arch) for arch in sorted(used)}
    return GuestSettings(
        tags={ROLE_TAG: "compute"},
        images={key: image.stock if stock else image.baked for key, image in images.items()},
        kernels={arch: str(ensure_kernel(arch, say)) for arch in images},
        kvm=kvm,
    )


def _cap_memory(cloud: Cloud, config: Config) -> None:
    """Slurm would refuse a guest that has less memory than its node declares."""
    limit, lines = usable_memory_mib(MOST_MEMORY_MIB), []
    for pool in config.pools():
        settings = {key.lower(): (key, value) for key, value in pool.slurm.items()}
        key, declared = settings.get("realmemory", ("RealMemory", str(pool.shape.memory_mib)))
        if pool.is_copy or not declared.isdecimal() or int(declared) <= limit:
            continue
        capped = f"A guest has at most {MOST_MEMORY_MIB // 1024} GiB, so"
        if pool.is_selected:
            say(f"{capped} Slurm will refuse the nodes of {pool.id}. Write that one under `pools`.")
        else:
            lines.append(f"queues.{pool.id.queue}.pools.{pool.id.name}.slurm.{key}={limit}")
            say(f"{capped} this sets {lines[-1]}")
    cloud.set_environment({OVERRIDES_VARIABLE: "\n".join(lines)})


@contextmanager
def started(
    cloud: Cloud, config: Config | None, *, stock: bool = False, vm: bool = False, kvm: bool = False
) -> Iterator[None]:
    """Make sure that the cloud runs. If this started it, a failure inside removes it again."""
    images, was_running = set_up(_release_of(config)), cloud.folder.is_alive()
    image = images.stock if stock else images.baked
    if stock and was_running and cloud.image() != image:
        raise BadInputError(_CANNOT_CHANGE.format("boots another image", "--stock"))
    if vm and was_running and not ((guests := cloud.guests()) and guests.kvm >= kvm):
        raise BadInputError(_CANNOT_CHANGE.format("runs its nodes otherwise", "--vm"))
    guests = _guests(config, stock=stock, kvm=kvm) if vm and not was_running else None
    overlay = () if guests else OVERLAY
    region = config.region if config else "us-east-1"
    try:
        is_new = cloud.start(image, region, {OVERRIDES_VARIABLE: "\n".join(overlay)}, guests)
        if is_new and guests:
            say("The local cloud is running, and its compute nodes will be guests.")
        elif is_new:
            say("The local cloud is running. For what this machine cannot do, it sets:")
            say("\n".join(f"  {line}" for line in OVERLAY))
        yield
    except BaseException:
        if not was_running:
            cloud.stop()
        raise


def up(
    cloud: Cloud,
    path: Path | None,
    overrides: Sequence[str] = (),
    *,
    stock: bool = False,
    vm: bool = False,
    kvm: bool = False,
) -> None:
    """Returns when Slurm takes jobs. The cloud ends with this process, unless `stay` is called."""
    config = load_config(path, overrides) if path else None
    with started(cloud, config, stock=stock, vm=vm, kvm=kvm):
        if path:
            _prepare(cloud, path, overrides)
            options = (f"--set={override}" for override in overrides)
            slurmtide(cloud, "deploy", "--yes", *options, "--", str(path))


def _prepare(cloud: Cloud, path: Path, overrides: Sequence[str]) -> None:
    """Prepares the cloud for a file: its guests' memory, and stand-ins for what it names."""
    config = load_config(path, overrides)
    if not all(subnet.zone for subnet in config.subnets()):
        config = load_config(
            path, overrides, subnet_zones=guess_zones(config) | cloud.subnet_zones()
        )
    _check_slurm(cloud, config)
    if cloud.guests():
        _cap_memory(cloud, config)
    StandIns(cloud, config).provide()


def _check_slurm(cloud: Cloud, config: Config) -> None:
    """An instance that lacks the release would try to compile it."""
    release, guests = config.slurm.release, cloud.guests()
    images = {native_architecture(): cloud.image(), **(guests.images if guests else {})}
    for architecture, image in images.items():
        if not (release.is_the_systems or Path(image.partition(":")[0] + release.prefix).exists()):
            slurm_folders(release, architecture)  # The next cloud has it, whatever its file says.
            problem = f"has no Slurm {release.version} for {architecture}"
            raise BadInputError(_CANNOT_CHANGE.format(problem, "a deploy"))


def update(
    cloud: Cloud, path: Path, overrides: Sequence[str] = (), *, allow_data_loss: bool = False
) -> None:
    """Change a cluster that the running cloud already has."""
    _prepare(cloud, path, overrides)
    options = ["--allow-data-loss"] if allow_data_loss else []
    options += [f"--set={override}" for override in overrides]
    slurmtide(cloud, "deploy", "--yes", "--existing", *options, "--", str(path))
    say("The cluster is updated, and Slurm takes jobs.")


def slurmtide(cloud: Cloud, *arguments: str) -> None:
    """Run one of our own commands against the cloud, just as a user would against AWS. Its
    last words are dropped, as the commands that they suggest would go to AWS."""
    program = [sys.executable, "-P", "-m", "slurmtide"]
    argv, environment = workstation_command(cloud, [*program, *arguments])
    done = subprocess.run(
        cloud.tied(argv), env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr
    )
    if done.returncode:
        message = f"`slurmtide {arguments[0]}` failed on the local cloud, for the reason above."
        raise error_for(done.returncode, message)


def workstation_command(cloud: Cloud, argv: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Also puts this installation's `slurmtide` and `cdk` on the PATH."""
    command, environment = cloud.workstation(argv)
    own = [str(Path(sys.executable).parent), str(ensure_cli().parent)]
    if inherited := os.environ.get(OVERRIDES_VARIABLE):
        environment[OVERRIDES_VARIABLE] = f"{inherited}\n{environment[OVERRIDES_VARIABLE]}"
    return command, environment | {"PATH": os.pathsep.join([*own, environment.get("PATH", "")])}


def host_command(
    cloud: Cloud, argv: Sequence[str], *, user: str = "root", host: str | None = None
) -> list[str]:
    """The command line that runs a command on a host, by default on the first controller."""
    if not host:
        running = (instance for instance in cloud.instances() if instance["state"] == "running")
        controllers = [i for i in running if i["tags"].get(ROLE_TAG) == "controller"]
        if not controllers:
            raise SlurmtideError(
                "No controller is running. Deploy one with `slurmtide local up FILE`."
            )
        host = min(controllers, key=lambda instance: instance["hostname"])["id"]
    return cloud.inside(cloud.machine_id(str(host)), user, argv)
