"""A whole simulated cluster. It checks the invariants after every step."""

import json
import logging
import random
import tempfile
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from slurmtide.config.export import export_config
from slurmtide.config.loader import load_config
from slurmtide.contracts.commands import FleetCommand, RollCommand, WarmCommand
from slurmtide.localcloud.ec2.model import Delays, Ec2
from slurmtide.localcloud.ec2.price_list import get_products
from slurmtide.localcloud.errors import ApiError
from slurmtide.localcloud.faults import Faults, parse_options
from slurmtide.runtime.aws.dns import HostedZone
from slurmtide.runtime.aws.ec2 import Ec2 as Ec2Adapter
from slurmtide.runtime.aws.events import EventQueue
from slurmtide.runtime.aws.pricing import Pricing
from slurmtide.runtime.aws.table import Table
from slurmtide.runtime.commands import CommandError, CommandTimeoutError
from slurmtide.runtime.controller.apply.removals import remove_unused_partitions
from slurmtide.runtime.controller.apply.retired_nodes import retired_nodes, retired_queues, spent_in
from slurmtide.runtime.controller.apply.slurm_conf import slurm_conf
from slurmtide.runtime.controller.ha.job_guard import protect_starting_jobs
from slurmtide.runtime.controller.rpc.status_text import format_status
from slurmtide.runtime.controller.rpc.why.waiting import WaitingJob, explain_start, explain_wait
from slurmtide.runtime.manager.execution.executor import EXPECTED_ERRORS
from slurmtide.runtime.manager.loop import Manager
from slurmtide.runtime.manager.meter import Meter
from slurmtide.runtime.manager.services import Services
from slurmtide.runtime.manager.status import status_document
from slurmtide.runtime.settings import Retired, parse_settings
from slurmtide.runtime.slurm.client import Slurm
from slurmtide.runtime.slurm.ended_jobs import EndedJobs
from slurmtide.runtime.slurm.reasons import is_the_managers

from . import aws, scontrol
from .hosts import Hosts
from .invariants import Invariants, most_prewarmed, pool_of_node
from .metering import Accounts, NoMeter
from .slurm import SlurmModel

log = logging.getLogger(__name__)

START = 1_800_000_000.0


class Crash(BaseException):
    """kill -9: no handler in the manager sees it."""


