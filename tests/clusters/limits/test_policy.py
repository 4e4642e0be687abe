"""The file's accounts, QOS, limits and budgets, as a real Slurm enforces them."""

import json
import random
import time
from dataclasses import replace

import pytest

from slurmtide.config.model.accounting import lineage
from slurmtide.runtime.controller.policy import sync
from support.commands import wait_for

from .site import ANN, BEN, QUEUES, settings_of

pytestmark = pytest.mark.cloud
slow = pytest.mark.slow

STARTED = "CONFIGURING"
FULL = f"""
  qos:
    short: {{priority: 100, max_time: 90m, max_jobs_per_user: 2, max_submitted_per_user: 9,
      max_cpus_per_user: 2048, max_gpus_per_user: 3, max_nodes_per_user: 2048, max_cpus_per_job: 8}}
    spare: {{}}
  accounts:
    chips: {{users: {ANN}, qos: [short, normal], shares: 30, max_time: 36h, max_jobs: 200,
      max_cpus: 4096, max_gpus: 8, max_jobs_per_user: 20, max_submitted_per_user: 40,
      max_cpus_per_user: 64, max_gpus_per_user: 4}}
    verify: {{parent: chips, users: {BEN}}}
"""
BARE = f"{{accounts: {{chips: {{users: {ANN}}}, verify: {{users: {BEN}}}}}}}"
OF_ACCOUNTS = (
    "assoc woplimits account=chips,verify format=account,user,parentname,share,qos,defaultqos,"
    "maxwall,grpjobs,grptres,maxjobs,maxsubmit"
)
OF_QOS = "qos short format=priority,maxwall,maxjobspu,maxsubmitpu,maxtrespu,maxtres"


def chips(keys="", others="", qos="{}"):
    return f"{{qos: {qos}, accounts: {{chips: {{users: {ANN}, {keys}}}, {others}}}}}"


def test_the_first_limit_of_a_cluster_at_work_loses_no_job(site):
    running, waiting = site.submit(), site.submit("--hold")
    site.wait_for(running, STARTED)

    pending = site.deploy(chips("qos: short", qos="{short: {max_jobs_per_user: 1}}"))

    jobs = f"{running}, {waiting}"
    assert pending == [
        f"The account chips loses the QOS normal when these jobs have started: {jobs}."
    ]
    site.slurm.run(f"scontrol release {waiting}")
    first, second = site.submit(), site.submit()
    for job in (running, waiting, first):
        site.wait_for(job, STARTED)
    site.wait_for(second, "QOSMaxJobsPerUserLimit")
    assert "Invalid account" in site.attempt("-A nosuch").stderr
    assert "Invalid qos" in site.attempt("--qos nosuch").stderr

    site.slurm.run(f"scancel {running} {waiting}")
    assert site.deploy(chips("qos: short", qos="{short: {max_jobs_per_user: 2}}")) == []
    site.wait_for(second, STARTED)
    assert site.show("assoc woplimits account=chips user= format=qos")[0] == "short"


def test_each_key_reaches_slurm_and_is_lifted_when_it_leaves_the_file(site):
    assert site.deploy(FULL) == []

    assert sorted(site.show(OF_ACCOUNTS)) == [
        f"chips|{ANN}||1|||||cpu=64,gres/gpu=4||",
        "chips||root|30|normal,short|short|1-12:00:00|200|cpu=4096,gres/gpu=8|20|40",
        f"verify|{BEN}||1|||||cpu=64,gres/gpu=4||",
        "verify||chips|1|||||||",
    ]
    assert site.show(OF_QOS) == ["100|01:30:00|2|9|cpu=2048,gres/gpu=3,node=2048|cpu=8"]
    assert site.diff(FULL) == []
    done = site.show("transaction format=id")
    assert (site.keep(undo=True), site.show("transaction format=id")) == ([], done)

    assert site.deploy(BARE.replace("{accounts", "{qos: {short: {}}, accounts")) == []

    assert {row.split("|", 2)[2] for row in site.show(OF_ACCOUNTS)} == {
        "root|1|||||||",
        "|1|||||||",
    }
    assert site.show(OF_QOS) == ["0|||||"]
    assert site.show("qos format=name") == ["normal", "short"]


