"""Which settings a static host applies, and when it reports."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from slurmtide.runtime.host.apply_policy import (
    RETRY_SECONDS,
    AgentState,
    Observation,
    Step,
    after,
    next_step,
)


class Host:
    """Applies what the policy says. It rejects the keys that start with `bad`."""

    def __init__(self, *, leads, is_controller=True):
        self.state = AgentState()
        self.seen = Observation(None, None, leads, 0, is_controller)

    def sees(self, desired=None, applied=None, retired="", **more):
        if desired:
            key, revision = desired.split("@")
            more["desired"] = {"key": key, "revision": revision}
        if applied:
            more["applied"] = {"key": applied, "retired": {"old": retired}, "queues": []}
        self.seen, steps = replace(self.seen, **more), []
        while step := next_step(self.state, self.seen):
            self.state = after(self.state, self.seen, step, has_failed=step.key.startswith("bad"))
            self.state = replace(self.state, reported=step.revision or self.state.reported)
            self.seen = replace(self.seen, needs_refresh=False)
            steps.append(step)
            assert len(steps) <= 2
        return steps


def test_the_active_controller_applies_each_deploy_once_even_of_the_same_settings():
    host = Host(leads=True)

    assert host.sees() == []
    assert host.sees("a@1") == [Step("a", "1")]
    assert host.sees(applied="a", now=1000) == []
    assert host.sees("a@2") == [Step("a", "2")]


def test_a_controller_that_works_does_not_try_rejected_settings_again():
    host = Host(leads=True)
    host.sees("a@1", "a")

    assert host.sees("bad@2") == [Step("bad", "2")]
    assert host.sees(now=10 * RETRY_SECONDS) == []
    assert host.state.in_force == "a"


def test_a_new_controller_falls_back_to_the_last_good_settings():
    assert Host(leads=True).sees("bad@2", "a") == [Step("bad", "2"), Step("a")]


def test_a_controller_that_runs_nothing_tries_again_each_minute():
    host = Host(leads=True)
    host.sees("bad@1")

    assert host.sees(now=RETRY_SECONDS - 1) == []
    assert host.sees(now=RETRY_SECONDS) == [Step("bad", "1")]


def test_a_refresh_takes_the_settings_in_force_and_not_the_rejected_ones():
    host = Host(leads=True)
    host.sees("a@1", "a")
    host.sees("bad@2")

    assert host.sees(needs_refresh=True) == [Step("a")]


def test_a_follower_waits_for_the_active_controller_and_reports_on_its_rollback():
    host = Host(leads=False)
    assert host.sees("a@1") == []
    assert host.sees(applied="a") == [Step("a", "1")]

    assert host.sees("bad@2") == []
    assert host.sees("a@3") == [Step("a", "3")]


def test_retired_nodes_concern_a_standby_and_no_login_node():
    standby, login = Host(leads=False), Host(leads=False, is_controller=False)
    for host in (standby, login):
        host.sees("a@1", "a", retired="n-[1-2]")

    assert standby.sees(applied="a", retired="n-1") == [Step("a", "1")]
    assert login.sees(applied="a", retired="n-1") == []


def test_a_login_node_tries_again_although_older_settings_work():
    host = Host(leads=False, is_controller=False)
    host.sees("a@1", "a")
    host.sees("bad@2", "bad")

    assert host.sees(now=RETRY_SECONDS) == [Step("bad", "2")]


def test_a_standby_that_takes_over_leaves_its_settings_alone():
    host = Host(leads=False)
    host.sees("a@1", "a")

    assert host.sees(leads=True) == []


KEYS = st.sampled_from(["a", "b", "bad"])


@given(st.booleans(), st.lists(st.tuples(KEYS, KEYS, st.booleans(), st.integers(0, 100))))
def test_every_deploy_that_waits_for_a_host_gets_its_result(is_controller, history):
    host, now = Host(leads=False, is_controller=is_controller), 0
    for revision, (desired, applied, leads, seconds) in enumerate(history):
        steps = host.sees(f"{desired}@{revision}", applied, leads=leads, now=(now := now + seconds))

        if leads or desired == applied:
            assert steps[0] == Step(desired, str(revision))
        else:
            assert all(step == Step(applied) for step in steps)


def test_a_login_node_reports_a_restore_only_when_it_has_the_controllers_release():
    def applied(slurm):
        return {"key": "a", "retired": {}, "queues": [], "slurm": slurm}

    login = Host(leads=False, is_controller=False)
    login.seen = replace(login.seen, applied=applied("26.05"))
    assert login.sees("a@1") == [Step("a", "1")]

    login.seen = replace(login.seen, desired={"key": "a", "revision": "2", "slurm": "24.11"})
    assert login.sees() == []
    login.seen = replace(login.seen, applied=applied("24.11"))
    assert login.sees() == [Step("a", "2")]
