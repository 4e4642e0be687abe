import json
import shutil
from pathlib import Path
from string import Template

import pytest

from support.commands import succeeded, wait_for
from support.local_cluster import LocalCluster

WEST = "us-west-2"
NETWORK = """
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.31.0.0/16, EnableDnsSupport: true, EnableDnsHostnames: true}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: {Ref: Vpc}, CidrBlock: 10.31.1.0/24, AvailabilityZone: us-west-2a}
"""


class Sites(LocalCluster):
    """Commands run on the controller of `hub`, unless they name another host."""

    def __init__(self, cloud, folder):
        super().__init__(cloud)
        self.folder = Path(shutil.copytree(Path(__file__).parent, folder / "files"))
        ids = self.make_stack("network", NETWORK, WEST)
        hub = self.folder / "hub.yaml"
        hub.write_text(Template(hub.read_text()).substitute(ids))

    def west(self, service, method, **parameters):
        return self.aws(service, method, region=WEST, **parameters)

    def stacks_in_the_west(self):
        stacks = self.west("cloudformation", "describe_stacks")["Stacks"]
        made = (e["StackName"] for e in stacks if e["StackStatus"].endswith("TE_COMPLETE"))
        return {*made} - {"CDKToolkit"}

    def command(self, name, cluster, *arguments):
        return self.workstation("slurmtide", name, self.folder / f"{cluster}.yaml", *arguments)

    def deploy(self, cluster, *settings):
        return self.command("deploy", cluster, "--yes", *(f"--set={each}" for each in settings))

    def controller(self, cluster):
        wanted = {"slurmtide:role": "controller", "slurmtide:cluster": cluster}.items()
        running = (each for each in self.cloud.instances() if each["state"] == "running")
        return next(each["id"] for each in running if wanted <= each["tags"].items())

    def attempt(self, *argv, host=None, **options):
        return super().attempt(*argv, host=host or self.controller("hub"), **options)

    def zones_of(self, job):
        names = self.run("scontrol", "show", "hostnames", self.job(job, "NodeList")).split()
        return [each["zone"] for each in self.live("work") if each["hostname"] in names]

    def hold(self, name, *options):
        """A running job, which ends when a file of this name is there."""
        script = f"trap 'touch {name}' USR1; touch {name}.$SLURM_JOB_ID\n"
        job = self.submit(f"{script}until [ -e {name} ]; do sleep 0.2; done; true", *options)
        self.wait_for_job(job, "RUNNING")  # On a node that is up, it is so before its launch.
        has_begun = ("test", "-e", f"{name}.{job}")
        wait_for(lambda: not self.attempt(*has_begun, user="alice").returncode, "its script")
        return job

    def release(self, name, job):
        self.alice("touch", name)
        self.wait_for_job(job, "COMPLETED")

    def settle(self):
        self.cloud.fault("clear")
        self.run("slurmtide", "fleet", "reset")

        def is_at_rest():
            pools = json.loads(self.run("slurmtide", "status", "--json"))["pools"]
            states = {*self.run("sinfo", "-h", "-pwork", "-o%T").split()}
            return all(e["nodes"] == {"off": e["max"]} for e in pools) and states == {"idle~"}

        wait_for(lambda: not self.live("work") and is_at_rest(), "the nodes to be off")


@pytest.fixture(scope="package")
def shared_sites(tmp_path_factory):
    with LocalCluster.up(None) as empty:
        sites = Sites(empty.cloud, tmp_path_factory.mktemp("sites"))
        succeeded(sites.deploy("hub"))
        yield sites


@pytest.fixture
def sites(shared_sites):
    yield shared_sites
    shared_sites.cloud.fault("clear")
    for each in shared_sites.cloud.instances():
        if each["state"] == "running" and each["tags"].get("slurmtide:role") == "controller":
            journal = ("journalctl", "--unit=slurm*", "--lines=40", "--no-pager")
            print(shared_sites.attempt(*journal, host=each["id"]).stdout)
