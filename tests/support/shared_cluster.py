"""A cluster on the local cloud, as several users of one node see it."""

from .commands import wait_for
from .local_cluster import ENDED, LocalCluster

SSH = ("ssh", "-oBatchMode=yes")


class SharedCluster(LocalCluster):
    patience = 120

    def wait_for(self, condition, what):
        return wait_for(condition, what, timeout=self.patience)

    def srun(self, script, *options, user="alice"):
        return self.run("srun", "--quiet", *options, "bash", "-c", script, user=user)

    def hold(self, *options, user="alice", first="true"):
        """A job that has run `first`, and lasts until it is cancelled."""
        script = f"#!/bin/bash\n{first}\necho ready\nexec sleep 9000\n"
        job = self.run("sbatch", "--parsable", *options, user=user, stdin=script).strip()
        self.wait_for(
            lambda: "ready" in self.so_far(job, user) or self.job(job) in ENDED, f"job {job}"
        )
        assert "ready" in (said := self.so_far(job, user)), said
        return job

    def so_far(self, job, user="alice"):
        return self.attempt("cat", f"/home/{user}/slurm-{job}.out").stdout

    def cancel_all(self):
        self.run("sh", "-c", "squeue -h -o%A | xargs -r scancel")
        try:
            self.wait_for(lambda: not self.run("squeue", "-h"), "all jobs to end")
        except AssertionError:
            print(self.run("squeue"), self.run("journalctl", "--unit=slurmctld", "--lines=50"))
            for node in set(self.run("squeue", "-h", "-o%B").split()) - {"n/a"}:
                print(self.run("sh", "-c", "ps -efww --forest; journalctl --lines=80", host=node))
            raise

    def ssh(self, node, script, user="alice", host="login-1"):
        return self.attempt(*SSH, node, script, user=user, host=host)

    def instance_of(self, node):
        """None unless it is up, and takes jobs."""
        told = self.status()["nodes"].get(node, {})
        return told.get("instance") if told.get("condition") in ("idle", "busy") else None

    def why(self, what):
        return self.alice("slurmtide", "why", what)
