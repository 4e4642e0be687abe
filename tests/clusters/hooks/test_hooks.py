"""Hooks come, fail and go on a running cluster. The last test takes them away."""

import pytest

from slurmtide.runtime.controller.apply import plugin
from support.commands import succeeded, wait_for
from support.slurm_release import TESTED

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

NODE = "steady-st-desk-1"
ACTIVE = "/run/slurmctld/in-charge"
HOOKS = (
    "plugstack: [optional /opt/none.so, required spank_pbs.so]",
    "hooks:",
    "  prolog: [{path: before.sh, timeout: 70s}]",
    "  epilog: [{path: note.sh, args: epilog}]",
    "  controller_prolog: [{path: note.sh, args: controller}]",
    "  health_check: check.sh",
    "  job_submit: rules.lua",
)
NOTE = 'echo "$1 $SLURM_JOB_ID $(id -nu)" >>/var/tmp/notes\n'
CHECK = '[ ! -e "/home/alice/sick-$SLURMD_NODENAME" ] || { echo "hot at $(date +%N)"; exit 2; }'
BEFORE = """#!/bin/sh
[ "$SLURM_JOB_COMMENT" != slow ] || sleep 55
[ "$SLURM_JOB_COMMENT $SLURM_JOB_RESTART_COUNT" != "unlucky 0" ] || exit 3
echo "prolog $SLURM_JOB_ID $(id -nu)" >>/var/tmp/notes
"""
RULE = """\
function slurm_job_submit(job)
  if job.name == "forbidden" then
    slurm.log_user("Not that name, on %s.", slurm.CLUSTER_NAME)
    return slurm.ERROR
  end
  while job.name == "endless" do pcall(function() while true do end end) end
  if job.name == "fatal" then os.exit(1) end
  job.comment = job.comment or "ruled"
  return slurm.SUCCESS
end

function slurm_job_modify() return slurm.ERROR end
"""
FILES = {
    "note.sh": NOTE,
    "check.sh": CHECK,
    "before.sh": "\N{BYTE ORDER MARK}" + BEFORE.replace("\n", "\r\n"),
    "rules.lua": "\N{BYTE ORDER MARK}" + RULE.replace("\n", "\r\n"),
}


def notes(site, host):
    return site.attempt("cat", "/var/tmp/notes", host=host).stdout.splitlines()


def sbatch(site, name):
    argv = ("sbatch", "--parsable", "--hold", f"-J{name}", "--wrap=true")
    return site.attempt(*argv, user="alice", host="login-1")


@pytest.fixture(scope="module", autouse=True)
def first_deploy(shared_site):
    """The node's instance before it, and a job that has run through it."""
    before, job = instance(shared_site), shared_site.hold("through")
    succeeded(shared_site.deploy_with(HOOKS, FILES))
    return before, job


def instance(site):
    return next((each["id"] for each in site.live("steady")), None)


def assert_hooks_run(site, controller="controller-1"):
    job = site.alice("sbatch", "--parsable", "--wrap=true", host="login-1").strip()
    wait_for(lambda: f"epilog {job} root" in notes(site, NODE), "the epilog")
    assert f"prolog {job} root" in notes(site, NODE)
    assert f"controller {job} slurm" in notes(site, controller)
    assert "Not that name, on hooked." in sbatch(site, "forbidden").stderr


def test_hooks_take_effect_on_a_running_node_after_one_deploy(first_deploy, site):
    before, running = first_deploy

    assert_hooks_run(site)

    site.release("through", running)
    assert instance(site) == before
    for host in (NODE, "login-1"):
        assert "spank_pbs.so" in site.run("cat", "/run/slurm/conf/plugstack.conf", host=host)


def test_a_node_that_has_missed_the_deploy_catches_up(site):
    missed = """sed -i '/^Prolog=slurmtide/d' /run/slurm/conf/slurm.conf
        sed -i 's,"key": "settings/,&old,' /etc/slurmtide/settings.json
        systemctl start slurmtide-refresh"""

    site.run("sh", "-ec", missed, host=NODE)

    has_it = ("grep", "^Prolog=slurmtide", "/run/slurm/conf/slurm.conf")
    wait_for(lambda: site.attempt(*has_it, host=NODE).stdout, "slurmd to fetch its files")


