import json
import shutil
from pathlib import Path

import pytest

from support.commands import succeeded, wait_for
from support.edited_cluster import EditedCluster
from support.local_cluster import LocalCluster


class Services(EditedCluster):
    def command(self, name, *arguments, file=None):
        return self.workstation("slurmtide", name, file or self.file, *arguments)

    def deploy(self, *settings, flags=()):
        return self.command("deploy", "--yes", *flags, *(f"--set={each}" for each in settings))

    def hosts(self, role, cluster="my-hpc"):
        """The ids of those that run, by name."""
        wanted = {"slurmtide:role": role, "slurmtide:cluster": cluster}.items()
        return {
            each["tags"]["Name"].split()[1]: each["id"]
            for each in self.cloud.instances()
            if each["state"] == "running" and wanted <= each["tags"].items()
        }

    def attempt(self, *argv, host=None, **options):
        """On the login node, where users are, and which outlives every controller."""
        return super().attempt(*argv, host=host or "login-1", **options)

    def roles(self):
        done = self.attempt("slurmtide", "status", "--json")
        return (
            [] if done.returncode else [c["role"] for c in json.loads(done.stdout)["controllers"]]
        )

    def wait_for_roles(self, *roles):
        wait_for(lambda: self.roles() == list(roles), f"the controllers to be {roles}")

    def journal(self, host, unit):
        return self.run("journalctl", f"--unit={unit}", "--output=cat", host=host)

    def accounted(self, job, fields="state", **options):
        done = self.attempt("sacct", "-aXnP", f"-j{job}", f"-o{fields}", **options)
        return done.stdout.strip()

    def outputs(self):
        (stack,) = self.aws("cloudformation", "describe_stacks", StackName="my-hpc")["Stacks"]
        return {each["OutputKey"]: each["OutputValue"] for each in stack["Outputs"]}


@pytest.fixture(scope="package")
def shared_services(tmp_path_factory):
    file = Path(shutil.copy(Path(__file__).with_name("cluster.yaml"), tmp_path_factory.mktemp("s")))
    with LocalCluster.up(None) as empty:
        cluster = Services(empty.cloud, file)
        succeeded(cluster.deploy())
        yield cluster


@pytest.fixture
def cluster(shared_services):
    cluster = shared_services
    yield cluster
    cluster.cloud.fault("clear")
    for each in cluster.cloud.instances():
        if each["state"] == "running" and each["tags"].get("slurmtide:role") != "compute":
            journal = ("journalctl", "--unit=slurm*", "--lines=60", "--no-pager")
            print(cluster.attempt(*journal, host=each["id"]).stdout)
