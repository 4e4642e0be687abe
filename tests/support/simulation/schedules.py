"""Random fault schedules, each a function of its seed.

Many at once: `python -m support.simulation.schedules FIRST LAST`, or `scripts/simulate`.
"""

import logging
import multiprocessing
import re
import sys
import time
import traceback
from contextlib import suppress

from slurmtide.config.catalog.slurm_releases import RELEASES
from slurmtide.config.model import PoolId
from slurmtide.runtime.manager.execution.executor import EXPECTED_ERRORS
from slurmtide.runtime.slurm.nodelists import expand

from .cluster import Crash, Simulation
from .invariants import pool_of

CONFIGS = [
    """
health: {capacity_hold: 4s, boot_failures: 4}
queues:
  q:
    idle_timeout: 6s
    boot_timeout: 40s
    pools:
      a: {instance_types: [c7i.large, c6i.large], max: 4}
      b: {instance_types: m7i.xlarge, max: 3}
""",
    """
health: {capacity_hold: 4s, boot_failures: 4, keep_drained: 30s}
queues:
  q:
    idle_timeout: 6s
    boot_timeout: 40s
    spot_signal: USR1
    pools:
      a: {instance_types: c7i.large, min: 1, max: 4, markets: [spot, on-demand]}
""",
    """
health: {capacity_hold: 4s, boot_failures: 4, keep_failed: 20s, keep_drained: 10s}
queues:
  q:
    idle_timeout: 6s
    boot_timeout: 40s
    scaling: best-effort
    on_idle: stop
    max_stopped: 20s
    pools:
      a: {instance_types: c7i.large, max: 4, spare: 1}
""",
    """
health: {capacity_hold: 4s, boot_failures: 4}
queues:
  q:
    idle_timeout: 6s
    boot_timeout: 40s
    scaling: greedy-all-or-nothing
    pools:
      a: {instance_types: [c7i.large, c6i.large], max: 4, placement_group: true}
  r:
    idle_timeout: 6s
    boot_timeout: 40s
    pools:
      a: {instance_types: c7i.large, max: 3, markets: spot}
""",
]
_CODES = ["InsufficientFreeAddressesInSubnet", "InvalidParameter", "NeverSeenBefore"]
_ACTIONS = [
    "CreateFleet",
    "CreateFleet",
    "DescribeInstances",
    "TerminateInstances",
    "StartInstances",
    "BatchWriteItem",
]
_PASSING_RECORDS = ("binding", "intent", "roll", "notice", "warm")
_DAMAGEABLE = ("binding", "intent", "hold", "ceiling", "roll", "losses", "stock", "warm")
_HEALTHS = [
    (),
    ("GpuError", "has had Xid 79"),
    ("DiskFull", "has no room", True),
    ("StorageUnreachable", "gets no answer", True, "home"),
]
_STORMY_SECONDS = 40
FIRST_WITH_DEPLOYS = 10_001
FIRST_WITH_ODDITIES = 15_001  # Jobs that name or kill nodes, reservations, damage and sickness.
FIRST_WITH_PREWARM = 16_001  # With `warm` too, and from 17,001 with deploys and oddities.
_FIRST_WITH_ALL = 17_001
_EDITS = [
    ("", ""),
    ("      a: {", "      c: {"),
    ("      a: {", "      a: {disk_gib: 50, "),
    ("[c7i.large, c6i.large]", "[c6i.large]"),
    (".large", ".xlarge"),
    ("max: 4", "max: 3"),
    ("      b: {instance_types: m7i.xlarge, max: 3}\n", ""),
    ("  q:", "  p:"),
]
_SECOND_QUEUE = (
    "  s: {idle_timeout: 6s, boot_timeout: 40s, pools: {d: {instance_types: r7i.large, max: 3}}}\n"
)
_EDITS_OF_TWO_QUEUES = [*_EDITS, *[(_SECOND_QUEUE, "")] * 3]


def _submit(sim):
    chance = sim.random
    sim.submit(
        chance.choice(list(sim.settings.config.queues)),
        nodes=chance.choice([1, 1, 2, 3]),
        seconds=chance.randint(2, 25),
        cpus=chance.choice([None, 1]),
        batch=chance.random() < 0.8,
        requeue=chance.random() < 0.8,
        epilog=chance.choice([0, 0, 5]),
    )


