"""A small real Slurm that slurmtide did not configure, in namespaces with only loopback."""

import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from slurmtide.localcloud.machines.image import mariadb_layers
from slurmtide.operations.local import rehearsal
from slurmtide.runtime.commands import CommandError

from .commands import succeeded, wait_for
from .slurm_release import TESTED

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
SYSTEMS_OWN = "/usr/lib/system-slurm"  # Its clients, when those of another release are in use.
AS_ALICE = "setpriv --reuid=alice --regid=alice --clear-groups"
_CLIENTS = ("sbatch", "squeue", "sacct", "scancel")
JWT = "AuthAltTypes=auth/jwt\nAuthAltParameters=jwt_key=/etc/slurm/jwt.key\n"
SLURM_CONF = f"""{JWT}ClusterName=plain
SlurmctldHost=n1(127.0.0.1)
SlurmUser=slurm
StateSaveLocation=/var/spool/slurmctld
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
DefMemPerCPU=10
MessageTimeout=3
MaxArraySize=50001
MaxJobCount=100000
Licenses=vcs:4
GresTypes=gpu
NodeName=n[1-2] NodeAddr=127.0.0.1 Port=[7001-7002] CPUs=8 RealMemory=4000 \
Features=fast Gres=gpu:2
SlurmdSpoolDir=/var/spool/slurmd-%n
SlurmdPidFile=/run/slurmd-%n.pid
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL Hidden=YES
"""
ACCOUNTING = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=127.0.0.1\n"
SLURMDBD_CONF = f"""{JWT}DbdHost=localhost
SlurmUser=slurm
PidFile=/run/slurm/slurmdbd.pid
LogFile=/var/log/slurm/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
"""
MARIADB = (
    "mariadbd --no-defaults --user=nobody --datadir=/var/lib/empty-database --socket=/tmp/mariadb "
    "--skip-grant-tables --skip-ssl --bind-address=127.0.0.1 --innodb-log-file-size=16M "
    "--innodb-use-native-aio=0 --innodb-snapshot-isolation=OFF --debug-no-sync"
)