def test_what_is_done_by_hand_stays_until_a_deploy_and_diff_says_so(site):
    file = chips("max_jobs: 5", qos="{short: {max_time: 1h}}")
    site.deploy(file)
    site.by_hand(
        "modify account chips set GrpJobs=9 GrpSubmit=77 MaxJobs=3",
        "modify qos short set MaxWall=2:00:00 MaxJobsPU=7",
        f"add user {BEN} account=chips MaxJobs=1",
        "add qos gold",
    )
    of_chips = "assoc woplimits account=chips format=user,grpjobs,grpsubmit,maxjobs"

    assert site.keep() == []
    assert sorted(site.show(of_chips)) == [f"{BEN}|||1", f"{ANN}|||", "|9|77|3"]
    assert site.diff(file) == [
        f"{BEN} leaves the account chips.",
        "GrpJobs of the account chips goes from 9 to 5.",
        "MaxWall of the QOS short goes from 02:00:00 to 01:00:00.",
        f"MaxJobs of {BEN} in the account chips is 1, and goes with it.",
    ]

    assert site.deploy(file) == site.diff(file) == []
    assert sorted(site.show(of_chips)) == [f"{ANN}|||", "|5|77|3"]
    assert sorted(site.show("qos gold,short format=maxwall,maxjobspu")) == ["01:00:00|7", "|"]
    site.by_hand("modify account chips set GrpSubmit=-1 MaxJobs=-1", "remove qos gold")


def test_a_spent_budget_holds_jobs_until_it_is_raised_or_the_month_ends(site, monkeypatch):
    def file(usd):
        return chips(f"monthly_usd: {usd}", f"verify: {{parent: chips, users: {BEN}}}")

    assert site.deploy(file(100)) == []  # With no records, nothing is known to be spent.
    site.by_hand("modify account chips set GrpJobs=50 comment='ask carol'")
    site.wait_for(running := site.submit(), STARTED)

    site.spend(chips=60, verify=40.5, others=999)
    with site.as_controller():
        sync.watch_budgets(sync.settings_in_force().config)

    site.slurm._wait_until("scontrol show assoc_mgr accounts=chips flags=assoc | grep GrpJobs=0")
    site.wait_for(held := site.submit(user=BEN), "AssocGrpJobsLimit")
    assert "chips has spent $100.50 of its monthly budget of $100.00" in site.why("verify")
    assert (site.slurm.job(running), site.why("everyone")) == (STARTED, None)
    assert site.diff(file(100)) == []

    # Neither a figure that steps back nor the loss of all records lifts it.
    site.spend(chips=99)
    site.keep()
    (site.folder / "cost/books.json.gz").write_text("damaged")
    (site.folder / "POLICY_RECORD").unlink()
    site.deploy(file(100))
    assert "an unknown part of its monthly budget" in site.why("chips")

    site.spend(chips=100.5)
    site.deploy(file(200))
    site.wait_for(held, STARTED)
    of_chips = "assoc account=chips user= format=grpjobs,comment"
    assert (site.show(of_chips)[0], site.why("chips")) == ("50|ask carol", None)

    site.deploy(file(100))
    assert site.show(of_chips)[0].startswith("0|")
    later = time.time() + 31 * 86_400
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        site.keep()
    assert site.show(of_chips)[0] == "50|ask carol"
    site.by_hand("modify account chips set GrpJobs=-1")