def _lasting_fault(sim):
    chance = sim.random
    span, action = f"for={chance.randint(3, 30)}s", f"action={chance.choice(_ACTIONS)}"
    place = chance.choice([[], ["type=c7i.large"], ["zone=us-east-1a"], ["market=spot"]])
    sim.fault(
        *chance.choice(
            [
                ["capacity", span, f"room={chance.randint(0, 2)}", *place],
                [
                    "capacity",
                    span,
                    f"code={chance.choice(_CODES)}",
                    *place,
                ],
                ["quota", span, f"vcpus={chance.choice([0, 2, 6])}"],
                ["throttle", span, action],
                ["throttle", span, "action=CreateFleet", "inside=true"],
                ["error", span, f"service={chance.choice(['ec2', 'dynamodb', 'route53', 'sqs'])}"],
                ["lose-reply", span, action, f"times={chance.randint(1, 4)}"],
                ["lag", span, f"seconds={chance.randint(2, 15)}"],
                ["empty-list", span, f"times={chance.randint(1, 4)}"],
                ["boot-fail", span],
            ]
        )
    )


def _instance_fault(sim):
    if not sim.live():
        return
    instance = sim.random.choice(sim.live())
    kind = sim.random.choice(
        ["kill", "impair", "retire", "stop"]
        + ["spot", "spot", "rebalance"] * (instance.market == "spot")
    )
    if kind == "stop":
        sim.harmed.add(instance.id)
        sim.ec2.stop(instance)
    else:
        sim.fault(
            kind,
            f"instance={instance.id}",
            *{"spot": [f"notice={sim.random.randint(1, 45)}"], "impair": ["for=30s"]}.get(kind, []),
        )


def _crash(sim):
    """Just before or just after one of the next effects, or of the next launch."""
    chance = sim.random
    sim.down_seconds = chance.choice([1, 1, 5, 25])
    only, left = chance.choice([None, None, "CreateFleet"]), [chance.randint(1, 12)]

    def crash_when(name, after):
        if left[0] > 0 and only in (None, name):
            left[0] -= 6 if only else 1
            return left[0] <= 0
        return False

    sim.crash_when = crash_when


def _slurm_outage(sim):
    sim.break_slurm(
        sim.random.randint(1, 20),
        only=sim.random.choice(["", "update"]),
        printing=sim.random.choice([None, ""]),
    )


def _user_or_admin(sim):
    chance, slurm = sim.random, sim.slurm
    match chance.choice(["cancel", "drain", "fleet", "bad image"]):
        case "cancel" if slurm.jobs:
            slurm.cancel(chance.choice(slurm.jobs))
        case "drain" if sim.is_between_passes():
            node = chance.choice(list(slurm.nodes.values()))
            # Slurm itself would refuse the resume afterwards, or wipe the drain.
            if node.flags.isdisjoint(("INVALID_REG", "POWER_DOWN")):
                slurm.set_state(node, "drain", "by hand")
                sim.invariants.admin_drains[node.name] = "by hand"
        case "fleet" if sim.manager:
            _fleet(sim, chance.choice(["stop", "stop-now", "pause", "reset"]))
        case "bad image":
            chance.choice([sim.hosts.failing_types, sim.hosts.small_types]).add("c7i.large")


def _submit_an_odd_job(sim):
    chance, queues = sim.random, list(sim.settings.config.queues)
    listed = chance.sample(queues, chance.randint(1, len(queues)))
    nodes = [node.name for node in sim.slurm.partitions[listed[0]]]
    sim.submit(
        ",".join(listed),
        seconds=chance.randint(2, 60),
        cpus=chance.choice([None, 1]),
        requeue=chance.random() < 0.8,
        named=tuple(chance.sample(nodes, chance.randint(0, min(len(nodes), 3)))),
        kills=chance.choices(["", "instance", "kernel"], [16, 3, 1])[0],
    )


def _reserve(sim):
    chance, slurm = sim.random, sim.slurm
    partition = chance.choice(list(sim.settings.config.queues))
    node = chance.choice(slurm.partitions[partition]).name
    slurm.reservations[f"r{chance.randint(1, 2)}"] = [node], chance.choice(["", partition])


