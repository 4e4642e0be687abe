"""Boots and shuts down instances and hosts, with one supervising thread for each."""

import logging
import os
import select
import shutil
import signal
import subprocess
import threading
import time
import tty
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from moto.ec2.models import ec2_backends

from .. import cgroups
from ..closed_subnets import is_closed
from ..constants import ACCOUNT_ID, SYSTEM_PATH
from ..ec2.types import Instance, Machines
from ..errors import CloudError
from ..folder import Folder, host_id
from ..images import Images
from . import disks
from .guests import Guests
from .image import baked_form
from .link import link_settings

log = logging.getLogger(__name__)

_CONSOLE_BYTES = 65536
_SHUTDOWN_SECONDS = 120
_KILL_SECONDS = 50
# Of a reboot. Slurm tells boots apart by whole seconds, and no real machine is back within one.
_FIRMWARE_SECONDS = 5


@dataclass(slots=True)
class _Machine:
    """The state that persists across an instance's boots."""

    console: bytes = b""
    hostname: str = ""
    keys: tuple[str, str, str] | None = None
    # Asks its system to shut down. If there is none, the power is cut at once.
    shut_down: Callable[[], None] | None = None
    turn: threading.Lock = field(default_factory=threading.Lock)
    off: threading.Event = field(default_factory=threading.Event)
    # The latest boot has ended. The next does not begin while its disk is being copied.
    down: threading.Event = field(default_factory=threading.Event)
    copying: threading.Lock = field(default_factory=threading.Lock)


