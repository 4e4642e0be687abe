"""Carries actions out, and reports what AWS answered to the inventory."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from ....contracts import items
from ....contracts.health import Health
from ...aws.clients import AWS_ERRORS
from ...aws.instances import Event
from ...slurm.client import Slurm
from ...slurm.nodelists import fold
from .. import actions
from ..actions import Effect, PeriodicTask, grouped
from ..event_log import entry
from ..inventory import Inventory
from ..record_store import RecordStore
from ..records import BindingState
from ..rules.diagnosis import boot_failure
from ..services import Services
from .instance_effects import InstanceEffects

log = logging.getLogger(__name__)


def update_jobs(slurm: Slurm, updates: Iterable[actions.UpdateJob]) -> None:
    pairs = (((u.comment, u.may_requeue, u.is_rest_of_array), u.handle) for u in updates)
    for (comment, requeue, is_rest_of_array), handles in grouped(pairs):
        flag = [] if requeue is None else [f"requeue={int(requeue)}"]
        update = slurm.update_waiting_tasks if is_rest_of_array else slurm.update_jobs
        update(handles, f"admincomment={comment}", *flag)


class Effects:
    def __init__(self, services: Services, store: RecordStore, inventory: Inventory) -> None:
        self._services = services
        self._store = store
        self._inventory = inventory
        instances = InstanceEffects(services, store, inventory)
        self._handlers: dict[type, Callable[[Any], None]] = {
            actions.Launch: instances.launch,
            actions.Terminate: instances.terminate,
            actions.Stop: instances.stop,
            actions.Start: instances.start,
            actions.KeepConsole: instances.keep_consoles,
            actions.SetState: self._set_states,
            actions.Disable: self._disable,
            actions.UpdateJob: self._update_jobs,
            actions.FailNodes: self._fail_nodes,
            actions.Hurry: self._hurry,
            actions.HoldJob: self._hold,
            actions.Requeue: self._requeue,
            actions.Signal: self._signal,
            actions.SetNames: self._set_names,
            actions.SetWeight: self._set_weights,
            actions.SetIdleTimer: self._set_idle_timers,
            actions.Listing: instances.run_listing,
            PeriodicTask: self._run_periodic_task,
        }

    def perform(self, batch: Sequence[Effect]) -> None:
        """The actions of a batch are of one type."""
        self._handlers[type(batch[0])](batch)

    def _set_states(self, batch: Sequence[actions.SetState]) -> None:
        pairs = (((action.state, action.reason), action.node) for action in batch)
        for (state, reason), nodes in grouped(pairs):
            self._set_state(nodes, state, reason)

    def _set_state(self, nodes: list[str], state: str, reason: str | None = None) -> None:
        self._services.slurm.set_state(nodes, state, reason)
        log.info("%s %s %s", state, fold(nodes), reason or "")

    def _disable(self, batch: Sequence[actions.Disable]) -> None:
        pairs = ((reason, node) for action in batch for node, reason in action.reasons)
        for reason, nodes in grouped(pairs):
            self._set_state(nodes, "drain", reason)

    def _update_jobs(self, batch: Sequence[actions.UpdateJob]) -> None:
        update_jobs(self._services.slurm, batch)

    def _fail_nodes(self, batch: Sequence[actions.FailNodes]) -> None:
        for action in batch:
            self._update_jobs(self._still_to_mark(action.jobs))
            self._services.slurm.give_address(action.unnamed)
            # DOWN requeues at once. A forced power-down alone would leave the jobs COMPLETING.
            for reason, nodes in grouped((reason, node) for node, reason in action.reasons):
                self._set_state(nodes, "down", reason or "down")
            self._services.slurm.set_state(action.power_down, "power_down_force")
            if action.jobs:
                log.info("requeued: jobs=%s", ",".join(job.handle for job in action.jobs))

    def _still_to_mark(self, jobs: Sequence[actions.UpdateJob]) -> Sequence[actions.UpdateJob]:
        """A --no-requeue job that has begun since the pass must not be made requeueable."""
        if not any(job.may_requeue for job in jobs):
            return jobs
        begun = {job.handle for job in self._services.slurm.jobs("--states=RUNNING")}
        return [job for job in jobs if not (job.may_requeue and job.handle in begun)]

    def _hurry(self, batch: Sequence[actions.Hurry]) -> None:
        handles = (handle for action in batch for handle in action.handles)
        self._services.slurm.update_jobs(handles, "starttime=now")

    def _hold(self, batch: Sequence[actions.HoldJob]) -> None:
        self._services.slurm.hold(action.handle for action in batch)

    def _requeue(self, batch: Sequence[actions.Requeue]) -> None:
        self._update_jobs([action.job for action in batch])
        handles = [action.job.handle for action in batch]
        self._services.slurm.requeue_running(handles)
        log.info("requeued before a Spot interruption: jobs=%s", ",".join(handles))

    def _signal(self, batch: Sequence[actions.Signal]) -> None:
        for name, handles in grouped((action.name, action.job.handle) for action in batch):
            self._services.slurm.signal(handles, name)
            log.info("sent %s: jobs=%s", name, ",".join(handles))

    def _set_names(self, batch: Sequence[actions.SetNames]) -> None:
        changes, published = dict(batch[0].addresses), self._inventory.facts.names or {}
        self._inventory.set(names=None)  # If this fails, the zone must be read again.
        self._services.zone.change(changes)
        names = {**published, **changes}
        self._inventory.set(names={name: address for name, address in names.items() if address})

    def _set_weights(self, batch: Sequence[actions.SetWeight]) -> None:
        for action in batch:
            self._services.slurm.set_weight(action.nodes, action.weight)
            log.info("by its price, %s weighs %d", fold(action.nodes), action.weight)

    def _set_idle_timers(self, batch: Sequence[actions.SetIdleTimer]) -> None:
        self._store.write()  # Only the request tells the next manager to turn the timer on again.
        for action in batch:
            self._inventory.mark_polled(str(replace(action, is_on=not action.is_on)), 0)
            self._services.slurm.set_idle_timer(action.nodes, is_on=action.is_on)
            self._inventory.mark_polled(str(action), self._services.clock())

    def _record_events(self, events: list[Event]) -> None:
        for event in events:
            self._inventory.record_event(event)
        self._services.meter.record_events(events)

    def _read_health(self) -> None:
        reports, bindings = self._services.table.all(items.HEALTH), self._store.records.binding
        bound = (bindings[key] for key in reports if key in bindings)
        nodes = {b.id: b.node for b in bound if b.state is BindingState.ACTIVE}
        healths = {key: Health.of(reports[key]) for key in nodes}
        self._services.report(
            entry(
                "health-check",
                f"{nodes[key]} fails its health check: {health.code}: it {health.text}",
                node=nodes[key],
                instance=key,
                code=health.code,
            )
            for key, health in self._inventory.reported(healths, self._services.clock()).items()
        )
        self._services.table.delete_many((items.HEALTH, key) for key in reports if key not in nodes)

    def _read_warm_ups(self) -> None:
        warming = {each.id for each in self._store.records.bindings_in(BindingState.WARMING)}
        if warming or self._inventory.facts.warmed:
            reports = self._services.table.all(items.WARMED)
            self._inventory.warmed(warming.intersection(reports))
            # The next manager needs a report until the binding in the table has moved on.
            if self._store.is_written:
                self._services.table.delete_many((items.WARMED, k) for k in {*reports} - warming)

    def _run_periodic_task(self, batch: Sequence[PeriodicTask]) -> None:
        (task,), services, inventory = batch, self._services, self._inventory
        inventory.mark_polled(task, services.clock())
        try:
            match task:
                case PeriodicTask.BOOT_FAILURES:
                    reported = services.table.all(items.BOOT_FAILURE)
                    codes = {key: boot_failure(report) for key, report in reported.items()}
                    inventory.failed_to_boot(codes)
                    services.table.delete_many((items.BOOT_FAILURE, key) for key in reported)
                    self._read_warm_ups()
                case PeriodicTask.HEALTH:
                    self._read_health()
                case PeriodicTask.EVENTS:
                    services.events.receive(self._record_events)
                case PeriodicTask.NAMES:
                    inventory.set(names=services.zone.read())
                case PeriodicTask.LEASE:
                    self._store.renew()
                case PeriodicTask.RECORDS:
                    self._store.write()
                case PeriodicTask.COST:
                    services.meter.read(inventory)
                case PeriodicTask.PRICES:
                    services.meter.fetch_prices(inventory)
        except AWS_ERRORS:
            inventory.mark_polled(task, 0)
            raise