def _damage_an_item(sim):
    if not (keys := [key for key in sim.table.items if key[0] in _DAMAGEABLE]):
        return
    kind, id_ = sim.random.choice(keys)
    if kind == "intent":  # What it has launched may come on top of the next launch.
        with suppress(ValueError, KeyError):
            request = sim.table.data(kind, id_)["request"]
            sim.strays[PoolId(**request["pool"])] += request["count"]
    if kind == "binding" and id_ in sim.launched and id_ not in sim.hosts.ever_joined:
        pool = pool_of(sim.launched[id_])  # If it was in stock, another takes its place.
        sim.strays[pool] += bool(sim.pools[pool].prewarm)
    whole = sim.table.items[kind, id_]["data"]["S"]
    renamed = re.sub('"(since|until|request|end)"', '"x"', whole)
    sim.damage(kind, id_, sim.random.choice(["{}", "{", renamed]))
    sim.crash()


def _fall_sick(sim):
    if joined := sorted(sim.hosts.running.keys() & sim.hosts.ever_joined):
        sim.hosts.report(sim.random.choice(joined), *sim.random.choice(_HEALTHS))


def _ask_for_warm_nodes(sim):
    chance = sim.random
    with suppress(*EXPECTED_ERRORS):
        try:
            sim.warm(chance.choice(list(sim.settings.config.queues)), chance.choice("012"), "1m")
        except Crash:
            sim.crash()


def _deploy_or_roll(sim, original, edits):
    if sim.manager and sim.random.random() < 0.25:
        _fleet(sim, f"roll:{sim.random.choice(list(sim.settings.config.queues))}")
    else:
        sim.deploy(original.replace(*sim.random.choice(edits)), sim.random.choice("12"))


def _fleet(sim, command):
    try:
        sim.fleet(command)
    except Crash:
        sim.crash()
    except EXPECTED_ERRORS:
        return False
    return sim.manager is not None


_HAPPENINGS = (
    [_submit] * 3
    + [_lasting_fault] * 4
    + [_instance_fault, _crash] * 2
    + [_slurm_outage, _user_or_admin]
)


_ODDITIES = [_submit_an_odd_job] * 4 + [_reserve, _damage_an_item, _damage_an_item, _fall_sick]


def _is_at_rest(sim):
    """4: with the faults over, every job ends, and every node is usable again."""
    retired = {name for each in sim.settings.retired for name in expand(each.nodes)}
    for job in (job for job in sim.slurm.jobs if job.state == "PENDING"):
        # As `status` and `why` tell the admin to.
        if sim.slurm.draining & {*job.listed} or retired & {*job.named}:
            sim.slurm.move(job, next(iter(sim.settings.config.queues)))
        if job.is_on_hold and "Code:NodeFailures" in job.comment:
            assert job.restarts >= 3, f"5: job {job.id} is held too soon"
            job.kills, job.is_on_hold = "", False
        # Shared losses count for half, and a manager that is away misses some.
        assert len(job.starts) <= 10 or not job.kills, f"5: job {job.id} keeps killing nodes"
    if sim.settings.retired or not all(job.is_over for job in sim.slurm.jobs):
        return False
    nodes = sim.slurm.nodes.values()
    up = [node for node in nodes if node.is_up]
    kept_up = sum(max(pool.min, pool.spare) for pool in sim.settings.config.pools())
    pools = sim.settings.config.pools()
    in_stock = sum(pool.prewarm for pool in pools if isinstance(pool.prewarm, int))
    stopped = {each.id for each in sim.stopped()} & sim.hosts.ever_warming - sim.hosts.ever_joined
    is_automatic = any(pool.prewarm == "auto" for pool in sim.settings.config.pools())
    return (
        all(
            (node.is_usable and not node.is_wanted and "NOT_RESPONDING" not in node.flags)
            or ("POWERED_DOWN" in node.flags and node.reason.startswith("(Code:HourlyBudget)"))
            for node in nodes
        )
        and len(up) == kept_up
        and {each.id for each in sim.ec2.existing()} == {node.instance for node in up} | stopped
        and (len(stopped) == in_stock or is_automatic)
        and len(sim.zone.records) == kept_up
        and sum(kind in _PASSING_RECORDS for kind, _ in sim.table.items) == kept_up + len(stopped)
    )


