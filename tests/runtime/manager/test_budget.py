"""The budget, and the order of pools by price. A c7i.large costs $0.08 an hour."""

import pytest

from slurmtide.localcloud.ec2.prices import on_demand_price
from slurmtide.runtime.controller.apply.slurm_conf import slurm_conf
from support.simulation.schedules import FIRST_WITH_DEPLOYS, run_schedule

TEN = "{a: {instance_types: c7i.large, max: 10}}"
TWO_POOLS = "{a: {instance_types: c7i.large, max: 10}, b: {instance_types: c7i.xlarge, max: 10}}"


@pytest.fixture
def within(simulate):
    """The hourly budget is checked after each step, against what really runs."""

    def start(budget, pools=TEN, **keys):
        keys = {"idle_timeout": "10s", **keys}
        sim = simulate(pools, top=f"budget: {{{budget}}}", metered=True, **keys)
        sim.after_step = keeps_the_hourly_budget
        return sim

    return start


def keeps_the_hourly_budget(sim):
    live = (each for each in sim.live() if each.market != "spot")
    rate = sum(on_demand_price(each.hardware) for each in live)
    assert rate <= (sim.settings.config.budget.hourly_usd or rate) + 1e-9, "over the budget"


def test_at_the_hourly_limit_jobs_wait_say_why_and_start_when_others_end(within):
    sim = within("hourly_usd: 0.24")
    jobs = [sim.submit(seconds=60) for _ in range(5)]
    sim.run(40)

    assert [job.state for job in jobs] == ["RUNNING"] * 3 + ["PENDING"] * 2
    assert jobs[4].comment == "slurmtide: q/a is limited by the hourly budget (Code:HourlyBudget)"
    assert "The hourly budget of $0.24 holds nodes back" in sim.status()
    assert "q/a is limited to 3 nodes by the hourly budget." in sim.why(jobs[4])
    assert sim.document()["budget"].items() >= {"used_percent": 100, "reached": True}.items()
    assert sim.document()["nodes_down"] == 0

    sim.crash()
    sim.run_until_state("COMPLETED", *jobs)
    assert [job.restarts for job in jobs] == [0] * 5
    budget_events = [each["event"] for each in sim.events if each["event"].startswith("budget")]
    assert budget_events == ["budget-reached", "budget-open"]


def test_queues_that_ask_at_once_share_one_budget(within):
    others = "r: {idle_timeout: 10s, pools: {a: {instance_types: c7i.xlarge, max: 9}}}"
    sim = within("hourly_usd: 0.32", others=others)
    sim.run(5)
    jobs = [sim.submit(queue, nodes=2, seconds=30) for queue in "qrq"]

    sim.run_until_state("COMPLETED", *jobs)
    assert jobs[1].starts > jobs[0].starts
    assert jobs[1].restarts == 1


def test_a_job_that_the_budget_can_never_hold_launches_nothing_and_lets_others_by(within):
    sim = within("hourly_usd: 0.24", TWO_POOLS)
    large = sim.submit(nodes=4)
    sim.run(100)
    assert not sim.launched
    assert large.restarts <= 5
    assert "HourlyBudget" in large.comment

    sim.run_until_state("COMPLETED", sim.submit(), limit=60)


def test_stopped_instances_are_started_again_within_the_budget(within):
    others = "r: {pools: {a: {instance_types: c7i.large, max: 9}}}"
    sim = within("hourly_usd: 0.16", on_idle="stop", others=others)
    sim.run_until_state("COMPLETED", sim.submit(nodes=2))
    sim.run(30)
    sim.run_until_state("RUNNING", sim.submit("r", seconds=500))
    jobs = [sim.submit(), sim.submit()]
    sim.run_until_state("COMPLETED", *jobs)

    assert len(sim.launched) == 3


def test_a_launch_counts_at_the_price_of_the_market_that_it_falls_back_on(within):
    sim = within("hourly_usd: 0.10", markets="[spot, on-demand]")
    sim.run(5)
    sim.fault("capacity", "market=spot", "for=60s")
    jobs = [sim.submit(seconds=50) for _ in range(4)]
    sim.run(30)
    assert len(sim.live()) == 1

    sim.run_until_state("COMPLETED", *jobs)


