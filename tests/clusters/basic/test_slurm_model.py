"""Holds the simulator's model of Slurm against the real slurmctld, through the same adapter."""

import time

import pytest

from slurmtide.runtime.commands import CommandError
from slurmtide.runtime.slurm.client import Slurm
from support.commands import wait_for
from support.simulation import scontrol
from support.simulation.slurm import SlurmModel
from support.slurm_release import TESTED

pytestmark = pytest.mark.cloud


class Both:
    """Does each thing to the real Slurm and to the model, and waits until they tell the same."""

    def __init__(self, cluster, queue):
        self.cluster, self.queue, self.ids = cluster, queue, []
        slurm_conf = cluster.run("cat", "/etc/slurm/slurm.conf")
        self.model = SlurmModel(slurm_conf, TESTED.version, time.time)
        self.sides = [Slurm(self._run_real), Slurm(lambda argv: scontrol.run(self.model, argv))]

    def _run_real(self, argv):
        done = self.cluster.attempt("env", "SLURM_TIME_FORMAT=%s", *argv)
        if done.returncode:
            raise CommandError(done.stderr)
        return done.stdout

    def submit(self, nodes=1, requeue=True, cpus=None, named=()):
        options = [
            f"-p{self.queue}",
            f"-N{nodes}",
            f"-c{cpus}" if cpus else "--exclusive",
            *(f"-w{name}" for name in named),
            "--requeue" if requeue else "--no-requeue",
        ]
        self.ids.append(self.cluster.submit("sleep 600", *options))
        self.model.submit(
            self.queue, nodes=nodes, seconds=600, requeue=requeue, cpus=cpus, named=named
        )

    def set_state(self, nodes, state, reason=None):
        for side in self.sides:
            side.give_address(
                name
                for name, node in side.read().nodes.items()
                if name in nodes and node.is_booting
            )
            side.set_state(nodes, state, reason)

    def update_job(self, number, *settings):
        for side, handle in zip(self.sides, (self.ids[number - 1], str(number)), strict=True):
            side.update_jobs([handle], *settings)

    def hold(self, number):
        for side, handle in zip(self.sides, (self.ids[number - 1], str(number)), strict=True):
            side.hold([handle])

    def boot(self, name):
        """The model alone, for a node that the real manager boots."""
        self.model.set_state(self.model.nodes[name], "power_up")
        self.model.tick()
        self.model.register(name, "i-0")

    def _told(self, side):
        state = side.read()
        nodes = {
            name: (
                n.is_off,
                "POWERING_DOWN" in n.flags,
                n.is_booting,
                n.is_down,
                n.is_drained,
                n.has_jobs,
                n.is_off and "NOT_RESPONDING" in n.flags,
                n.is_disabled and n.reason,
            )
            for name, n in state.nodes.items()
            if self.queue in n.partitions
        }
        jobs = sorted(state.jobs, key=lambda job: int(job.id))
        return nodes, [
            (
                j.state,
                j.nodes,
                j.restarts,
                j.may_requeue,
                j.has_hold,
                j.eligible_time > time.time() + 5,
            )
            for j in jobs
        ]

    def agree(self):
        def same():
            self.model.tick()
            self.model.tick()
            print(*(told := [self._told(side) for side in self.sides]), sep="\n")
            return told[0] == told[1]

        wait_for(same, "the model and Slurm to agree", timeout=30)


def test_giving_up_booting_nodes(cluster):
    cluster.run("systemctl", "stop", "slurmtide-manager")
    both, names = Both(cluster, "lone"), [f"lone-dy-small-{n}" for n in range(1, 5)]
    both.submit(nodes=2)
    both.submit(requeue=False)
    both.agree()

    for step in [
        lambda: both.set_state(names[3:], "drain", "(Code:X)off"),
        lambda: both.set_state(names[:3], "down", "(Code:X)failed"),
        lambda: both.set_state(names[:3], "power_down_force"),
        lambda: both.update_job(1, "starttime=now"),
        lambda: both.set_state(names[:1], "idle"),
        lambda: both.set_state(names[:1], "resume"),
        lambda: both.set_state(names[:1], "power_up"),
        lambda: both.set_state(names[3:], "resume"),
        lambda: both.set_state(names[3:], "drain", "by hand"),
        lambda: both.set_state(names[3:], "power_down"),
    ]:
        step()
        both.agree()
    both.set_state(names, "down", "(Code:X)over")
    both.set_state(names, "power_down_force")


def test_taking_down_a_busy_node(cluster):
    both, name = Both(cluster, "steady"), "steady-st-desk-1"
    cluster.run("systemctl", "stop", "slurmtide-manager")
    both.boot(name)
    both.submit(cpus=1)
    both.submit(cpus=1)
    both.agree()
    both.hold(2)
    both.agree()

    for state, reason in [("drain", "(Code:X)doubt"), ("resume", None), ("drain", "by hand")]:
        both.set_state([name], state, reason)
        both.agree()
    cluster.cloud.fault("kill", f"instance={name}")
    wait_for(lambda: not cluster.live("steady"), "its instance to end")
    for state, reason in [("down", "(Code:X)dead"), ("power_down_force", None), ("resume", None)]:
        both.set_state([name], state, reason)
        both.agree()


def test_choosing_between_a_light_node_that_boots_and_a_heavy_one_that_is_up(cluster):
    both, light, heavy = Both(cluster, "failover"), "failover-dy-small-1", "failover-dy-large-1"
    both.boot(heavy)
    both.submit(cpus=1, named=[heavy])
    both.model.tick()
    cluster.wait_for_job(both.ids[0], "RUNNING")
    cluster.run("systemctl", "stop", "slurmtide-manager")
    both.set_state([light], "power_up")
    both.agree()

    both.submit(cpus=1)

    both.agree()
    both.set_state([light], "down", "(Code:X)over")
    both.set_state([light], "power_down_force")