def run_schedule(seed, folder=None, top="", watch=lambda sim: None):
    """`watch` is called after each step."""
    has_prewarm, is_plain = seed >= FIRST_WITH_PREWARM, FIRST_WITH_PREWARM <= seed < _FIRST_WITH_ALL
    has_oddities = seed >= FIRST_WITH_ODDITIES and not is_plain
    text = top + CONFIGS[seed % len(CONFIGS)] + _SECOND_QUEUE * has_oddities
    if seed % 13 < 4:  # $SLURMTIDE_SET, as from --slurm, puts all on one release.
        text = f"slurm: {{version: {max(RELEASES)}}}\n{text}"
    if has_prewarm:
        count = ("1", "2", "auto")[seed // len(CONFIGS) % 3]
        text = text.replace("  q:\n", f"  q:\n    prewarm: {count}\n")
        text = text.replace("[spot, on-demand]", "[on-demand, spot]")
    sim = Simulation(text, seed, boot_seconds=5, slowest_call=2, folder=folder)
    sim.after_step = watch
    chance = sim.random
    try:
        for second in range(_STORMY_SECONDS):
            if second == 2:
                _submit(sim)
            while chance.random() < (0.6 if second < 4 else 0.22):
                chance.choice(_HAPPENINGS)(sim)
            if has_prewarm and sim.manager and chance.random() < 0.03:
                _ask_for_warm_nodes(sim)
            if seed >= FIRST_WITH_DEPLOYS and not is_plain and chance.random() < 0.1:
                _deploy_or_roll(sim, text, _EDITS_OF_TWO_QUEUES if has_oddities else _EDITS)
            while has_oddities and chance.random() < 0.2:
                chance.choice(_ODDITIES)(sim)
            sim.step()

        sim.crash_when = lambda name, after: False
        sim.hosts.failing_types, sim.hosts.small_types = set(), set()
        sim.slurm.reservations.clear()
        for kind, instance_id in list(sim.table.items):
            if kind == "health" and sim.table.data(kind, instance_id)["may_pass"]:
                sim.hosts.report(instance_id)
        sim.run_until(lambda: sim.manager and _fleet(sim, "start"))
        if sim.invariants.admin_drains:
            sim.run_until(sim.is_between_passes)
        for name in list(sim.invariants.admin_drains):
            del sim.invariants.admin_drains[name]
            sim.slurm.set_state(sim.slurm.nodes[name], "resume")
        _submit(sim)
        # With no job to probe it, an open breaker stays open, and `status` shows it. So with an
        # unreadable item.
        for _ in range(3):
            sim.run_until(lambda: _is_at_rest(sim) or _awaits_a_reset(sim), limit=2400)
            if _is_at_rest(sim):
                break
            _fleet(sim, "reset")
            sim.step()
        assert _is_at_rest(sim), "4: the cluster does not come to rest"
        for job in sim.slurm.jobs:
            assert job.requeue or len(job.starts) <= 1, f"the --no-requeue job {job.id} ran twice"
    except Exception as error:
        raise AssertionError(f"seed {seed}: {error}\n{sim.describe()}") from error
    return sim


def _awaits_a_reset(sim):
    if not (sim.manager and sim.manager.view and all(job.is_over for job in sim.slurm.jobs)):
        return False
    records = sim.manager.view.records
    is_quiet = sim.now > max(job.end_time for job in sim.slurm.jobs) + 200
    return any(each.openings for each in records.breaker.values()) or (
        records.unreadable and is_quiet
    )


def failure_of(seed):
    try:
        run_schedule(seed)
    except AssertionError:
        return traceback.format_exc(limit=-4)
    return None


def main(first, last):
    logging.basicConfig(
        level=logging.DEBUG if first == last else logging.CRITICAL, format="%(message)s"
    )
    began, seeds = time.monotonic(), range(first, last + 1)
    with multiprocessing.Pool() as pool:
        failures = [each for each in pool.imap(failure_of, seeds, chunksize=20) if each]
    print(
        *failures[:1],
        *(
            line
            for each in failures[1:]
            for line in each.splitlines()
            if line.startswith("AssertionError: seed")
        ),
        sep="\n",
    )
    print(
        f"{len(seeds) - len(failures)} passed, {len(failures)} failed in "
        f"{time.monotonic() - began:.0f} s"
    )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[-1])))