class PlainSlurm:
    def __init__(self, folder, pid, accounting):
        self.accounting = accounting
        self.bin, self.home = folder / "bin", folder / "shared/home"
        self.rest_socket = folder / "shared/rest/socket"
        self._enter = ["nsenter", f"--target={pid}", "--mount", "--net", "--uts"]

    @classmethod
    @contextmanager
    def up(cls, folder, *, accounting, release=TESTED):
        """All its processes end with this one, however that ends."""
        mirror, baked, stock = rehearsal.set_up().baked.split(":")
        layers = ":".join([mirror, baked, str(mariadb_layers()[0]), stock])
        (folder / "shared").mkdir(mode=0o755)
        apart = "unshare --mount --pid --uts --net --ipc --fork --kill-child bash".split()
        command = [*apart, Path(__file__).with_suffix(".sh"), layers, folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env={"PATH": PATH}, umask=0o022, **pipes) as outer:
            assert outer.stdout.readline() == b"ready\n"
            init = succeeded(_run(["pgrep", f"--parent={outer.pid}"])).strip()
            slurm = cls(folder, init, accounting)
            slurm._use(release)
            slurm._start()
            yield slurm

    def attempt(self, script, stdin=""):
        return _run([*self._enter, "--pid", "bash", "-ec", script], stdin)

    def run(self, script, stdin=""):
        return succeeded(self.attempt(script, stdin)).strip()

    def submit(self, *options, script="sleep 600"):
        argv = ["sbatch", "--parsable", f"--chdir={self.home}", *options, f"--wrap={script}"]
        return self.run(f"{AS_ALICE} {shlex.join(argv)}")

    def ask(self, argv):
        done = self.attempt(f"SLURM_TIME_FORMAT=%s {shlex.join(argv)}")
        if done.returncode:
            raise CommandError(done.stderr)
        return done.stdout

    def token(self, user="alice", lifespan=3600):
        return self.run(f"scontrol token username={user} lifespan={lifespan}")

    def job(self, job, field="State"):
        return self.attempt(f"squeue -ah -tall -j{job} -O{field}:").stdout.strip()

    def purge(self, *jobs):
        with self.forgetting():
            for job in jobs:
                wait_for(lambda job=job: not self.job(job), f"job {job} to be purged")

    @contextmanager
    def forgetting(self):
        """Meanwhile, the controller forgets a job within seconds of its end."""
        self._set_min_job_age(2)
        try:
            yield
        finally:
            self._set_min_job_age(300)

    @contextmanager
    def frozen(self, daemon):
        """Connections are still made, and what is sent is read afterwards."""
        self.run(f"pkill -STOP --pidfile /run/slurm/{daemon}.pid")
        try:
            yield
        finally:
            self.run(f"pkill -CONT --pidfile /run/slurm/{daemon}.pid")

    @contextmanager
    def stopped(self, daemon):
        pid = self.run(f"cat /run/slurm/{daemon}.pid")
        self.run(f"kill {pid}")
        wait_for(lambda: self.attempt(f"test -e /proc/{pid}/exe").returncode, f"{daemon} to end")
        try:
            yield
        finally:
            self._start_daemon(daemon)

    def start_rest(self, name, program="slurmrestd"):
        """Returns its socket."""
        socket = self.rest_socket.with_name(name)
        self._detach(
            "env SLURM_JWT=daemon setpriv --reuid=slurmrestd --regid=slurmrestd --clear-groups "
            f"{program} -a rest_auth/jwt -s slurmctld{',slurmdbd' if self.accounting else ''} "
            f"unix:{socket}"
        )
        self._wait_until(f"test -S {socket}")
        return socket

    def write_commands(self, folder, source="/usr/bin"):
        """With `folder` on the PATH, this process is alice on the cluster's login host."""
        folder.mkdir()
        alice = [*AS_ALICE.split(), "env"]
        enter = shlex.join([*self._enter, *alice, f"--chdir={self.home}", f"PATH={PATH}"])
        for name in _CLIENTS:
            (folder / name).write_text(
                f"#!/bin/sh\necho {name} >>{self.bin}/calls\nexec {enter} HOME={self.home} "
                f'SLURM_CONF=/etc/slurm/slurm.conf {source}/{name} "$@"\n'
            )
            (folder / name).chmod(0o755)

    def _use(self, release):
        self.release = release
        if not release.is_the_systems:
            programs = f"$(which slurmrestd sacctmgr scontrol sdiag sinfo {' '.join(_CLIENTS)})"
            self.run(f"install -D -t {SYSTEMS_OWN} {programs}")
            self.run(f"for bin in bin sbin; do ln -sf {release.prefix}/$bin/* /usr/$bin; done")

    def _set_min_job_age(self, seconds):
        self.run(f"echo MinJobAge={seconds} >/etc/slurm/age.conf; scontrol reconfigure")
        self._wait_until("scontrol ping")

    def _start(self):
        conf = (
            SLURM_CONF + (ACCOUNTING if self.accounting else "") + "Include /etc/slurm/age.conf\n"
        )
        self.run("cd /etc/slurm; cat >slurm.conf; echo MinJobAge=300 >age.conf", conf)
        self.run("cd /etc/slurm; echo CgroupPlugin=disabled >cgroup.conf")
        self.run("touch /dev/gpu{0,1}; echo 'Name=gpu File=/dev/gpu[0-1]' >/etc/slurm/gres.conf")
        if self.accounting:
            self.run("install -o slurm -m 600 <(cat) /etc/slurm/slurmdbd.conf", SLURMDBD_CONF)
            self._detach(MARIADB)
            self._wait_until("mariadb --no-defaults --socket=/tmp/mariadb --skip-ssl -e 'DO 1'")
            self._start_daemon("slurmdbd")
        self._start_daemon("slurmctld")
        self.run("slurmd -N n1; slurmd -N n2")
        self.start_rest(self.rest_socket.name)
        self._wait_until("sinfo -h -pmain -tidle -o%D | grep -x 2")
        self.write_commands(self.bin)

    def _start_daemon(self, daemon):
        self.run(daemon)
        self._wait_until("scontrol ping" if daemon == "slurmctld" else "sacctmgr show cluster")

    def _detach(self, command):
        self.run(f"setsid --fork {command} </dev/null >>/var/log/slurm/others.log 2>&1")

    def _wait_until(self, script):
        try:
            wait_for(lambda: not self.attempt(script).returncode, script, timeout=60)
        except AssertionError as error:
            error.add_note(self.run("tail -n 15 /var/log/slurm/*"))
            raise


def _run(command, stdin=""):
    environment = {"PATH": PATH, "SLURM_CONF": "/etc/slurm/slurm.conf"}
    return subprocess.run(
        command, input=stdin, env=environment, capture_output=True, text=True, timeout=120
    )