@cache
def settings_for(text, template_version="1"):
    """The settings document that a deploy of this YAML would write, and its slurm.conf."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cluster.yaml")
        path.write_text(f"name: sim\nregion: us-east-1\n{text}")
        config = load_config(path)
    keys = {pool.template_key(market) for pool in config.pools() for market in pool.markets}
    resources = {
        "table": "table",
        "hosted_zone_id": "zone",
        "events_queue_url": "queue",
        "subnets": {zone: f"subnet-{zone}" for zone in aws.zones_of(config)},
        "state_addresses": {},
        "controllers": [{"name": "controller-1", "zone": "us-east-1a", "address": "10.0.0.4"}],
        "launch_templates": {key: {"id": f"lt-{key}", "version": template_version} for key in keys},
        "placement_groups": {
            str(pool.id): {zone: f"{pool.id}-{zone}" for zone in pool.zones}
            for pool in config.pools()
            if pool.placement_group
        },
    }
    document = {"format": 1, "config": export_config(config, derived=True), "resources": resources}
    settings = parse_settings(document | {"regions": dict.fromkeys(config.regions, resources)})
    settings = replace(settings, key=f"settings/{zlib.crc32(text.encode())}-{template_version}")
    return settings, slurm_conf(settings)


class Simulation:
    def __init__(self, text, seed=0, boot_seconds=8, slowest_call=0, folder=None):
        """With a folder for the records, cost is metered."""
        self.text = text
        self.settings, conf = settings_for(text)
        self.now = START
        self.random = random.Random(seed)
        self.faults = Faults(self.clock)
        self.invariants = Invariants(self)
        version = self.settings.config.slurm.release.version
        self.slurm = SlurmModel(conf, version, self.clock, self._wake, self.invariants.job_evicted)
        self.hosts = Hosts(self, boot_seconds)
        self.slurm.on_start = self.hosts.start_job
        self.dependencies = aws.Dependencies(self.settings.config, self.clock)
        self.ec2 = Ec2(self.dependencies, self.hosts, self.faults, self.clock, Delays(2, 3), seed)
        self.configs, self.pools = {}, {}  # Of every deploy so far.
        self._provide(self.settings)
        self.table, self.zone = aws.DynamoDb(), aws.Route53()
        self.calls, self.consoles, self.launched = Counter(), {}, {}
        self.events = []
        self.cost = folder and Accounts(self, folder)
        if self.cost:
            self.slurm.on_end = lambda job: self.cost.log_job(scontrol.logged_line(job))
        self.harmed = set()  # Instances that really are sick or gone, by no doing of the manager's.
        self.slurm_trouble = lambda argv: None  # May raise, or return what the command prints.
        self.crash_when = lambda name, after: False
        self.after_step = lambda simulation: None
        self.down_seconds = 1
        self._slowest_call = slowest_call
        self.manager, self._work, self._pass_at, self._restart_at = None, [], START, START
        self.slurm_answered_at = self._promised_at = START
        self._polling = None
        self.condemned = set()  # Instances that the manager has tried to end.
        self.refused = set()  # Instances that EC2 would not start.
        self.strays = Counter()  # Instances that a test has launched itself, by pool.

    def clock(self):
        return self.now

    @property
    def elapsed(self):
        return self.now - START

    def submit(self, *arguments, **options):
        return self.slurm.submit(*arguments, **options)

    def fault(self, kind, *words):
        """As `slurmtide local fault`."""
        log.info("FAULT %s %s", kind, " ".join(words))
        options = parse_options(kind, words)
        if "instance" in options:
            self.harmed.add(options["instance"])
        if "instance" in options and kind != "impair":
            self.ec2.strike(
                kind, self.ec2.instances[options["instance"]], int(options.get("notice", 120))
            )
        else:
            self.faults.add(kind, options)

    def break_slurm(self, seconds, *, only="", printing=None):
        until = self.now + seconds

        def trouble(argv):
            if self.now < until and only in " ".join(argv):
                if printing is None or "show" not in argv:
                    raise CommandTimeoutError("scontrol gave no answer")
                return printing
            return None

        self.slurm_trouble = trouble

    def crash(self, seconds=None):
        log.info("CRASH")
        self.manager, self._work = None, []
        self._restart_at = self.now + (self.down_seconds if seconds is None else seconds)

    def damage(self, kind, id_, data):
        """As a slip in DynamoDB's console. The manager meets it at its next start."""
        log.info("DAMAGE %s %s: %s", kind, id_, data)
        key = {"kind": {"S": kind}, "id": {"S": id_}}
        self.table.items[kind, id_] = key | {"format": {"N": "1"}, "data": {"S": data}}

    def deploy(self, text=None, template_version="1", release=""):
        """What the stacks and the controller's agent do with a changed file."""
        self.text = text or self.text
        settings = replace(settings_for(self.text, template_version)[0], runtime=release)
        # What was on its way under the old settings may be of no use under the new.
        self.strays.update(pool_of_node(n.name) for n in self.slurm.nodes.values() if n.is_wanted)
        self.strays.update({p.id: most_prewarmed(p) for p in self.settings.config.pools()})
        self._provide(settings)
        self._apply(settings)

    def _provide(self, settings):
        self.configs[settings.key] = settings.config
        self.dependencies.templates |= aws.Dependencies(settings.config, self.clock).templates
        for groups in settings.resources.placement_groups.values():
            self.ec2.placement_groups.update(groups.values())
        for pool in settings.config.pools():
            self.pools[pool.id] = max(pool, self.pools.get(pool.id, pool), key=lambda p: p.max)

    def _spent(self):
        return spent_in(status_document(self.manager, self.now)) if self.manager else ()

    def _apply(self, settings):
        change = self.settings, replace(settings, retired=(), retired_queues=()), self._spent()
        retired, queues = retired_nodes(*change), tuple(retired_queues(*change))
        earlier = tuple(Retired(key, self.configs[key], nodes) for key, nodes in retired.items())
        settings = replace(settings, retired=earlier, retired_queues=queues)
        try:
            remove_unused_partitions(
                Slurm(partial(scontrol.run, self.slurm)), conf := slurm_conf(settings)
            )
        except CommandError as error:  # Something has named a node since the manager's last pass.
            assert settings.key == self.settings.key, f"6: a deploy is refused: {error}"  # noqa: PT017
            return
        self.settings = settings
        log.info("APPLY %s, retired: %s", settings.key, retired)
        self.slurm.reconfigure(conf, settings.config.slurm.release.version)
        for name in self.invariants.admin_drains.keys() - self.slurm.nodes.keys():
            del self.invariants.admin_drains[name]
        self.crash(1)

    def fleet(self, command):
        self.invariants.fleet_command(command)
        verb, _, queue = command.partition(":")
        rolled = (pool for pool in self.settings.config.pools() if pool.id.queue == queue)
        self.strays.update({pool.id: most_prewarmed(pool) for pool in rolled})
        typed = FleetCommand(verb.removesuffix("-now"), now=verb == "stop-now")
        self.manager.handle_command(RollCommand(queue) if queue else typed)
        self._wake()

    def warm(self, *arguments):
        self.manager.handle_command(WarmCommand(*arguments))
        self._wake()

    def stopped(self):
        return [each for each in self.ec2.instances.values() if each.state == "stopped"]

    def live(self):
        return [
            each for each in self.ec2.instances.values() if each.state in ("pending", "running")
        ]

    def is_between_passes(self):
        """Slurm has no compare-and-swap, so a change that races with one of ours can be lost."""
        return all(work is self._polling for _, work in self._work)

    def instance_of(self, job):
        return job.nodes[0].instance

    def events_of(self, kind):
        return [each for each in self.events if each["event"] == kind]

    def document(self):
        return json.loads(json.dumps(status_document(self.manager, self.now)))

    def status(self):
        return "\n".join(format_status(status_document(self.manager, self.now), self.now))

    def why(self, job):
        (seen,) = (each for each in Slurm(self._run_slurm).jobs() if each.id == str(job.id))
        if seen.is_starting:
            return "\n".join(explain_start(self.document(), seen, self.now))
        waiting = WaitingJob(seen, Slurm(self._run_slurm), self.document(), self.now)
        return "\n".join(explain_wait(waiting))

    def run(self, seconds):
        for _ in range(seconds):
            self.step()

    def run_until(self, condition, limit=600):
        """Returns the seconds that it took."""
        began = self.now
        while not condition():
            assert self.now - began < limit, f"not so after {limit} s:\n{self.describe()}"
            self.step()
        return self.now - began

    def run_until_state(self, state, *jobs, limit=600):
        return self.run_until(lambda: all(job.state == state for job in jobs), limit)

    def describe(self):
        nodes = [
            f"{n.name} {n.state} {n.reason} {n.instance}"
            for n in list(self.slurm.nodes.values())[:30]
        ]
        jobs = [
            f"job {j.id} x{j.size} {j.partition} {j.state} {j.comment}"
            for j in self.slurm.jobs[:30]
        ]
        instances = [f"{i.id} {i.hardware.name} {i.state}" for i in self.ec2.existing()[:30]]
        return "\n".join(
            [
                f"at {self.elapsed:.0f} s",
                *nodes,
                *jobs,
                *instances,
                self.status() if self.manager else "",
            ]
        )

    def step(self):
        """One second: the world moves, and the manager does all that is due."""
        self.now += 1
        log.debug("-- %.0f s", self.elapsed)
        self.ec2.advance()
        self.hosts.tick()
        self.slurm.tick()
        if self.manager is None and self.now >= self._restart_at:
            self.manager, self._pass_at = self.new_manager("i-controller", self._submit), self.now
        try:
            for _ in range(6 if self.manager else 0):  # A real pass takes a fraction of a second.
                self._run_due_work()
                if self.now < self._pass_at:
                    break
                view = self.manager.run_pass()
                self._pass_at = self.now + self.manager.seconds_to_next_pass()
                self._promised_at = self._pass_at if view else self._promised_at
        except Crash:
            self.crash()
        if self.now > self._promised_at + 3 and self.now % 2 == 0:  # As the supervisor does.
            with suppress(CommandError):
                protect_starting_jobs(Slurm(self.ask_slurm))
        self.invariants.check()
        self.after_step(self)
        if (
            self.now % 5 == 0
            and (self.settings.retired or self.settings.retired_queues)
            and self._spent()
        ):
            self._apply(self.settings)

    def new_manager(self, holder, submit):
        def client(service, answer, *region):
            return aws.Client(service, answer, self.faults, self._guard, *region)

        ec2 = {
            region: client("ec2", partial(aws.answer_ec2, self.ec2, region), region)
            for region in self.settings.config.all_regions
        }
        slurm, table = Slurm(self._run_slurm), Table(client("dynamodb", self.table.answer), "table")
        meter = NoMeter()
        if self.cost:
            prices = client(
                "pricing", lambda _, request: get_products(self.ec2, "us-east-1", request)
            )
            pricing = {region: Pricing(prices, each, region) for region, each in ec2.items()}
            log = EndedJobs(self.cost.ended_jobs, 2000)
            config, store = self.settings.config, self.cost.store
            meter = Meter(config, slurm, table, pricing, store, log, self.clock)
        services = Services(
            slurm=slurm,
            meter=meter,
            ec2={region: Ec2Adapter(each, "sim") for region, each in ec2.items()},
            table=table,
            zone=HostedZone(client("route53", self.zone.answer), "zone", "sim.internal"),
            events=EventQueue(client("sqs", self.dependencies.answer_sqs), "queue"),
            keep_console=lambda node, instance, text: self.consoles.update({instance: text}),
            report=lambda entries: self.events.extend(json.loads(json.dumps(list(entries)))),
            clock=self.clock,
            rng=self.random,
        )
        manager = Manager(self.settings, services, holder, submit, self._wake)
        note = manager.errors.failed

        def failed(what, error, now):
            # The daemon survives its own bugs. A test must not.
            if not isinstance(error, EXPECTED_ERRORS):
                raise error
            return note(what, error, now)

        manager.errors.failed = failed
        return manager

    def _wake(self):
        self._pass_at = self.now

    def _submit(self, work):
        delay = self.random.choice([0, 0, 0, self.random.randint(0, self._slowest_call)])
        self._work.append((self.now + delay, work))

    def _run_due_work(self):
        due = [each for each in self._work if each[0] <= self.now]
        self._work = [each for each in self._work if each[0] > self.now]
        self.random.shuffle(due)
        for _, work in due:
            try:
                work()
            except aws.WouldBlock:
                self._polling = work
                self._work.append((self.now + 1, work))

    def ask_slurm(self, argv):
        printed = self.slurm_trouble(argv)
        return scontrol.run(self.slurm, argv) if printed is None else printed

    def _run_slurm(self, argv):
        if (printed := self.slurm_trouble(argv)) is not None:
            return printed
        if "show" in argv or argv[0] == "squeue":
            self.slurm_answered_at = self.now
            return scontrol.run(self.slurm, argv)
        if "state=drain" in argv:
            assert is_the_managers(argv[-1][len('reason="') : -1]), f"4: {argv} reads as an admin's"
        return self._guard(argv[1], lambda: scontrol.run(self.slurm, argv))

    def _guard(self, name, call, instance_ids=()):
        """Around every effect, the manager may die."""
        if name == "ReceiveMessage" and not self.dependencies.messages:
            return call()
        self.calls[name] += 1
        self.condemned.update(instance_ids if name == "TerminateInstances" else ())
        if self.crash_when(name, False):
            raise Crash
        try:
            return call()
        except ApiError:
            self.refused.update(instance_ids if name == "StartInstances" else ())
            raise
        finally:
            if name == "CreateFleet":
                self.launched |= self.ec2.instances
            if self.crash_when(name, True):
                raise Crash