@slow
@pytest.mark.parametrize(
    ("keys", "options", "reason"),
    [
        ("max_jobs: 1", "", "AssocGrpJobsLimit"),
        ("max_jobs_per_user: 1", "", "AssocMaxJobsLimit"),
        ("max_cpus: 4", "-n 4", "AssocGrpCpuLimit"),
        ("max_cpus_per_user: 4", "-n 4", "AssocGrpCpuLimit"),
    ],
)
def test_a_parents_limit_holds_a_sub_accounts_job(site, keys, options, reason):
    below = f"verify: {{parent: chips, users: {BEN}}}"
    site.deploy(chips(keys, below))

    site.wait_for(site.submit(user=BEN), STARTED)
    site.wait_for(second := site.submit(options, BEN), reason)

    site.deploy(chips("max_time: 1d", below))
    site.wait_for(second, STARTED)


@slow
def test_a_qos_is_for_the_accounts_that_name_it_or_else_for_all(site):
    site.deploy(
        chips("qos: [normal, own]", f"verify: {{users: {BEN}}}", "{own: {}, any: {priority: 9}}")
    )

    site.submit("--qos own")
    urgent, plain = (
        site.submit("--qos any -N40 --exclusive", BEN),
        site.submit("-N40 --exclusive", BEN),
    )

    assert "Invalid qos" in site.attempt("--qos own", BEN).stderr
    assert "Invalid qos" in site.attempt("--qos any").stderr
    first, second = (int(site.slurm.job(job, "PriorityLong")) for job in (urgent, plain))
    assert first - second > 11_000  # The most that fair share and age can give.


@slow
def test_a_change_of_qos_reaches_users_far_down_the_tree_with_no_reconfigure(site):
    below = f"a: {{parent: chips}}, b: {{parent: a, users: {BEN}}}"
    site.deploy(chips("max_jobs: 9", below))

    site.deploy(chips("max_jobs: 9", below, "{any: {}}"))
    site.submit("--qos any", BEN)
    site.cancel_all()
    site.deploy(chips("max_jobs: 9, qos: own", below, "{any: {}, own: {}}"))

    wait_for(
        lambda: "Invalid qos" in site.attempt("--qos any --test-only", BEN).stderr, "a refusal"
    )
    assert site.slurm.job(site.submit(user=BEN), "QOS") == "own"

    site.cancel_all()
    moved = f"top: {{qos: any}}, {below.replace('chips', 'top')}"
    site.deploy(chips("max_jobs: 9, qos: own", moved, "{any: {}, own: {}}"))

    wait_for(
        lambda: "Invalid qos" in site.attempt("--qos own --test-only", BEN).stderr, "a refusal"
    )
    assert site.slurm.job(site.submit(user=BEN), "QOS") == "any"


@slow
def test_a_qos_stays_while_a_job_or_a_queue_has_it(site):
    limited = QUEUES.replace("{pools", "{slurm: {QOS: cap}, pools")
    site.deploy(chips(qos="{cap: {max_jobs_per_user: 1}, brief: {}}"), limited)
    site.wait_for(site.submit(), STARTED)
    site.wait_for(job := site.submit("--qos brief"), "QOSMaxJobsPerUserLimit")

    assert site.deploy(chips("max_time: 1d"), limited)[-2:] == [
        f"The QOS brief goes when these jobs have ended: {job}.",
        "The QOS cap goes when no queue's `slurm` names it.",
    ]

    site.wait_for(job, STARTED)
    site.cancel_all()
    assert site.deploy(chips()) == []
    assert site.show("qos format=name") == ["normal"]


@slow
def test_the_tree_can_be_turned_over_and_an_admins_sub_account_is_not_removed_with_it(site):
    site.deploy(chips("", "a: {}, b: {parent: a}, c: {parent: b}"))
    assert site.deploy(chips("", "a: {parent: b}, b: {parent: c}, c: {}")) == []
    assert sorted(site.show("assoc account=a,b,c format=account,parentname")) == [
        "a|b",
        "b|c",
        "c|root",
    ]
    site.by_hand("add account theirs parent=b")

    assert site.deploy(chips()) == ["The account b goes when these have left it: theirs."]

    site.by_hand("remove account theirs")
    assert site.keep() == site.show("assoc account=a,b,c") == []


