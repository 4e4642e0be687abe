"""The records of a cluster with no `accounting`. Each test builds on the one before it."""

import pytest

from support.commands import succeeded, wait_for

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

BACKUPS = "/var/spool/slurmtide/accounting"
NAME = "ünï😀 ) ENGINE=InnoDB DEFAULT CHARSET=a COLLATE=b '\\"


def name_of(cluster, job):
    return cluster.run("sacct", "-aXnP", f"-j{job}", "-ojobname").removesuffix("\n")


def comment_of(cluster, job):
    return cluster.attempt("sacct", "-aXnP", f"-j{job}", "-ocomment").stdout.strip()


def write_a_last_record(cluster, comment):
    """Slurm first saves that its jobs have ended, or a crash could run one again."""
    cluster.submit("true", "--hold", f"-J{comment}")
    cluster.wait_until_saved(comment, "controller-1")
    change = ("job", f"jobid={cluster.first}", "set", f"comment={comment}")
    cluster.on_controller("sacctmgr", "--immediate", "modify", *change)
    wait_for(lambda: comment_of(cluster, cluster.first) == comment, "the comment")


def replace_the_controller(cluster):
    old = cluster.cloud.folder.cgroup / cluster.cloud.machine_id("controller-1")
    cluster.cloud.fault("kill", "instance=controller-1")
    assert not old.exists(), "The former controller could still answer."
    wait_for(lambda: not cluster.attempt("scontrol", "ping").returncode, "Slurm", timeout=240)


def test_no_record_is_lost_when_mariadb_is_killed_while_it_writes(cluster):
    cluster.first = cluster.submit("true", f"-J{NAME}")
    cluster.recorded(cluster.first)
    array = cluster.submit("true", "--array=1-150", "-o/dev/null")

    for _ in range(3):
        before = wait_for(cluster.completed, "slurmdbd")
        cluster.on_controller("systemctl", "kill", "--signal=KILL", "slurmtide-database")
        assert wait_for(cluster.completed, "the database's recovery") >= before

    cluster.recorded(*(f"{array}_{task}" for task in range(1, 151)))


def test_no_text_of_a_user_holds_up_the_records_after_it(cluster):
    odd = r"""sbatch -J $'\xff\xfe\'; --' --comment="$(printf '\xc3\x28\\%01000d' 7)" --wrap true"""
    job = cluster.alice("bash", "-c", odd).split()[-1]

    cluster.recorded(job, cluster.submit("true", f"--dependency=afterok:{job}"))


def test_jobs_go_on_while_it_is_away_even_past_a_restart_of_slurmctld(cluster):
    cluster.on_controller("systemctl", "stop", "slurmdbd", "slurmtide-database")
    cluster.on_controller("systemctl", "restart", "slurmctld")

    job = cluster.submit("true")

    cluster.wait_for_job(job, "COMPLETED")
    assert cluster.status()["daemons_down"] == {"controller-1": ["slurmtide-database", "slurmdbd"]}
    cluster.on_controller("systemctl", "start", "slurmdbd")
    cluster.recorded(job)


def test_a_new_controller_has_every_record_from_the_logs_alone(cluster):
    before = cluster.recorded(cluster.first)
    write_a_last_record(cluster, "before-any-dump")

    replace_the_controller(cluster)

    assert cluster.recorded(cluster.first) == before
    assert comment_of(cluster, cluster.first) == "before-any-dump"
    assert name_of(cluster, cluster.first) == NAME


def test_and_from_the_daily_dump_with_the_logs_after_it_though_the_last_is_torn(cluster):
    cluster.recorded(cluster.submit("true"))
    assert "slurmtide-database-dump.timer" in cluster.on_controller("systemctl", "list-timers")
    cluster.on_controller("systemctl", "start", "slurmtide-database-dump")
    before = cluster.recorded(cluster.submit("true"))
    write_a_last_record(cluster, "after-the-dump")
    tear = f"""systemctl kill --signal=STOP slurmtide-database; cd {BACKUPS}/2
    rm binlog.000001; printf 'half an event' >>$(ls binlog.0* | tail -1)"""
    cluster.on_controller("sh", "-ec", tear)

    replace_the_controller(cluster)

    assert cluster.recorded(cluster.first) == before
    assert comment_of(cluster, cluster.first) == "after-the-dump"


def test_the_records_outlast_a_reboot_with_no_aws_and_the_loss_of_their_backup(cluster):
    before = cluster.recorded(cluster.first)
    cluster.on_controller("sh", "-c", f"systemctl stop slurmtide-database; rm -r {BACKUPS}/*")
    cluster.cloud.fault("error", "service=dynamodb")

    cluster.reboot("controller-1")

    assert cluster.recorded(cluster.first) == before


def test_they_outlast_a_destroy(cluster):
    before = cluster.recorded(cluster.first)

    succeeded(cluster.command("destroy", "--yes"))
    succeeded(cluster.deploy())

    assert cluster.completed() == before
    cluster.recorded(cluster.submit("true"))


def test_a_destroy_loses_no_job_that_was_submitted_in_its_last_seconds(cluster):
    """Slurm saves its state only every few seconds, and when it is stopped."""
    loop = "while sleep 0.2; do sbatch --parsable --hold -Jlate --wrap true >>accepted; done"
    cluster.alice("sh", "-c", 'setsid -f sh -c "$0" >/dev/null 2>&1', loop, host="controller-1")
    wait_for(lambda: cluster.attempt("cat", "accepted", user="alice").stdout, "a first job")

    succeeded(cluster.command("destroy", "--yes"))
    succeeded(cluster.deploy())

    queued = cluster.alice("squeue", "-h", "-nlate", "-o%i").split()
    cluster.alice("scancel", "-nlate")
    assert set(cluster.alice("cat", "accepted").split()) - set(queued) == set()


def test_none_turns_it_off_and_keeps_them(cluster):
    before = cluster.recorded(cluster.first)

    succeeded(cluster.deploy("accounting.database=none"))

    assert "disabled" in cluster.attempt("sacct").stderr
    assert cluster.attempt("pgrep", "mariadbd|slurmdbd", host="controller-1").stdout == ""
    succeeded(cluster.deploy())
    assert cluster.completed() == before


def test_a_move_that_is_rolled_back_loses_nothing(cluster):
    before = cluster.recorded(cluster.first)
    (cluster.file.parent / "fail.sh").write_text("exit 1\n")
    failing = "login.scripts.on_ready=fail.sh"

    assert cluster.deploy("accounting.database=aurora", failing).returncode

    assert cluster.recorded(cluster.first) == before
    cluster.recorded(cluster.submit("true"))


def test_they_move_to_aurora_with_the_job_that_runs_meanwhile(cluster):
    before, running = cluster.recorded(cluster.first), cluster.hold("moving")

    said = cluster.deploy("accounting.database=aurora")

    assert "records are copied" in succeeded(said) + said.stderr
    assert cluster.attempt("pgrep", "mariadbd|slurmdbd", host="controller-1").stdout == ""
    assert cluster.completed() == before
    assert name_of(cluster, cluster.first) == NAME
    cluster.release("moving", running)
    cluster.recorded(running)
    assert len(cluster.run("sacct", "-aXnD", f"-j{running}").splitlines()) == 1


def test_a_later_deploy_does_not_put_the_embedded_records_over_auroras(cluster):
    before = cluster.recorded(cluster.submit("true"))

    succeeded(cluster.command("destroy", "--yes"))
    succeeded(cluster.deploy("accounting.database=aurora"))

    assert cluster.completed() == before
