"""A cluster on the local cloud, with the file that its admin edits and deploys."""

import os
import signal
from contextlib import contextmanager

from slurmtide.localcloud import cgroups

from .commands import succeeded, wait_for
from .local_cluster import LocalCluster

# Each task notes that it has run, in one write.
_STREAM = """mkdir {0}; cd {0}
until [ -e stop ]; do
  if [ "$(squeue -hr -tPD -n{0} | wc -l)" -lt 100 ] && id=$(sbatch --parsable -p{1} -J{0} -a1-100 \
    -o/dev/null --wrap 'echo $SLURM_ARRAY_JOB_ID.$SLURM_ARRAY_TASK_ID >>ran'); then
    echo $id >>submitted
  fi
  sleep 0.5
done
touch stopped"""


@contextmanager
def _ahead_of_the_cluster():
    """A real workstation is another machine, and does not queue behind the cluster's tasks. Linux
    shares the cores out by session, so niceness would not do."""
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


class EditedCluster(LocalCluster):
    def __init__(self, cloud, file):
        super().__init__(cloud)
        self.file = file

    def command(self, name, *arguments):
        return self.workstation("slurmtide", name, self.file, *arguments)

    def deploy(self, *arguments):
        return self.command("deploy", "--yes", *arguments)

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def hold(self, name, *options):
        """A running job, which ends when a file of this name is there."""
        script = f"touch {name}.$SLURM_JOB_ID; until [ -e {name} ]; do sleep 0.2; done"
        job = self.submit(script, f"-J{name}", *options)
        self.wait_for_job(job, "RUNNING")  # On a node that is up, it is so before its launch.
        has_begun = ("test", "-e", f"{name}.{job}")
        wait_for(lambda: not self.attempt(*has_begun, user="alice").returncode, "its script")
        return job

    def release(self, name, job):
        self.alice("touch", name)
        self.wait_for_job(job, "COMPLETED")
        assert self.job(job, "RestartCnt") == "0"

    def wait_until_saved(self, text, host):
        """Slurm saves its jobs within five seconds of a change. Returns when one has this text."""
        grep = ("grep", "-qa", text, "/var/spool/slurmtide/state/job_state")
        wait_for(lambda: not self.attempt(*grep, host=host).returncode, "Slurm to save its state")

    def reboot(self, host):
        """Nothing is run on it meanwhile: a command would keep its namespaces alive."""
        instance = self.cloud.machine_id(host)
        before = cgroups.init_pid(cgroup := self.cloud.folder.cgroup / instance)
        os.kill(before, signal.SIGRTMIN + 5)  # systemd's signal for a clean reboot.
        wait_for(lambda: cgroups.init_pid(cgroup) not in (None, before), f"{host} to boot")
        self.wait_for_boot(instance)

    def register_late(self, node, seconds):
        """The node registers again, and slurmctld reads that only after this long."""
        send = ("systemctl", "kill", "--kill-whom=main", "slurmctld")

        def started():
            return self.run("scontrol", "show", "node", node).split("SlurmdStartTime=")[1][:19]

        before = started()
        # A slurmd that restarts within the second of its start would look the same.
        wait_for(lambda: self.run("date", "+%FT%T", host=node).strip() > before, "the next second")
        self.run(*send, "--signal=STOP")
        try:
            self.run("sh", "-c", f"systemctl reload slurmd; sleep {seconds}", host=node)
        finally:
            self.run(*send, "--signal=CONT")
        wait_for(lambda: started() != before, "the registration")

    def sees(self, job, host):
        return job in self.attempt("squeue", "-h", "-o%i", host=host).stdout.split()

    def journal(self, unit, host=None):
        return self.run("journalctl", f"--unit={unit}", "--output=cat", host=host)

    @contextmanager
    def stream_of_tasks(self, name, queue):
        """Short array tasks keep the machine busy. Each must have run exactly once in the end."""
        script = _STREAM.format(name, queue)
        self.alice("sh", "-c", 'setsid -f sh -c "$0" >/dev/null 2>&1', script)
        try:
            wait_for(lambda: self.attempt("cat", f"/home/alice/{name}/ran").stdout, "a first task")
            with _ahead_of_the_cluster():
                yield
        finally:
            self.alice("touch", f"{name}/stop")
        wait_for(
            lambda: not self.attempt("ls", f"/home/alice/{name}/stopped").returncode, "its end"
        )
        wait_for(lambda: not self.run("squeue", "-h", f"-n{name}"), "all tasks to end", timeout=400)
        ran = self.alice("cat", f"{name}/ran").split()
        arrays = self.alice("cat", f"{name}/submitted").split()
        print(f"{len(ran)} tasks ran, at a load of {os.getloadavg()[1]:.0f}")
        assert sorted(ran) == sorted(f"{each}.{task}" for each in arrays for task in range(1, 101))

    def in_the_runtime(self, code, stdin=""):
        python = ("env", "PYTHONPATH=/opt/slurmtide/lib", "python3", "-c", code)
        return succeeded(self.attempt(*python, stdin=stdin))
