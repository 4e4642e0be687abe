"""`diff --against`: what a change would do, with no account."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slurmtide.config.drift import setup_digest
from slurmtide.config.loader import load_config
from slurmtide.config.model.updates import Effect
from slurmtide.operations.diff.config_diff import compare, format_changes
from support.commands import ROOT, slurmtide

OLD = ROOT / "tests/clusters/basic/cluster.yaml"
MINIMAL = ROOT / "examples/minimal.yaml"
POOL = "queues.compute.pools.small"
SUBMITTERS = "network.submitters.cidrs=10.99.0.0/24"

CASES = [
    ("name=other", Effect.NEW_CLUSTER, "name cannot change from my-hpc to other"),
    ("network.cidr=10.9.0.0/16", Effect.NEW_CLUSTER, "from 10.20.0.0/16 to 10.9.0.0/16"),
    ("storage={}", Effect.LOSES_DATA, "The file system projects (/data/projects) leaves"),
    ("network.zones=us-east-1b", Effect.REFUSED, "moves the controller from us-east-1a"),
    ("network.domain=a.example", Effect.REFUSED, "Run `destroy`"),
    ("users.alice.uid=2009", Effect.REFUSED, "users.alice.uid goes from 2001 to 2009"),
    ("slurm.version=26.05", Effect.UPGRADES, "3. The pause: no job starts"),
    (f"{POOL}.disk_gib=50", Effect.DRAINS, "All of compute/small is replaced, for disk_gib"),
    (f"{POOL}.instance_types=c7i.xlarge", Effect.DRAINS, "for the nodes' shape"),
    (f"{POOL}.instance_types=c7i.large", Effect.DRAINS, "if they are on: c6i.large"),
    (f"{POOL}.max=7", Effect.DRAINS, "3 of the nodes of compute/small go"),
    ("queues.failover.pools={small: {instance_types: m7i.large}}", Effect.DRAINS, "failover/large"),
    (f"{POOL}.max=20", Effect.LIVE, "max goes from 10 to 20"),
    ("users.alice.gid=100", Effect.LIVE, "Their files, sessions and jobs keep the group"),
    ("users.carol.uid=2003", Effect.LIVE, "The user carol is new"),
    ("network.zones=[us-east-1b, us-east-1a]", Effect.LIVE, "to [us-east-1b, us-east-1a]"),
    ("slurm.settings.MaxStepCount=5", Effect.LIVE, "MaxStepCount goes from nothing to 5"),
    ("queues.compute.tags.team=chips", Effect.LATER, "tags.team goes from nothing to chips"),
    ("controllers.instance_type=m7i.large", Effect.LATER, "`roll FILE controllers`"),
]


@pytest.mark.parametrize(("change", "effect", "words"), CASES)
def test_a_change_is_told_by_its_gravest_effect(change, effect, words):
    told = format_changes(compare(load_config(OLD), load_config(OLD, [change])))

    assert told.startswith(effect.value)
    assert words in told


def test_a_zone_goes_only_when_no_queue_uses_it():
    def effects(*before):
        new = load_config(MINIMAL, ["network.zones=us-east-1a"])
        return {each.effect for each in compare(load_config(MINIMAL, before), new)}

    assert Effect.REFUSED in effects()
    assert effects("queues.compute.zones=us-east-1a") == {Effect.LIVE}


def test_a_script_is_its_content_wherever_it_lies(tmp_path):
    def config(folder, text):
        (script := tmp_path / folder / "ready.sh").parent.mkdir()
        script.write_text(text)
        return load_config(MINIMAL, [f"queues.compute.scripts.on_ready={script}"])

    old = config("a", "true")

    assert format_changes(compare(old, config("b", "true"))) == "Nothing changes."
    assert "replaced, for scripts" in format_changes(compare(old, config("c", "false")))


@settings(max_examples=30, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.sampled_from([change for change, *_ in CASES[1:]]), max_size=3, unique=True))
def test_no_change_goes_untold_and_no_drain_of_the_managers(changes):
    old, new = load_config(OLD), load_config(OLD, changes)

    told = format_changes(compare(old, new))

    assert (told == "Nothing changes.") == (old == new)
    before = {pool.id: setup_digest(old, pool) for pool in old.pools()}
    for pool in new.pools():
        if setup_digest(new, pool) != before[pool.id]:
            assert f"All of {pool.id} is replaced" in told


@pytest.mark.parametrize(
    ("change", "code"), [("version=1", 0), (f"{POOL}.max=1", 0), ("storage={}", 3), ("name=b", 3)]
)
def test_the_exit_code_is_3_for_a_loss_of_data(change, code):
    done = slurmtide("diff", OLD, "--against", OLD, f"--set={change}")

    assert (done.returncode, done.stderr) == (code, "")


def test_json_has_each_change_with_its_effect_and_the_same_exit_code():
    changes = ("--set=accounting.qos.short.max_time=1h", "--set=storage={}")

    done = slurmtide("diff", OLD, "--against", OLD, "--json", *changes)

    found = json.loads(done.stdout)["changes"]
    assert (done.returncode, found[0]["effect"]) == (3, "loses_data")
    assert {"effect": "live", "text": "accounting.qos.short is new."} in found
    assert json.loads(slurmtide("diff", OLD, "--against", OLD, "--json").stdout) == {"changes": []}


def test_slurm_goes_only_up_and_a_file_without_the_key_keeps_its_release():
    def changes(before, *after):
        return compare(load_config(MINIMAL, [before]), load_config(MINIMAL, after))

    assert changes("slurm.version=26.05") == changes("slurm.version=24.11") == []
    assert format_changes(changes("slurm.version=26.05", "slurm.version=24.11")).startswith(
        f"{Effect.REFUSED.value}:\n  slurm.version goes from 26.05 to 24.11. No earlier Slurm"
    )
    both = changes("slurm.version=24.11", "slurm.version=26.05", "accounting.database=aurora")
    assert "Deploy one at a time" in next(c.text for c in both if c.effect is Effect.REFUSED)


def test_an_upgrade_of_slurm_tells_what_the_machines_outside_need():
    old = load_config(sites := ROOT / "tests/stacks/sites.yaml", [SUBMITTERS])

    told = format_changes(compare(old, load_config(sites, [SUBMITTERS, "slurm.version=26.05"])))

    assert "Submitters go on working with 24.11" in told
    assert "On-premises nodes go on working with 24.11" in told
