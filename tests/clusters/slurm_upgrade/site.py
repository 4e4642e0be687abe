"""A cluster that is in use while its Slurm changes, and ways to cut that short."""

import shutil
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from support.commands import succeeded, wait_for
from support.edited_cluster import EditedCluster
from support.local_cluster import LocalCluster

OLD, NEW = "24.11", "26.05"

# Notes when each command has answered, until it is told to stop.
_WATCH = """rm -f watching.stop
for command in squeue "sbatch --test-only --wrap true" sacct; do
  while :; do
    [ -e watching.stop ] && last=true || last=false
    $command >/dev/null 2>&1 && date +%s.%N && $last && echo end && break
    sleep 0.5
  done >"watching.${command%% *}" &
done"""

# Stands in front of a program. The first line of the file of traps is `WHEN|PATTERN|ACTION`.
_TRAP = """#!/bin/bash
real=/usr/bin/${0##*/}
IFS='|' read -r when pattern action </var/lib/traps
[[ -n $pattern && "${0##*/} $*" == $pattern ]] || exec "$real" "$@"
grep -Eq 'slurmtide-(controller|accounting).service' /proc/self/cgroup || exec "$real" "$@"
sed -i 1d /var/lib/traps
[ "$when" = after ] && "$real" "$@"
eval "$action"
"""
_TRAPPED = " ".join(
    f"/usr/local/bin/{name}"
    for name in "cp mariadb mariadb-dump sync systemctl systemd-run".split()
)


class Site(EditedCluster):
    @classmethod
    @contextmanager
    def made(cls, folder, *edits):
        file = Path(shutil.copy(Path(__file__).with_name("cluster.yaml"), folder))
        for old, new in edits:
            file.write_text(file.read_text().replace(old, new))
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("SLURMTIDE_SET", raising=False)  # These choose their own releases.
            with LocalCluster.up(file) as up:
                yield cls(up.cloud, file)

    def attempt(self, *argv, host=None, **options):
        return super().attempt(*argv, host=host or "login-1", **options)

    def show_logs(self):
        for each in self.cloud.instances():
            if each["state"] == "running" and each["tags"].get("slurmtide:role") != "compute":
                journal = ("journalctl", "--unit=slurm*", "--lines=120", "--no-pager")
                print(self.attempt(*journal, host=each["id"]).stdout)

    def ask_for(self, version):
        lines = [line for line in self.file.read_text().splitlines() if "version" not in line]
        lines += [f'slurm: {{version: "{version}"}}'] if version else []
        self.file.write_text("\n".join([*lines, ""]))

    def releases(self):
        """Of the processes that run, as each says itself."""

        def of_daemon(host, daemon):
            script = f"/proc/$(systemctl show -P MainPID {daemon})/exe -V"
            return self.attempt("sh", "-c", script, host=host).stdout

        said = {host: of_daemon(host, "slurmctld") for host in ("controller-1", "controller-2")}
        said["login-1"] = self.run("sbatch", "-V")
        lines = self.attempt("sacctmgr", "show", "config").stdout.splitlines()
        said["slurmdbd"] = "".join(line for line in lines if line.startswith("SLURMDBD_VERSION"))
        return {name: "".join(text.split()[-1:])[:5] for name, text in said.items()}

    def wait_until_all_run(self, version):
        wait_for(lambda: {*self.releases().values()} == {version}, f"all to run {version}")

    def finished(self, *options):
        """A job that has run, and is on record. Returns it with its node's release."""
        job = self.submit("srun sinfo -V", *options)
        release = self.output(job).split()[-1][:5]
        wait_for(lambda: self.recorded(job) == "COMPLETED", f"the record of job {job}")
        return job, release

    def recorded(self, job):
        return self.attempt("sacct", "-XnP", f"-j{job}", "-ostate").stdout.strip()

    @contextmanager
    def watched(self):
        """Yields what will hold each command's longest silence, in seconds."""

        def answers(name):
            return self.attempt("cat", f"/home/alice/watching.{name}").stdout.split()

        names, silences = ("squeue", "sbatch", "sacct"), {}
        self.alice("sh", "-c", 'setsid -f bash -c "$0" >/dev/null 2>&1', _WATCH)
        wait_for(lambda: all(map(answers, names)), "the first answers")
        try:
            yield silences
        finally:
            self.alice("touch", "watching.stop")
        for name in names:
            wait_for(lambda name=name: answers(name)[-1] == "end", f"{name} to answer")
            times = [*map(float, answers(name)[:-1])]
            silences[name] = max(b - a for a, b in pairwise(times))

    def set_traps(self, host, *traps):
        """Each springs once, in this order, on a command that the host's agent runs."""
        self.run("sh", "-c", "cat >/var/lib/traps", host=host, stdin="\n".join([*traps, ""]))
        self.run("sh", "-c", f"tee {_TRAPPED}; chmod +x {_TRAPPED}", host=host, stdin=_TRAP)

    @contextmanager
    def trapped(self, host, *traps):
        self.set_traps(host, *traps)
        try:
            yield
        finally:
            left = self.run("sh", "-c", f"rm {_TRAPPED}; cat /var/lib/traps", host=host)
        assert not left.strip(), "These have not sprung."

    def upgrade(self):
        self.ask_for(NEW)
        return self.deploy()

    def go_back(self):
        done = self.command("restore", "slurm", f"before-{NEW}", "--yes")
        assert f"runs Slurm {OLD}" in succeeded(done)
        self.wait_until_all_run(OLD)


def site_fixture(*edits):
    @pytest.fixture(scope="module")
    def site(tmp_path_factory):
        with Site.made(tmp_path_factory.mktemp("site"), *edits) as made:
            yield made

    return site
