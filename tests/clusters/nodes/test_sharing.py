"""Two users on one node, and who may enter it."""

import pytest

from support.commands import succeeded

pytestmark = pytest.mark.cloud

ONE, TWO = "shared-st-p-1", "shared-st-p-2"
FOLDERS = "/tmp /var/tmp /dev/shm /run/lock"
KEYS = "curl -so /dev/null -w %{http_code} http://127.0.0.1:817/"


def test_two_users_on_one_node_can_read_nothing_of_each_others(cluster):
    first = f"""for each in {FOLDERS} ~; do echo bobs-secret >$each/bobs-file; done
        (TOKEN=bobs-secret exec -a 'train --token=bobs-secret' sleep 9000) &"""
    cluster.hold(f"-w{ONE}", user="bob", first=first)
    look = f"""(
        ps -efww; cat /proc/*/environ /proc/*/root/tmp/bobs-* /var/lib/slurm/slurmd/job*/*
        find {FOLDERS} /var/lib/slurm /home /run -name 'bobs-f?le'
    ) 2>/dev/null | grep -ao -e 'bobs-s[e]cret' -e '/bobs-f[i]le$' | sort -u"""
    assert cluster.run("bash", "-c", look, host=ONE).split() == ["/bobs-file", "bobs-secret"]

    cluster.hold(f"-w{ONE}")

    assert cluster.ssh(ONE, look).stdout == ""
    assert cluster.srun(look, f"-w{ONE}") == ""


def test_a_jobs_files_are_on_disk_for_all_its_steps_and_go_when_it_ends(cluster):
    first = f"for each in {FOLDERS}; do touch $each/mine; srun ls $each/mine; done"
    job = cluster.hold(f"-w{ONE}", first=first)

    def left():
        return cluster.run("find", "/var/lib/slurm/job-folders", "-name", "mine", host=ONE).split()

    assert cluster.so_far(job).split() == [*(f"{each}/mine" for each in FOLDERS.split()), "ready"]
    assert len(left()) == 3
    assert cluster.srun(f"find {FOLDERS} -name mine", f"-w{ONE}") == ""
    cluster.cancel_all()  # The job's last slurmstepd tidies up after it has left the queue.
    cluster.wait_for(lambda: left() == [], "its files to go")


@pytest.mark.slow
def test_a_stopped_instance_comes_back_with_nothing_of_its_last_user(cluster):
    cluster.srun(f"for each in {FOLDERS}; do touch $each/bobs; done", "-psleepy", user="bob")
    stopped = cluster.wait_for(lambda: cluster.instances("sleepy", "stopped"), "the stop")

    assert cluster.srun(f"find {FOLDERS} -name bobs", "-psleepy") == ""
    assert [each["id"] for each in cluster.instances("sleepy")] == [stopped[0]["id"]]


def test_a_user_enters_only_the_nodes_of_her_jobs_with_no_set_up_and_an_admin_any(cluster):
    cluster.hold(f"-w{TWO}", user="bob")
    job = cluster.hold(f"-w{ONE}", first="echo in the job >/tmp/note")

    assert (
        succeeded(cluster.ssh(ONE, "echo $SLURM_JOB_ID; cat /tmp/note")) == f"{job}\nin the job\n"
    )
    refused = cluster.ssh(TWO, "echo in")
    assert (refused.returncode, refused.stdout) == (255, "")
    assert "you have no active jobs on this node" in refused.stderr
    assert cluster.ssh(f"bob@{TWO}", "echo in").returncode == 255
    for admin in ("admin", "carol"):
        assert succeeded(cluster.ssh(TWO, "sudo id -u", user=admin, host="controller-1")) == "0\n"


def test_a_job_reaches_its_other_node_by_ssh_and_each_name_has_one_address(cluster):
    cluster.hold("-N2")
    addresses = [
        each["address"]
        for name in (ONE, TWO)
        for each in cluster.live("shared")
        if each["hostname"] == name
    ]
    script = f"""hostname --ip-address; getent hosts {TWO} | cut -d ' ' -f 1
        for each in {TWO} {TWO}.lab.internal {addresses[1]}; do
            ssh -oBatchMode=yes $each hostname
        done"""

    job = cluster.submit(script, "-N2")

    assert cluster.output(job).split() == [*addresses, TWO, TWO, TWO]


