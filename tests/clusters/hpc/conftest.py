import shlex
from dataclasses import replace

import pytest

from slurmtide.runtime import paths
from slurmtide.runtime.controller.apply import plugin
from slurmtide.runtime.controller.apply.generated_files import controller_files
from slurmtide.runtime.settings import Slurmdbd
from support import plain_slurm
from support.simulation.cluster import settings_for

# Nodes have no cgroups here, and no manager.
SETTINGS = """
slurm:
  cgroup: {CgroupPlugin: disabled}
  settings:
    ProctrackType: proctrack/linuxproc
    TaskPlugin: task/none
    SlurmctldLogFile: /var/log/slurm/slurmctld.log
    SlurmdLogFile: /var/log/slurm/slurmd.log
"""
HOOKS = "resume suspend resume-fail peers task-prolog take-charge give-up-charge"


class Controller(plain_slurm.PlainSlurm):
    """A real slurmctld on the files that slurmtide writes, with hooks that do nothing."""

    def _start(self):
        self.run(
            "hostname controller-1; ip address add 10.0.0.4/32 dev lo; "
            f"echo 10.0.0.4 controller-1 >>/etc/hosts; mkdir -p {paths.BIN} /var/lib/slurm/slurmd; "
            f"install -d -o slurm /run/slurmctld; cd {paths.BIN}; "
            f"for hook in {HOOKS}; do ln -sf /usr/bin/true $hook; done"
        )
        build = plugin.compile_command(self.run("slurmctld -V"), plugin.library(self.release))
        self.run(shlex.join(build), plugin.source())
        # Slurm asks no more of a GPU than that its file is a device.
        self.run("for gpu in /dev/nvidia{0..7}; do touch $gpu; mount --bind /dev/null $gpu; done")

    def start_slurmdbd(self):
        conf = plain_slurm.SLURMDBD_CONF
        self.run("install -o slurm -m 600 <(cat) /etc/slurm/slurmdbd.conf", conf)
        self._detach(plain_slurm.MARIADB)
        self._wait_until("mariadb --no-defaults --socket=/tmp/mariadb --skip-ssl -e 'DO 1'")
        self.run("slurmdbd")
        self._wait_until("</dev/tcp/127.0.0.1/6819")

    def apply(self, text, *, accounting=False):
        settings = settings_for(SETTINGS + text)[0]
        if accounting:
            resources = replace(settings.resources, slurmdbd=Slurmdbd("127.0.0.1", 6819))
            settings = replace(settings, resources=resources)
        for path, content in controller_files(settings).items():
            if path.parent == paths.SLURM_CONF.parent:
                self.run(f"cat >{path}", content)

    def start_afresh(self, text, **options):
        self.stop("/run/slurm/slurmd.pid", "/run/slurmctld/slurmctld.pid")
        self.apply(text, **options)
        state = paths.SLURM_STATE / "state"
        self.run(f"rm -rf {state} /var/log/slurm/slurm{{,ctl}}d.log; install -d -o slurm {state}")
        self.run("rm -rf /var/lib/slurm/slurmd/*")  # An earlier job may have had the same id.
        self.run(f"rm -f /srv/slurm-*.out {paths.PRICE_TABLE}; slurmctld")
        self._wait_until("scontrol show partitions")

    def stop(self, *pid_files):
        for file in pid_files:
            if pid := self.attempt(f"cat {file}; rm {file}").stdout.strip():
                self.attempt(f"kill -KILL {pid}")
                self._wait_until(f"! test -e /proc/{pid}/exe")

    def on_hardware(self, topology, command):
        """hwloc, and so slurmd, takes the machine to be as `topology` describes it."""
        return self.run(f"HWLOC_SYNTHETIC={shlex.quote(topology)} {command}")

    def boot(self, node, topology):
        """As a node does, with no files of its own."""
        self._wait_until(f"scontrol show node {node} | grep POWERING_UP")
        # Slurm wants a boot that is later than its request, in whole seconds. -b claims one.
        self._wait_until(f"(($(date +%s) > {int(self.run('date +%s')) + 1}))")
        self.on_hardware(topology, f"env -u SLURM_CONF slurmd -b -N {node} --conf-server 10.0.0.4")
        self._wait_until(f"scontrol show node {node} | grep State= | grep -v POWERING_UP")

    def submit(self, options, script="sleep 600"):
        return self.run(f"sbatch --parsable -D /srv {options} --wrap {shlex.quote(script)}")

    def node(self, name):
        words = self.run(f"scontrol -o show node {name}").split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def complaints(self):
        log = self.run("cat /var/log/slurm/slurmctld.log").splitlines()
        lines = (line for line in log if "error:" in line or "warning:" in line or "fatal:" in line)
        # A first start finds no saved state, and a long one outlasts the first question.
        # Without cgroups, no session can be adopted. A job's use is for sstat alone.
        usual = (" state file", "NOTE: Trying backup", "slurm_send_node_msg", "pam_slurm_adopt")
        usual += ("gathered, but not stored", "asked for it not to be stored")
        usual += ("JobContainerType has been replaced",)  # Nodes on 24.11 know only that name.
        return [line for line in lines if not any(each in line for each in usual)]


@pytest.fixture(scope="package")
def slurm(tmp_path_factory):
    with Controller.up(tmp_path_factory.mktemp("slurm"), accounting=False) as controller:
        yield controller
