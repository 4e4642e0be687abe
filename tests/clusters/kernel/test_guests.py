"""Nodes on Debian's own kernel, with cgroups, NFS and disks, and with no Slurm overrides."""

import time

import pytest

from support.commands import succeeded
from support.slurm_release import TESTED

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

CPUS = "grep Cpus_allowed_list /proc/self/status | cut -f 2"
# Each prints its verdict: a port that the firewall closes refuses at once, even to UDP's sender.
PROBE = """import socket, sys
tcp, udp = socket.SOCK_STREAM, socket.SOCK_DGRAM
for kind, port in (tcp, 2049), (udp, 2049), (tcp, 111), (tcp, 20001), (udp, 20001):
    with socket.socket(type=kind) as probe:
        try:
            probe.connect((sys.argv[1], port))
            probe.send(b"x")
            print("open")
        except OSError:
            print("closed")
"""


@pytest.fixture
def node(cluster):
    return cluster.up_node("plain")


def mounts(cluster, node):
    rows = cluster.run("findmnt", "-rn", "-tnfs,nfs4", "-oTARGET,OPTIONS", host=node).splitlines()
    return {
        place: dict(each.partition("=")[::2] for each in rest.split(","))
        for place, rest in map(str.split, rows)
    }


def check_mounts_and_rules(cluster, node):
    found = mounts(cluster, node)
    versions = {place: each["vers"] for place, each in found.items()}
    assert versions == {"/home": "4.1", "/apps": "4.1", "/old": "3"}
    probe = ("python3", "-c", PROBE, found["/old"]["addr"])
    assert cluster.run(*probe, host=node).split() == ["open"] * 5
    assert cluster.alice(*probe, host=node).split() == ["closed"] * 5
    assert cluster.srun("ls -d ~") == "/home/alice\n"


def test_a_guest_has_its_types_shape_and_slurm_has_no_overrides(cluster, node):
    config = cluster.run("scontrol", "show", "config")

    assert "config_overrides" not in config
    assert all(each in config for each in ("proctrack/cgroup", "task/cgroup"))
    assert "-cloud-" in cluster.run("uname", "-r", host=node)
    assert 3635 < int(cluster.run("free", "-m", host=node).split()[7]) < 4096
    assert " dynamic " in cluster.run("ip", "-4", "address", host=node)
    assert cluster.run("ip", "route", "show", "default", host=node) == ""
    assert cluster.attempt("sh", "-c", "cat; exit 7", stdin="in", host=node).returncode == 7


def test_a_job_over_its_memory_dies_alone(cluster, node):
    beside = cluster.hold("--mem=200", user="bob")

    greedy = cluster.submit("python3 -c 'b\"x\" * 400 * 2**20'", "--mem=200")

    cluster.wait_for(lambda: cluster.job(greedy) == "OUT_OF_MEMORY", "its end")
    assert cluster.job(beside) == "RUNNING"
    logs, words = ("slurmtide", "logs", "--node", node), "kernel: Memory cgroup out of memory"
    cluster.wait_for(lambda: words in cluster.run(*logs), "the kernel's line")


def test_two_one_cpu_jobs_stay_on_a_thread_each(cluster, node):
    first = f"taskset -pc 0-1 $$ >/dev/null; {CPUS}; srun sh -c '{CPUS}'"

    jobs = [cluster.hold("-c1", first=first) for _ in range(2)]

    assert sorted(cluster.so_far(each).split()[:2] for each in jobs) == [["0", "0"], ["1", "1"]]


def test_a_small_job_writes_a_gigabyte_to_tmp_and_leaves_none_of_it(cluster, node):
    def used_mib():
        return int(cluster.run("df", "-m", "--output=used", "/", host=node).split()[1])

    before = used_mib()
    cluster.hold("--mem=200", first="dd if=/dev/zero of=${TMPDIR:?}/big bs=1M count=1024 || exit")

    assert used_mib() >= before + 1024
    cluster.cancel_all()
    cluster.wait_for(lambda: used_mib() < before + 100, "the room to be back")


def test_a_jobs_shared_memory_is_free_again_for_the_next_users(cluster, node):
    fill = "dd if=/dev/zero of=/dev/shm/big bs=1M count=300 status=none"
    cluster.srun(fill, "--mem=500", user="bob")
    cluster.cancel_all()

    shared = cluster.run("awk", "/^Shmem:/ { print $2 }", "/proc/meminfo", host=node)

    assert int(shared) < 100 * 1024


def test_a_session_lands_in_its_jobs_cgroup_and_its_end_deletes_nothing(cluster, node):
    first = "cat /proc/self/cgroup; touch /dev/shm/ranks; ipcmk --shmem=4096"
    jobs = [cluster.hold(first=first) for _ in range(2)]
    # Its name is the job's id or its SLUID, by Slurm's release.
    by_folder = {cluster.so_far(job).partition("/step_batch/")[0]: job for job in jobs}

    group = succeeded(cluster.ssh(node, "cat /proc/self/cgroup; setsid -f sleep 9001 >&- 2>&-"))

    joined = by_folder[group.partition("/step_extern/")[0]]
    (other,) = {*jobs} - {joined}
    # The PAM module of 26.05 means to sort the jobs, and compares the wrong pointers.
    assert joined == jobs[-1] or TESTED.version == "26.05"
    assert cluster.ssh(node, "true", user="bob").returncode == 255
    cluster.run("scancel", joined)
    cluster.wait_for(
        lambda: cluster.attempt("pgrep", "-fx", "sleep 9001", host=node).returncode == 1,
        "what the session left to end with its job",
    )
    assert "alice" not in cluster.run("loginctl", "list-users", host=node)
    kept = cluster.srun("ls /dev/shm; ipcs --shmems", f"--jobid={other}", "--overlap").split()
    assert {"ranks", "alice"} <= {*kept}