def test_a_nodes_short_name_resolves_with_the_name_server_on_the_link(cluster):
    assert "198.18.0.1" in cluster.run("resolvectl", "dns", "eth0", host="login-1")
    assert " resolve " in cluster.run("grep", "^hosts:", "/etc/nsswitch.conf", host="login-1")

    found = cluster.wait_for(
        lambda: cluster.attempt("getent", "hosts", ONE, host="login-1").stdout, "its name"
    )

    assert found.split()[0] in {each["address"] for each in cluster.live("shared")}


def test_a_queues_keys_go_only_to_users_with_a_job_on_the_node(cluster):
    def answers():
        return [cluster.run(*KEYS.split(), user=each, host=ONE) for each in ("alice", "bob")]

    cluster.hold(f"-w{TWO}")
    cluster.hold(f"-w{ONE}", user="bob")

    assert answers() == ["403", "200"]
    # As Java connects.
    mapped = KEYS.replace("127.0.0.1", "[::ffff:127.0.0.1]")
    assert cluster.run(*mapped.split(), user="bob", host=ONE) == "200"
    cluster.cancel_all()
    cluster.wait_for(lambda: answers() == ["403", "403"], "the keys to be refused")


def test_a_user_can_leave_no_program_behind_by_lingering(cluster):
    cluster.srun(
        "loginctl enable-linger; systemd-run --user --machine=alice@ sleep 9000; :", f"-w{ONE}"
    )

    cluster.cancel_all()

    assert cluster.attempt("pgrep", "-a", "--uid=alice", host=ONE).stdout == ""


def test_sockets_can_be_asked_for_and_each_vcpu_still_takes_a_job(cluster):
    assert cluster.srun("echo task", "-N1", "-n2", "--ntasks-per-socket=2") == "task\ntask\n"
    assert cluster.srun("echo task", "--cores-per-socket=2") == "task\n"

    cluster.submit("sleep 9000", f"-w{ONE}", "--array=1-8")

    cluster.wait_for(lambda: len(cluster.run("squeue", "-h", "-tR").splitlines()) == 8, "all eight")
    sleepers = ("pgrep", "--count", "--uid=alice", "--full", "--exact", "sleep 9000")
    cluster.wait_for(lambda: cluster.attempt(*sleepers, host=ONE).stdout == "8\n", "their scripts")


def test_a_job_that_asks_for_temporary_room_gets_a_pool_that_has_it(cluster):
    def placed(size):
        return cluster.attempt(
            "sbatch", "--test-only", "-psleepy", f"--tmp={size}", "--wrap=:"
        ).stderr

    assert "sleepy-dy-small-1" in placed("1G")
    assert "sleepy-dy-roomy-1" in placed("100G")
    assert "not available" in placed("200G")


def test_sstat_tells_a_jobs_memory_with_no_accounting(cluster):
    job = cluster.hold(first="python3 -c 'import time; b = b\"x\" * 2**27; time.sleep(9000)' &")

    def mib():
        kib = cluster.alice("sstat", "-nP", "--noconvert", f"-j{job}.batch", "-oMaxRSS").strip()
        return int(kib or 0) / 2**20

    assert 128 < cluster.wait_for(lambda: mib() > 128 and mib(), "a sample") < 160


def test_a_reboot_for_a_job_is_refused_as_slurm_would_ignore_it(cluster):
    done = cluster.attempt("sbatch", "--reboot", "--wrap=true")

    assert done.returncode == 1
    assert "Use `scontrol reboot NODE` first" in done.stderr
    held = cluster.submit("true", "--hold")
    assert cluster.attempt("scontrol", "update", f"jobid={held}", "reboot=1").returncode == 1
