"""Each key of the cluster file changes what is deployed, or what the hosts and the manager do.

A new key needs a change in one of `cases/`, or a test in `ELSEWHERE`.
"""

import ast
import re
from dataclasses import replace
from itertools import combinations, count
from math import comb

import pytest

from slurmtide.config.errors import ConfigError

from .dry_hosts import hosts
from .effects import bakes, config_of, controller, hooks, launches, templates
from .scenes import HERE, KEYS, SCENES

EFFECTS = {each.__name__: each for each in (bakes, controller, hooks, hosts, launches, templates)}

# Effects that take a booted host, or a manager that meets a fault, by the test that shows them.
ELSEWHERE = {
    "clusters/basic/test_health.py": {
        "test_an_idle_instance_is_stopped_and_comes_back_as_another_node": "queues.NAME.on_idle",
        "test_nodes_end_themselves_without_a_controller_once_their_jobs_are_over": (
            "health.controller_loss"
        ),
    },
    "clusters/basic/test_jobs.py": {
        "test_a_node_has_the_users_and_the_storage_but_hides_its_secrets": (
            "groups.NAME.gid users.NAME.uid users.NAME.groups users.NAME.sudo storage.NAME.mount"
        ),
    },
    "clusters/company/test_in_a_company.py": {
        "test_a_job_writes_to_every_type_of_storage_from_its_own_subnet": (
            "timezone storage.NAME.queues storage.NAME.options storage.NAME.source"
        ),
        "test_changed_keys_and_groups_reach_every_host_and_a_login_node_rolls": (
            "users.NAME.ssh_keys"
        ),
    },
    "clusters/nodes/test_people.py": {
        "test_a_sites_own_names_numbers_and_shells_work_on_every_host": (
            "users.NAME.gid users.NAME.shell"
        ),
    },
    "clusters/slurm_upgrade/test_upgrade.py": {
        "test_a_running_job_a_held_job_and_history_are_there_after_an_upgrade": "slurm.version",
    },
    "runtime/manager/test_budget.py": {
        "test_at_the_hourly_limit_jobs_wait_say_why_and_start_when_others_end": "budget.hourly_usd",
        "test_a_spent_month_starts_nothing_ends_nothing_and_is_over_on_the_first": (
            "budget.monthly_usd"
        ),
    },
    "runtime/manager/test_launching.py": {
        "test_scaling_decides_what_becomes_of_a_part": "queues.NAME.scaling",
    },
    "runtime/manager/test_maintenance.py": {
        "test_a_drained_node_keeps_its_instance_for_the_stated_time": "health.keep_drained",
    },
    "runtime/manager/test_refusals.py": {
        "test_nodes_return_when_the_hold_ends_whether_or_not_the_manager_restarts": (
            "health.capacity_hold"
        ),
    },
    "runtime/manager/test_sick_nodes.py": {
        "test_ec2s_checks_can_be_turned_off": "health.ec2_checks",
        "test_failed_boots_open_the_breaker_of_that_pool_alone": "health.boot_failures",
        "test_one_failed_instance_of_a_pool_is_kept_for_a_time": "health.keep_failed",
    },
    "runtime/manager/test_spot.py": {
        "test_a_notice_moves_the_job_shortly_before_the_end": "queues.NAME.spot_signal",
    },
    "runtime/manager/test_warm_nodes.py": {
        "test_a_stopped_instance_is_reused_and_ends_after_max_stopped": "queues.NAME.max_stopped",
    },
}
NAMED = [
    (key, file, test)
    for file, tests in ELSEWHERE.items()
    for test, keys in tests.items()
    for key in keys.split()
]

# Keys whose whole effect is that a file is refused.
REFUSALS = {
    "version": {"version": 2, "queues": {"q": {"select": {"include": "c7i.large"}}}},
}

# A pool's key may also stand in these places. On a queue, `slurm` is the partition's.
POOL = "queues.NAME.pools.NAME"
MOVES = [
    (f"{place}{change.key.removeprefix(POOL)}", scene, change)
    for scene in SCENES
    for change in scene.changes
    for place, exception in (("queues.NAME", "slurm"), ("queues.NAME.select", "instance_types"))
    if change.key.startswith(POOL) and change.path[4] != exception
]


def test_each_key_has_a_case():
    sections = {key[:depth] for key in KEYS for depth in range(len(key))}
    covered = {change.key for scene in SCENES for change in scene.changes}
    covered |= {key for key, *_ in (*NAMED, *MOVES)} | REFUSALS.keys()

    assert covered == {".".join(key) for key in KEYS if key not in sections}


def misfits(scene, made):
    """The changes whose sign shows though they are not made, or the other way round."""
    lines = EFFECTS[scene.seen_in](scene.changed(made))
    return [each for each in scene.changes if each.shows_in(lines) != (each in made)]


@pytest.mark.parametrize("scene", SCENES, ids=lambda scene: scene.name)
def test_changed_keys_show(scene):
    assert misfits(scene, scene.changes) == []


def selections(changes):
    """A few, such that each change is at some time made without any given other one.

    Each change is in half of them, and no two in the same half. So 9 serve 126 changes.
    """
    total = next(n for n in count(2) if comb(n, n // 2) >= len(changes))
    halves = list(zip(changes, combinations(range(total), total // 2), strict=False))
    return [[change for change, half in halves if n in half] for n in range(total)]


@pytest.mark.parametrize(
    "scene",
    [
        pytest.param(each, marks=[pytest.mark.slow] * (each.seen_in == "templates"))
        for each in SCENES
    ],
    ids=lambda scene: scene.name,
)
def test_each_sign_follows_its_own_key_and_no_other(scene):
    for made in selections(scene.changes):
        assert misfits(scene, made) == []


@pytest.mark.parametrize(("key", "scene", "change"), MOVES, ids=[key for key, *_ in MOVES])
def test_a_pools_key_means_the_same_on_its_queue_and_under_select(key, scene, change):
    _, queue, _, pool, name, *_ = change.path

    def resolved(cluster):
        (only,) = config_of(cluster).queues[queue].pools.values()
        return replace(only, id=None)

    moved = scene.changed([change])
    keys = moved["queues"][queue]
    if ".select." in key:
        keys["select"] = keys.pop("pools")[pool]
        keys["select"]["include"] = keys["select"].pop("instance_types")
    else:
        keys[name] = keys["pools"][pool].pop(name)

    assert resolved(moved) == resolved(scene.changed([change])) != resolved(scene.cluster)


@pytest.mark.parametrize(("key", "file", "test"), NAMED, ids=[key for key, *_ in NAMED])
def test_the_test_that_is_named_for_a_key_sets_it(key, file, test):
    path = HERE.parents[1] / file
    (code,) = (
        ast.unparse(each)
        for each in ast.parse(path.read_text()).body
        if isinstance(each, ast.FunctionDef) and each.name == test
    )
    config = "".join(each.read_text() for each in path.parent.glob("cluster.yaml"))

    assert re.search(rf"\b{key.rpartition('.')[2]}'?[:=]", code + config)


@pytest.mark.parametrize("key", REFUSALS)
def test_a_key_that_changes_nothing_is_refused(key):
    with pytest.raises(ConfigError, match=f": {key.replace('NAME', 'q')}: "):
        config_of(REFUSALS[key])