def test_a_rule_stops_neither_slurmctld_nor_the_manager(site):
    endless, fatal = sbatch(site, "endless"), sbatch(site, "fatal")

    assert "rules.lua:6: it has run for 5 s, and is stopped" in endless.stderr
    assert "rules.lua:7: os.exit would end slurmctld" in fatal.stderr
    update = ("scontrol", "update", f"jobid={succeeded(fatal).strip()}", "comment=new")
    assert site.attempt(*update, user="alice").returncode
    site.run(*update)


@pytest.mark.parametrize(
    ("key", "files", "words"),
    [
        ("", {"rules.lua": f"{RULE}limit = site.limit\n"}, "rules.lua:13: attempt to index global"),
        ("required /opt/none.so, ", {}, "sbatch would fail on controller-1"),
    ],
    ids=["rule", "library"],
)
def test_a_broken_hook_fails_the_deploy_and_the_old_ones_stay(site, key, files, words):
    keys = (HOOKS[0].replace("[", f"[{key}"), *HOOKS[1:])

    failed = site.deploy_with(keys, FILES | {"before.sh": "exit 1"} | files)

    assert failed.returncode
    assert words in " ".join((failed.stdout + failed.stderr).split())
    site.run("systemctl", "restart", "slurmctld")
    wait_for(lambda: not site.attempt("test", "-e", ACTIVE).returncode, "slurmctld's return")
    assert_hooks_run(site)


def test_a_slow_prolog_is_no_lost_launch_and_a_failed_one_costs_only_its_node(site):
    slow = site.submit("true", "--comment=slow", "--no-requeue")
    unlucky = site.submit("true", "--comment=unlucky", "-pburst")

    wait_for(lambda: site.status()["breakers"], "the failure to count")
    hurried = site.attempt("scontrol", "update", f"jobid={unlucky}", "starttime=now")
    # The manager may have done so first.
    assert not hurried.returncode or site.job(unlucky) != "PENDING", hurried.stderr

    site.wait_for_job(unlucky, "COMPLETED")
    assert site.job(unlucky, "RestartCnt") == "1"
    site.wait_for_job(slow, "COMPLETED")


def test_a_node_that_fails_a_health_check_is_replaced_until_the_breaker_opens(site):
    old = instance(site)
    site.alice("touch", f"sick-{NODE}")
    site.run("systemctl", "start", "slurmtide-refresh", host=NODE)
    site.run("systemctl", "restart", "slurmtide-monitor", host=NODE)

    wait_for(lambda: any(each["open"] for each in site.status()["breakers"]), "the breaker")

    status = site.alice("slurmtide", "status")
    site.alice("rm", f"sick-{NODE}")
    site.run("slurmtide", "fleet", "reset")
    assert f"{old} is unwell, as check.sh failed with exit code 2: hot at" in site.log()
    assert "failed a check of slurm.hooks.health_check" in status
    wait_for(lambda: site.node(NODE) == "idle+cloud", "a healthy node")
    assert instance(site) != old


def test_a_node_that_lacks_a_required_library_is_replaced(site):
    old = instance(site)

    site.run("rm", str(plugin.library(TESTED).with_name("spank_pbs.so")), host=NODE)
    site.run("systemctl", "restart", "slurmtide-monitor", host=NODE)

    wait_for(lambda: instance(site) not in (None, old), "another instance")
    assert f"{old} cannot load a library of slurm.plugstack" in site.log()


def test_a_second_controller_has_the_hooks_and_follows_the_licence(site):
    def reservations():
        return site.attempt("scontrol", "show", "reservations", host="login-1").stdout

    site.run("systemctl", "stop", "slurmctld")
    try:
        site.server_does("echo 2")
        wait_for(lambda: "Licenses=vcs:2" in reservations(), "the second controller's query")
        assert_hooks_run(site, "controller-2")
    finally:
        site.run("systemctl", "start", "slurmctld", host="controller-1")
    wait_for(lambda: not site.attempt("test", "-e", ACTIVE).returncode, "the first one's return")


def test_hooks_that_leave_the_file_leave_the_cluster(site):
    succeeded(site.deploy_with([]))

    job = site.submit("true", "-Jforbidden")

    site.wait_for_job(job, "COMPLETED")
    assert f"prolog {job} root" not in notes(site, NODE)
    for host in ("controller-1", "controller-2"):
        left = site.run("ls", "/etc/slurm", host=host).split()
        assert {"job_submit.lua", "plugstack.conf", "slurmtide-prolog"}.isdisjoint(left)
    assert site.attempt("test", "-e", "/run/slurm/conf/plugstack.conf", host=NODE).returncode
