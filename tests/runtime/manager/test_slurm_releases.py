"""What the manager meets on Slurm 26.05 alone, and on the way there."""

import pytest

from support.simulation.cluster import settings_for

OLD, NEW = "slurm: {version: 24.11}", "slurm: {version: 26.05}"


@pytest.fixture(autouse=True)
def _releases_as_the_files_have_them(monkeypatch):
    monkeypatch.delenv("SLURMTIDE_SET", raising=False)


def test_a_node_that_cannot_name_its_instance_at_first_keeps_it_and_joins_later(simulate):
    sim = simulate(top=NEW, boot_timeout="30s")
    sim.break_slurm(60, only="InstanceId=")
    sim.run_until_state("RUNNING", job := sim.submit(seconds=100))
    sim.run(40)
    assert not sim.table.data("binding", sim.instance_of(job))["joined_at"]

    sim.run(30)

    assert sim.table.data("binding", sim.instance_of(job))["joined_at"]
    sim.run_until_state("COMPLETED", job)
    assert (job.restarts, len(sim.launched)) == (0, 1)


@pytest.mark.parametrize(("release", "end"), [(OLD, "NODE_FAIL"), (NEW, "COMPLETED")])
def test_an_admin_drains_the_booting_node_of_a_job_with_no_requeue(simulate, release, end):
    sim = simulate(top=release)
    job = sim.submit(requeue=False)
    sim.run(3)

    sim.slurm.set_state(job.nodes[0], "drain", "by hand")

    sim.run_until(lambda: job.is_over)
    assert (job.state, len(job.starts)) == (end, end == "COMPLETED")


@pytest.mark.parametrize("kills", ["instance", "kernel"])
def test_a_job_that_kills_its_nodes_is_held_though_slurm_requeues_it_at_once(simulate, kills):
    settings = "{SchedulerParameters: requeue_delay=-1}"  # No wait, as for an expedited requeue.
    sim = simulate(top=f"slurm: {{version: 26.05, settings: {settings}}}")
    job = sim.submit(kills=kills, seconds=1000)

    sim.run(1200)

    assert (job.state, job.is_on_hold, sim.live()) == ("PENDING", True, [])
    assert len(job.starts) in (3, 4)
    assert "its node has died under it" in sim.why(job)


def test_the_releases_own_scheduler_options_stay_beside_the_admins():
    text = "slurm: {version: 26.05, settings: {SchedulerParameters: bf_continue}}\n"
    slurm_conf = settings_for(text + "queues: {q: {pools: {a: {instance_types: c7i.large}}}}")[1]

    assert ",nohold_on_prolog_fail,requeue_on_resume_failure,bf_continue\n" in slurm_conf


def test_nodes_take_the_new_release_as_they_empty(simulate):
    def releases():
        bindings = (sim.table.data("binding", each.id) for each in sim.live())
        return sorted(each["slurm"] for each in bindings if each and each["joined_at"])

    sim = simulate("{a: {instance_types: c7i.large, min: 2, max: 2}}", top=OLD)
    sim.run_until_state("RUNNING", job := sim.submit(seconds=200))
    sim.run(10)

    sim.deploy(sim.text.replace(OLD, NEW))

    sim.run_until(lambda: releases() == ["24.11", "26.05"], limit=100)
    assert job.state == "RUNNING"
    sim.run_until(lambda: releases() == ["26.05", "26.05"])
    assert (job.state, job.restarts, len(sim.launched)) == ("COMPLETED", 0, 4)