@slow
def test_a_cluster_that_shares_the_slurmdbd_changes_only_the_qos_that_it_made(site):
    def annex(qos):
        keys = f"cluster: hub, qos: {qos}, accounts: {{chips: {{max_jobs: 3}}}}"
        config = replace(settings_of(f"{QUEUES}accounting: {{{keys}}}").config, name="annex")
        with site.as_controller(), pytest.MonkeyPatch.context() as patch:
            patch.setattr(sync.paths, "POLICY_RECORD", site.folder / "annex")
            return sync.sync(config, undo=True)

    site.deploy(file := chips("max_jobs: 8", qos="{short: {priority: 1}}"))
    site.by_hand("add cluster annex")

    (note,) = annex("{short: {priority: 2}, own: {priority: 3}}")

    assert note.startswith("The QOS short keeps its own values")
    assert site.deploy(file) == []
    assert sorted(site.show("qos short,own format=name,priority")) == ["own|3", "short|1"]
    limits = site.show("assoc account=chips user= format=cluster,user,grpjobs")
    assert {"annex||3", "sim||8"} <= {*limits}

    # Where both define one, the slurmdbd's own cluster takes it over.
    site.deploy(chips(qos="{own: {priority: 4}}"))
    assert len(annex("{own: {priority: 3}}")) == 1
    assert sorted(site.show("qos short,own format=name,priority")) == ["own|4", "short|0"]
    site.by_hand("remove cluster annex")
    wait_for(lambda: not site.keep() and not site.show("qos short"), "the QOS to go")


def random_file(rng):
    def some(**choices):
        return {key: rng.choice(each) for key, each in choices.items() if rng.random() < 0.5}

    limits = {"max_time": ["1m", "25h"], "max_jobs_per_user": [0, 3], "max_cpus_per_user": [0, 5]}
    qos = {
        name: some(priority=[0, 7], **limits)
        for name in rng.sample(["x", "set"], rng.randint(0, 2))
    }
    accounts = {}
    for name in rng.sample(["a", "b", "where", "everyone"], rng.randint(2, 4)):
        lists = [rng.sample([*qos, "normal"], rng.randint(1, len(qos) + 1))]
        keys = some(qos=lists, users=[[ANN], [ANN, BEN]], shares=[0, 9], max_jobs=[0, 2], **limits)
        above = {"parent": [*accounts][-1]} if accounts and rng.random() < 0.8 else {}
        accounts[name] = keys | above
    return {"qos": qos, "accounts": accounts}


@slow
def test_any_series_of_files_settles_with_each_deploy(site):
    rng = random.Random(1)
    for keys in (random_file(rng) for _ in range(12)):
        keys["qos"]["kept"] = {"priority": 1, "max_time": "1h"}  # So Slurm is not reconfigured.
        assert site.deploy(file := json.dumps(keys)) == site.diff(file) == [], file

        done = site.show("transaction format=id")
        assert (site.keep(undo=True), site.show("transaction format=id")) == ([], done), file
        assert {*site.show("qos format=name")} == {"normal", *keys["qos"]}
        rows = (row.split("|") for row in site.show("assoc format=account,parentname,grpjobs"))
        wanted = {"everyone": {}} | keys["accounts"]
        assert {name: rest for name, *rest in rows if rest[0]} == {
            name: [each.get("parent", "root"), str(each.get("max_jobs", ""))]
            for name, each in wanted.items()
        }

        # slurmctld has been told all that it would read at a start.
        told, paths = site.in_force(), site.show("assoc format=account,user,lineage")
        site.slurm.run("scontrol reconfigure")
        site.slurm._wait_until("scontrol show partitions")
        assert told == site.in_force(), file
        parents = {name: each.get("parent") for name, each in wanted.items()}
        for account, user, path in (row.split("|") for row in paths if row[:5] != "root|"):
            own = [f"0-{user}"] if user else []
            assert path.strip("/").split("/") == lineage(account, parents)[::-1] + own, file
