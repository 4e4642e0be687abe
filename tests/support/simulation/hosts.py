"""What runs on a simulated instance: it reads its name from the table, boots, and registers."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass

from slurmtide.contracts.health import Health
from slurmtide.localcloud.ec2.types import Machines
from slurmtide.runtime.aws.table import Table
from slurmtide.runtime.commands import CommandError


@dataclass
class Host:
    ready_at: float
    name: str = ""
    may_be_kept: bool = False
    joined: bool = False
    warmed_at: float | None = None
    confirm_at: float = math.inf


class Hosts(Machines):
    def __init__(self, simulation, boot_seconds):
        self.running = {}
        self.ever_joined = set()
        self.boot_seconds = boot_seconds
        self.start_seconds = None  # Of an instance that has been stopped, if that is quicker.
        self.ever_warming = set()
        self._has_disk = set()
        self.failing_types = set()  # Their boot scripts fail.
        self.failure = {}  # What those report.
        self.small_types = set()  # They report too little memory.
        self._simulation = simulation

    def power_on(self, instance):
        seconds = (instance.id in self._has_disk and self.start_seconds) or self.boot_seconds
        self.running[instance.id] = Host(self._simulation.now + seconds)

    def power_off(self, instance, *, keep_disk):
        self._has_disk.add(instance.id)
        self.running.pop(instance.id, None)
        self._simulation.slurm.falls_silent(instance.id)

    def console(self, instance):
        return f"the console of {instance.id}"

    def reboot(self, instance_id, seconds):
        host = self.running[instance_id]
        node = self._simulation.slurm.nodes[host.name]
        node.down, node.reason, node.reason_by = True, "Reboot requested : reboot issued", "slurm"
        node.flags |= {"REBOOT_ISSUED", "NOT_RESPONDING"}
        node.since = self._simulation.now
        self.running[instance_id] = Host(self._simulation.now + seconds)

    def report(self, instance_id, *health, **more):
        """What a node's own checks have found. With nothing, it is well again."""
        item = asdict(Health(*health, **more))
        Table(_Direct(self._simulation.table), "table").put("health", instance_id, item)

    def start_job(self, job):
        simulation, node = self._simulation, job.nodes[0]
        if job.kills and node.instance in self.running:
            simulation.harmed.add(node.instance)
            if job.kills == "instance":
                simulation.fault("kill", f"instance={node.instance}")
            else:
                simulation.slurm.falls_silent(node.instance)

    def tick(self):
        simulation = self._simulation
        for instance_id, host in self.running.items():
            if simulation.now >= host.confirm_at:
                self._confirm(instance_id, host)
            if host.joined:
                continue
            reachable = not simulation.faults.active("error", service="dynamodb", action="GetItem")
            binding = _binding(simulation.table, instance_id) if reachable else None
            is_bound = binding and binding.get("state") == "active"
            if binding and binding.get("state") == "warming" and not host.warmed_at:
                self._warm_up(instance_id, host)
            if is_bound and not host.name:
                host.name = binding["node"]
                host.may_be_kept = bool(simulation.configs[binding["settings"]].health.keep_failed)
            may_join = is_bound or not (reachable or host.may_be_kept)
            if host.name and simulation.now >= host.ready_at and may_join:
                self._finish(instance_id, host)

    def _warm_up(self, instance_id, host):
        simulation = self._simulation
        self.ever_warming.add(instance_id)
        if simulation.now < host.ready_at:
            return
        if simulation.ec2.instances[instance_id].hardware.name in self.failing_types:
            self._finish(instance_id, host)
        else:
            host.warmed_at = simulation.now
            Table(_Direct(simulation.table), "table").put("warmed", instance_id, {})

    def _finish(self, instance_id, host):
        simulation = self._simulation
        kind, host.joined = simulation.ec2.instances[instance_id].hardware.name, True
        if kind in self.failing_types:
            host.name = ""
            simulation.harmed.add(instance_id)
            Table(_Direct(simulation.table), "table").put("boot-failure", instance_id, self.failure)
        else:
            self.ever_joined.add(instance_id)
            simulation.harmed.update([instance_id] if kind in self.small_types else [])
            simulation.slurm.register(host.name, instance_id, too_small=kind in self.small_types)
            self._announce(instance_id, host)

    def _announce(self, instance_id, host):
        """This and the next are runtime/node/registration.py."""
        argv = ["scontrol", "update", f"NodeName={host.name}", f"InstanceId={instance_id}"]
        try:
            self._simulation.ask_slurm(argv)
        except CommandError:
            host.confirm_at = self._simulation.now + 10

    def _confirm(self, instance_id, host):
        node, host.confirm_at = self._simulation.slurm.nodes.get(host.name), math.inf
        if node and node.is_up and not node.instance_id:
            self._announce(instance_id, host)


def _binding(table, instance_id):
    with suppress(ValueError):
        return table.data("binding", instance_id)
    return None


class _Direct:
    def __init__(self, table):
        self.put_item = lambda **request: table.answer("PutItem", request)
