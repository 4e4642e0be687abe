"""A cluster of the released commit, at work: it is upgraded, rolled back and failed over."""

import json

import pytest

from support.commands import succeeded, wait_for

from .released import released

pytestmark = pytest.mark.cloud

# Version 1 of two packages is installed, and version 2 is among Debian's security updates.
SECURITY_UPDATES = """set -e; mkdir -p /srv/security; cd /srv/security
for name in libplain slurm-extra; do for version in 1 2; do
  mkdir -p -m755 $name/DEBIAN
  printf '%s\\n' "Package: $name" "Version: $version" "Architecture: all" "Maintainer: none" \\
    "Description: none" >$name/DEBIAN/control
  dpkg-deb --build $name $name-$version.deb
done
dpkg -i $name-1.deb; deb=$name-2.deb
{ cat $name/DEBIAN/control; echo "Filename: ./$deb"; echo "Size: $(stat -c%s $deb)"
  echo "SHA256: $(sha256sum <$deb | cut -c-64)"; echo; } >>Packages
done
printf '%s\\n' "Origin: Debian" "Label: Debian-Security" "Codename: trixie-security" \\
  "Date: $(date -Ru)" SHA256: \\
  " $(sha256sum <Packages | cut -c-64) $(stat -c%s Packages) Packages" >Release
echo "deb [trusted=yes] file:/srv/security ./" >/etc/apt/sources.list.d/security.list"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with released(tmp_path_factory.mktemp("released"), "cluster.yaml") as cluster:
        yield cluster


def test_slurm_cannot_be_raised_in_the_deploy_that_brings_this_release(cluster):
    done = cluster.deploy("--set=slurm.version=26.05")

    assert done.returncode == 2
    assert "Deploy this release of slurmtide first" in done.stderr


def test_an_upgrade_keeps_the_jobs_the_hosts_and_the_books(cluster):
    assert "PrologSlurmctld=" in cluster.run("cat", "/etc/slurm/slurm.conf", host="controller-1")
    # It starts its first step, and so first uses its second node, after the upgrade.
    script = "until [ -e upgraded ]; do sleep 0.2; done; srun hostname"
    running = cluster.submit(script, "-pwarm", "-N2")
    cluster.wait_for_job(running, "RUNNING")
    waiting = cluster.submit("stat -c %U /tmp", "-pwarm", f"-dafterok:{running}")
    hosts = {each["id"] for each in cluster.cloud.instances()}
    cluster.cloud.fault("boot-fail")
    booting = cluster.submit("echo booted", "-pcold")
    (stuck,) = wait_for(lambda: cluster.live("cold"), "the launch")
    cluster.cloud.fault("clear")
    spent = wait_for(cluster.jobs_usd, "the books to have the job")

    with cluster.stream_of_tasks("stream", "busy"):
        succeeded(cluster.deploy())

    assert hosts <= {each["id"] for each in cluster.cloud.instances() if each["state"] == "running"}
    for host in ("controller-1", "controller-2"):
        assert "PrologSlurmctld" not in cluster.run("cat", "/etc/slurm/slurm.conf", host=host)
    wait_for(lambda: "the manager is healthy" in cluster.alice("slurmtide", "status"), "good news")
    assert cluster.jobs_usd() > spent
    still_old = "/opt/slurmtide/lib/slurmtide/runtime/node/asking.py"
    succeeded(cluster.command("run", "--on=warm-st-p-1", "--", "test", "-e", still_old))
    cluster.run("systemctl", "start", "slurmtide-refresh.service", host="warm-st-p-1")
    cluster.cloud.fault("kill", f"instance={stuck['id']}")
    assert cluster.output(booting) == "booted\n"
    cluster.release("upgraded", running)
    assert sorted(cluster.output(running).split()) == ["warm-st-p-1", "warm-st-p-2"]
    # Its node is a new one, which gives it a /tmp of its own.
    assert cluster.output(waiting) == "alice\n"
    recorded = ("sacct", "-aXnP", f"-j{running}", "-ostate")
    wait_for(lambda: cluster.run(*recorded) == "COMPLETED\n", "the new slurmdbd to have the job")


def test_the_released_client_is_still_answered(cluster):
    """A login node has it until its own turn in a deploy, and after a failed one."""
    (client,) = cluster.run("find", "/opt/slurmtide/releases", "-path", "*/node/asking.py").split()
    release = client.partition("/slurmtide/runtime")[0]
    old = ("env", f"PYTHONPATH={release}", "python3", "-m", "slurmtide.runtime.node.asking")

    assert "the manager is healthy" in cluster.alice(*old, "status")
    assert "--json" in cluster.alice(*old, "why", "--help")
    assert json.loads(cluster.alice(*old, "cost", "--by", "user", "--json"))["rows"]
    assert cluster.attempt(*old, "fleet", "stop").returncode == 2


def test_a_controllers_logs_go_on_without_a_unit_of_their_own(cluster):
    for host in ("controller-1", "controller-2"):
        assert cluster.attempt("pgrep", "-f", "log_sender", host=host).returncode == 1
    cluster.run("slurmtide", "fleet", "reset", host="controller-2")

    stream = {"logGroupName": "/slurmtide/lab", "logStreamName": "events"}
    wait_for(lambda: "fleet reset" in str(cluster.aws("logs", "get_log_events", **stream)), "it")


def test_the_hosts_that_stayed_take_security_updates_but_for_slurm(cluster):
    for host in ("controller-1", "controller-2", "login-1"):
        assert cluster.run("systemctl", "is-active", "slurmtide-updates.timer", host=host)
    assert cluster.attempt("systemctl", "cat", "slurmtide-updates", host="warm-st-p-1").returncode
    cluster.run("sh", "-c", SECURITY_UPDATES)

    for switch, version in (("touch", "1"), ("rm", "2")):
        cluster.run(switch, "/etc/slurmtide/no-updates")
        cluster.run("systemctl", "start", "slurmtide-updates.service")

        installed = cluster.run("dpkg-query", "-W", "libplain", "slurm-extra").split()
        assert installed == ["libplain", version, "slurm-extra", "1"]


def test_an_update_that_slurmctld_refuses_is_rolled_back_under_a_job(cluster):
    conf = ("cat", "/etc/slurm/slurm.conf")
    job, before = cluster.hold("refused", "-pwarm"), cluster.run(*conf, host="controller-1")

    done = cluster.deploy("--set=slurm.settings.PriorityType=priority/nonsense")

    assert done.returncode == 1
    assert "priority/nonsense" in done.stderr.rpartition("The deploy of lab failed")[2]
    (stack,) = cluster.aws("cloudformation", "describe_stacks", StackName="lab")["Stacks"]
    assert stack["StackStatus"] == "UPDATE_ROLLBACK_COMPLETE"
    assert cluster.run(*conf, host="controller-1") == before
    assert cluster.output(cluster.submit("echo cold", "-pcold")) == "cold\n"
    cluster.release("refused", job)


def test_the_backup_takes_over_with_the_jobs_and_their_ids(cluster):
    wait_for(lambda: cluster.roles() == ["in charge", "standing by"], "both controllers")
    job = cluster.hold("survived", "-pwarm")
    # This makes Slurm save the job as running, which takes up to five seconds.
    cluster.run("scontrol", "update", f"jobid={job}", "comment=now-running")
    cluster.wait_until_saved("now-running", "controller-2")
    last = cluster.submit("true", "--hold")

    cluster.cloud.fault("capacity", "type=m6i.large")  # Its replacement stays away.
    cluster.cloud.fault("kill", "instance=controller-1")

    wait_for(lambda: cluster.roles() == ["unreachable", "in charge"], "the takeover")
    new = cluster.submit("echo new", "-pcold")
    assert (int(new) > int(last), cluster.output(new)) == (True, "new\n")
    assert "plugin" not in cluster.alice("slurmtide", "status")
    cluster.release("survived", job)


@pytest.mark.slow
def test_slurm_is_raised_in_a_later_deploy(cluster):
    cluster.cloud.fault("clear")
    wait_for(lambda: cluster.roles() == ["in charge", "standing by"], "both controllers", 300)
    running = cluster.hold("raised", "-pwarm")

    succeeded(cluster.deploy("--set=slurm.version=26.05"))

    assert "26.05" in cluster.output(cluster.submit("sinfo -V", "-pcold"))
    cluster.release("raised", running)