def test_the_nfs_client_goes_by_its_instance_and_version_3_takes_locks(cluster, node):
    told = cluster.run("cat", "/sys/module/nfs/parameters/nfs4_unique_id", host=node)

    assert told.strip() == cluster.instance_of(node)
    assert cluster.run("flock", "/old/lock", "echo", "locked", host=node) == "locked\n"


def test_a_running_job_outlasts_a_minutes_outage_of_the_file_server(cluster, node):
    instance = cluster.instance_of(node)
    script = "echo ready; n=0; until [ -e enough ]; do echo $((++n)) >>counted; sleep 1; done"
    job = cluster.submit(script)
    cluster.wait_for(lambda: "ready" in cluster.so_far(job), "the job")

    cluster.cloud.fault("nfs-outage")
    began = time.monotonic()
    cluster.wait_for(lambda: "until its storage answers" in cluster.why(node), "the drain")
    cluster.wait_for(lambda: time.monotonic() - began > 60, "a whole minute")
    cluster.cloud.fault("clear")

    cluster.wait_for(lambda: cluster.instance_of(node) == instance, "the node's return")
    cluster.alice("touch", "enough")
    cluster.wait_for(lambda: cluster.job(job) == "COMPLETED", "the job's end")
    counted = cluster.alice("cat", "counted").split()
    assert counted == [str(each + 1) for each in range(len(counted))]
    assert cluster.job(job, "RestartCnt") == "0"


def test_a_job_that_fills_the_disk_drains_its_node_only_while_it_runs(cluster, node):
    instance = cluster.instance_of(node)
    fill = "fallocate -l $(($(df -B1 --output=avail /tmp | tail -n 1) - 10**8)) /tmp/all"

    cluster.hold(first=fill)

    cluster.wait_for(lambda: "(Code:DiskFull)" in cluster.why(node), "the drain")
    cluster.cancel_all()
    assert cluster.wait_for(lambda: cluster.instance_of(node), "the node's return") == instance


def test_a_node_comes_back_from_a_reboot_with_its_mounts_and_its_rules_before_sshd(cluster, node):
    instance, boot = cluster.instance_of(node), ("cat", "/proc/sys/kernel/random/boot_id")
    check_mounts_and_rules(cluster, node)
    before = cluster.run(*boot, host=node)

    cluster.run("scontrol", "reboot", node)

    cluster.wait_for(lambda: "reboot" in cluster.node(node), "the reboot")
    cluster.wait_for(lambda: cluster.node(node) == "idle+cloud", "the node's return")
    assert cluster.wait_for(lambda: cluster.instance_of(node), "`status` to show it") == instance
    assert cluster.run(*boot, host=node) != before
    check_mounts_and_rules(cluster, node)
    rules, sshd = (
        int(cluster.run("systemctl", "show", f"-P{moment}TimestampMonotonic", unit, host=node))
        for moment, unit in (("ActiveEnter", "slurmtide-firewall"), ("InactiveExit", "ssh"))
    )
    assert 0 < rules < sshd


def test_a_node_comes_back_from_a_stop_with_its_mounts_and_rules(cluster, node):
    instance = cluster.instance_of(node)
    cluster.run("sh", "-c", "echo not yet on disk >/root/note", host=node)

    cluster.power_down(node)
    cluster.wait_for(lambda: cluster.instances("plain", "stopped"), "the stop")

    assert cluster.instance_of(cluster.up_node("plain")) == instance
    assert cluster.run("cat", "/root/note", host=node) == "not yet on disk\n"
    check_mounts_and_rules(cluster, node)


def test_a_node_whose_clock_has_jumped_is_ended_and_opens_the_breaker(cluster, node):
    cluster.run("systemd-run", "--wait", "date", "--set=+4 minutes", host=node)

    cluster.wait_for(lambda: not cluster.live("plain"), "its end")

    (breaker,) = cluster.status()["breakers"]
    assert (breaker["code"], breaker["open"]) == ("ClockSkew", True)
    assert "has a clock that is 4 min fast" in breaker["detail"]
    cluster.run("slurmtide", "fleet", "reset")


def test_scratch_is_a_raid_that_holds_the_jobs_folders_and_threads_are_numbered_as_on_ec2(cluster):
    node = cluster.up_node("disks")
    cluster.hold("-pdisks", "-c2", user="bob", first="umask 0; echo secret >/local/bobs")

    said = cluster.srun(
        f"df --output=source /tmp /var/tmp /local | uniq; {CPUS}; cat /local/bobs 2>&1; :",
        *("-pdisks", "-c2", "--tmp=5T"),
    )

    assert "active raid0" in (arrays := cluster.run("cat", "/proc/mdstat", host=node))
    assert arrays.count("nvme") == 3
    assert said.splitlines()[1:] == ["/dev/md127", "1,3", "cat: /local/bobs: Permission denied"]
    cluster.cancel_all()
    cluster.cloud.fault("kill", f"instance={node}")


def test_smt_off_leaves_a_thread_of_each_core_or_fails_the_boot_with_the_cause(cluster):
    cluster.cloud.fault("adjacent-threads")
    job = cluster.submit(
        f"cat /sys/devices/system/cpu/online; srun sh -c '{CPUS}'", "-pcores", "-N1", "-n2"
    )
    cluster.wait_for(lambda: "ThreadNumbering" in cluster.why(job), "the failure")
    cluster.cloud.fault("clear")

    cluster.run("slurmtide", "fleet", "reset")

    cluster.wait_for(lambda: cluster.job(job) == "COMPLETED", "the job")
    assert cluster.output(job).split()[0] == "0-1"