def test_a_spent_month_starts_nothing_ends_nothing_and_is_over_on_the_first(within):
    sim = within("monthly_usd: 0.01")
    running = sim.submit(seconds=600)
    sim.run(480)
    sim.crash()
    waiting = sim.submit()
    sim.run_until_state("COMPLETED", running)
    sim.slurm.cancel(waiting)  # It has had the node that was up anyway.
    sim.run(30)
    waiting = sim.submit()
    sim.run(30)

    assert (len(sim.launched), waiting.state, running.restarts) == (1, "PENDING", 0)
    assert "(Code:MonthlyBudget)" in waiting.comment
    assert "The monthly budget of $0.0100 is spent" in sim.why(waiting)

    sim.now = 1_801_440_000 - 10  # February begins.
    sim.run(9)
    assert waiting.state == "PENDING"
    sim.run_until_state("COMPLETED", waiting, limit=40)


@pytest.mark.parametrize("budget", ["budget: {hourly_usd: 1}", ""])
def test_a_deploy_that_raises_or_removes_the_budget_frees_the_jobs(within, budget):
    sim = within("hourly_usd: 0.01")
    job = sim.submit()
    sim.run(20)
    assert not sim.launched

    sim.deploy(sim.text.replace("budget: {hourly_usd: 0.01}", budget))
    sim.run_until_state("COMPLETED", job, limit=40)
    assert len(sim.events_of("budget-open")) == 1


def test_under_a_budget_no_instance_starts_whose_price_is_unknown(within):
    pools = "{a: {instance_types: [c7i.large, c6i.large], max: 4}}"
    sim = within("monthly_usd: 100", pools, faults=["no-price type=c7i.large", "no-price for=60s"])
    job = sim.submit()
    sim.run(20)
    assert "(Code:UnknownPrice)" in job.comment
    assert "no instance starts whose price is unknown" in sim.why(job)

    sim.run_until_state("COMPLETED", job)
    assert [each.hardware.name for each in sim.launched.values()] == ["c6i.large"]


def test_pools_without_a_weight_fill_by_price_also_after_a_reconfigure(simulate):
    sim = simulate(
        "{dear: {instance_types: r7i.large, min: 1, max: 2}, "
        "cheap: {instance_types: c7i.xlarge, max: 1, markets: spot}, "
        "plain: {instance_types: c7i.large, max: 1}, "
        "last: {instance_types: t3.large, max: 1, weight: 50}}",
        metered=True,
    )
    sim.run(15)
    sim.slurm.reconfigure(slurm_conf(sim.settings), sim.settings.config.slurm.release.version)
    sim.run(6)
    jobs = [sim.submit(seconds=100) for _ in range(5)]
    sim.run_until_state("RUNNING", *jobs)

    assert [job.nodes[0].name for job in jobs] == [
        f"q-{each}-1" for each in ("st-dear", "dy-cheap", "dy-plain", "dy-dear", "dy-last")
    ]
    updates = sim.calls["update"]
    sim.run(30)
    assert sim.calls["update"] == updates


@pytest.mark.parametrize(
    "seeds",
    [
        [*range(1, 5), 90, 126, 142, 195, FIRST_WITH_DEPLOYS + 40, FIRST_WITH_DEPLOYS + 95],
        pytest.param(range(5, 40), marks=pytest.mark.slow),
    ],
)
def test_random_faults_leave_the_budget_kept_and_the_cost_equal_to_the_bill(tmp_path, seeds):
    for seed in seeds:
        assert abs(cost_error(seed, tmp_path)) < 0.01, f"seed {seed}"


def cost_error(seed, folder):
    (folder := folder / str(seed)).mkdir()
    top = "budget: {hourly_usd: 0.7}" if seed >= FIRST_WITH_DEPLOYS else "budget: {hourly_usd: 0.3}"
    sim = run_schedule(seed, folder, top * (seed % 3 > 0), keeps_the_hourly_budget)
    sim.run_until(lambda: not any(map(sim.faults.active, ("error", "lag", "empty-list"))))
    sim.run_until(lambda: sim.manager and sim.cost.json()["as_of"] == sim.now)
    sim.fleet("stop-now")
    sim.run_until(lambda: not sim.live())
    sim.run(15)
    billed = sim.cost.billed()
    return (sim.cost.total() - billed) / (billed or 1)