class Runner(Machines):
    def __init__(
        self,
        folder: Folder,
        image: str,
        images: Images,
        authority: bytes,
        keys_for: Callable[[str, str, str], tuple[str, str, str]],
        halted: Callable[[str, str], None],
        guests: Guests | None = None,
    ) -> None:
        # Called on the instance's own thread, which waits for it.
        self.before_boot: Callable[[], None] = lambda: None
        # The on-premises hosts: each one's address, by its name.
        self.hosts: dict[str, str] = {}
        # Where an instance that has these tags finds a stand-in for its instance store.
        self.store_paths: dict[frozenset[tuple[str, str]], str | None] = {}
        self._folder = folder
        self._images = images
        self._keys_for = keys_for
        self._halted = halted
        self._guests = guests
        self._machines: dict[str, _Machine] = {}
        self._layers = f"{folder.path / 'layer'}:{image}"
        self._host_layers = f"{folder.path / 'layer'}:{baked_form(image)}"
        disks.write_shared_layer(folder.path / "layer")
        disks.trust(folder.path / "layer", image, authority)
        disks.write_closed_layer(folder.path / "closed")
        folder.exports.mkdir()

    def power_on(self, instance: Instance) -> None:
        machine = self._machines.setdefault(instance.id, _Machine())
        machine.off = threading.Event()
        threading.Thread(
            target=self._run, args=(instance, machine, machine.off), daemon=True
        ).start()

    def power_off(self, instance: Instance, *, keep_disk: bool) -> None:
        shut_down = None
        if keep_disk and self._guests and self._guests.include(instance):
            shut_down = partial(self._guests.press_power_button, instance)
        self._switch_off(instance, shut_down, keep_disk=keep_disk)

    def shut_down(self, instance: Instance) -> None:
        """A guest, and a machine whose systemd has not started, just lose their power."""
        pid = cgroups.init_pid(self._folder.cgroup / instance.id)
        self._switch_off(instance, partial(_ask_to_power_off, pid) if pid else None)

    def is_on(self, instance_id: str) -> bool:
        return (self._folder.cgroup / instance_id).exists()

    def wait_until_off(self, instance_id: str) -> None:
        """power_off only asks for it, and the machine answers for a moment more."""
        deadline = time.monotonic() + _KILL_SECONDS
        while self.is_on(instance_id):
            if time.monotonic() > deadline:
                raise CloudError(f"{instance_id} does not end. See {self._folder.log}.")
            time.sleep(0.01)

    def start_host(self, name: str, address: str) -> None:
        self.hosts[name] = address
        threading.Thread(target=self._run_host, args=(name, address), daemon=True).start()

    def console(self, instance: Instance) -> str:
        return self._machines.get(instance.id, _Machine()).console.decode(errors="replace")

    def hostname(self, instance: Instance) -> str:
        machine = self._machines.get(instance.id, _Machine())
        try:
            names = (self._folder.instance(instance.id) / "disk/etc/hostname").read_text()
            machine.hostname = "".join(names.split()[-1:])  # A guest adds each new one.
        except OSError:
            log.debug("%s has no disk", instance.id)
        return machine.hostname or f"ip-{instance.address.replace('.', '-')}"

    def capture(self, instance: Instance, image_id: str, *, reboot: bool) -> None:
        """Copy an instance's disk to an image layer. Raises OSError if the disk disappears."""
        layer, machine = self._folder.image_layer(image_id), self._machines.get(instance.id)
        layer.parent.mkdir(exist_ok=True)
        if not machine:  # It has never booted.
            layer.mkdir()
            return
        if self._guests and self._guests.include(instance):
            raise OSError("The local cloud makes no image of a guest.")
        with machine.copying:
            if reboot and (pid := cgroups.init_pid(self._folder.cgroup / instance.id)):
                os.kill(pid, signal.SIGRTMIN + 5)  # systemd's signal for a clean reboot.
                machine.down.wait(_SHUTDOWN_SECONDS)
            disks.copy_disk(self._folder.instance(instance.id) / "disk", layer)

    def _switch_off(
        self, instance: Instance, shut_down: Callable[[], None] | None, *, keep_disk: bool = False
    ) -> None:
        if machine := self._machines.get(instance.id):
            self.hostname(instance)
            machine.shut_down = shut_down
            machine.off.set()
            if not keep_disk:
                threading.Thread(
                    target=self._discard, args=(instance, machine), daemon=True
                ).start()

    def _discard(self, instance: Instance, machine: _Machine) -> None:
        with machine.turn:
            shutil.rmtree(self._folder.instance(instance.id), ignore_errors=True)

    def _run_host(self, name: str, address: str) -> None:
        machine, machine_id = _Machine(), host_id(name)
        try:
            disks.write_host_layer(self._folder.instance(machine_id) / "disk", name, address)
            self.before_boot()
            settings = {"LAYERS": self._host_layers, **link_settings(address)}
            while (
                self._run_machine(machine_id, _namespaces(), settings, machine, machine.off)
                == -signal.SIGHUP
            ):
                log.info("%s reboots", name)
                machine.off.wait(_FIRMWARE_SECONDS)
        except Exception:
            log.exception("%s could not boot", name)
        log.info("%s halted. Its console ends: %r", name, machine.console[-600:])
        shutil.rmtree(self._folder.instance(machine_id), ignore_errors=True)
        del self.hosts[name]

    def _run(self, instance: Instance, machine: _Machine, off: threading.Event) -> None:
        region, home = instance.subnet.region, self._folder.instance(instance.id)
        with machine.turn:
            try:
                if not home.exists() and not off.is_set():
                    profile = instance.template.get("IamInstanceProfile", {})
                    name = profile.get("Arn") or profile.get("Name")
                    machine.keys = self._keys_for(region, name, instance.id) if name else None
                    disks.write_own_layer(home / "disk", instance)
                self.before_boot()
                # The kernel ends a namespace's PID 1 with HUP for a reboot, and INT for a halt.
                while (
                    not off.is_set() and self._boot(instance, home, machine, off) == -signal.SIGHUP
                ):
                    log.info("%s reboots", instance.id)
                    off.wait(_FIRMWARE_SECONDS)
            except Exception as error:
                log.exception("%s could not boot", instance.id)
                machine.console += f"{error}\n".encode()
        if not off.is_set():
            log.info("%s halted. Its console ends: %r", instance.id, machine.console[-600:])
            self._halted(region, instance.id)

    def _boot(self, instance: Instance, home: Path, machine: _Machine, off: threading.Event) -> int:
        region, image = instance.subnet.region, self._images.by_id[instance.template["ImageId"]]
        layers = [str(self._folder.image_layer(layer_id)) for layer_id in image.layers]
        is_guest = bool(self._guests and self._guests.include(instance))
        closed = not is_guest and is_closed(region, instance.subnet.id)
        with machine.copying:
            machine.down.clear()
            public_keys = _public_keys(region, instance)
            disks.write_metadata(
                home / "disk", instance, region, machine.keys, public_keys, is_closed=closed
            )
        link = link_settings(instance.address, instance.subnet.vpc_addresses)
        if self._guests and is_guest:
            qemu = self._guests.command(instance, image.architecture, layers)
            command = [*cgroups.joining(self._folder.cgroup / instance.id), *qemu]
            return self._run_machine(instance.id, command, link, machine, off)
        layers[:0] = [str(self._folder.path / "closed")] * closed
        settings = {"LAYERS": ":".join([*layers, self._layers]), **link}
        if instance.hardware.instance_store_gb and not instance.lacks_devices:
            for tags, path in self.store_paths.copy().items():
                if path and tags <= instance.tags.items():
                    settings["STORE_PATH"] = path
        return self._run_machine(instance.id, _namespaces(), settings, machine, off)

    def _run_machine(
        self,
        machine_id: str,
        command: list[str],
        settings: dict[str, str],
        machine: _Machine,
        off: threading.Event,
    ) -> int:
        """Run a machine whose disk is ready, until it ends or is switched off."""
        cgroup = self._folder.cgroup / machine_id
        cgroup.mkdir()
        reader, console = os.openpty()
        tty.setraw(console)
        process = subprocess.Popen(
            command,
            cwd=self._folder.instance(machine_id),
            env={
                "PATH": SYSTEM_PATH,
                "CGROUP": str(cgroup),
                "CONSOLE": os.ttyname(console),
                "EXPORTS": str(self._folder.exports),
                **settings,
            },
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
        )

        def watch(until: Callable[[], bool]) -> None:
            while not until():
                if select.select([reader], [], [], 0.1)[0]:
                    machine.console = (machine.console + os.read(reader, 65536))[-_CONSOLE_BYTES:]
                elif process.poll() is not None:
                    break

        try:
            watch(off.is_set)
            if off.is_set() and (shut_down := machine.shut_down):
                shut_down()
                deadline = time.monotonic() + _SHUTDOWN_SECONDS
                watch(lambda: not machine.shut_down or time.monotonic() > deadline)
        finally:
            cgroups.remove(cgroup)
            process.kill()
            os.close(reader)
            os.close(console)
            machine.down.set()
        return process.wait()


def _ask_to_power_off(systemd: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(systemd, signal.SIGRTMIN + 4)


def _namespaces() -> list[str]:
    uptime = int(time.clock_gettime(time.CLOCK_BOOTTIME))
    kinds = ("--pid", "--mount", "--uts", "--ipc", "--net", "--time", f"--boottime=-{uptime}")
    return ["unshare", "--fork", "--kill-child", *kinds, "bash", str(disks.HERE / "boot.sh")]


def _public_keys(region: str, instance: Instance) -> list[str]:
    name = instance.template.get("KeyName", "")
    pair = ec2_backends[ACCOUNT_ID][region].key_pairs.get(name)
    return [f"{' '.join(pair.public_key.split()[:2])} {name}"] if pair else []
