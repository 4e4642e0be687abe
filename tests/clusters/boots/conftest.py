import itertools
import json
from pathlib import Path

import pytest

from slurmtide.contracts import items
from support.api_caller import administrator
from support.commands import wait_for
from support.shared_cluster import SharedCluster
from support.slurm_release import TESTED


class Unmanaged(SharedCluster):
    """Its manager is stopped, so that a test can play that part at its own pace."""

    def __init__(self, cloud, admin):
        super().__init__(cloud)
        self.admin, self._numbers = admin, itertools.count(1)
        self.run("systemctl", "stop", "slurmtide-controller", "slurmtide-supervisor")
        self.run("systemctl", "stop", "slurmtide-manager")
        self.settings = json.loads(self.run("cat", "/etc/slurmtide/settings.json"))
        self.table = self.settings["resources"]["table"]

    def launch(self):
        resources = self.settings["resources"]
        (template,) = resources["launch_templates"].values()
        self.zone, subnet = min(resources["subnets"].items())
        launched = self.admin(
            "ec2.run_instances",
            LaunchTemplate={"LaunchTemplateId": template["id"]},
            InstanceType="c7i.large",
            SubnetId=subnet,
            MinCount=1,
            MaxCount=1,
        )
        return launched["Instances"][0]["InstanceId"]

    def bind(self, instance, state, node="", pool="p"):
        binding = {
            "state": state,
            "node": node,
            "pool": {"queue": "compute", "name": pool},
            "offering": {"instance_type": "c7i.large", "zone": self.zone},
            "settings": self.settings["key"],
            "slurm": TESTED.version,
        }
        item = items.encode_item(items.BINDING, instance, binding)
        self.admin("dynamodb.put_item", TableName=self.table, Item=item)

    def has_reported(self, instance, kind):
        key = items.encode_key(kind, instance)
        return "Item" in self.admin("dynamodb.get_item", TableName=self.table, Key=key)

    def warm_instance(self):
        self.bind(instance := self.launch(), "warming")
        wait_for(lambda: self.has_reported(instance, items.WARMED), "the instance to be warm")
        return instance

    def stop(self, instance):
        self.bind(instance, "stopped")
        self.admin("ec2.stop_instances", InstanceIds=[instance])
        wait_for(lambda: self.state_of(instance) == "stopped", "the instance to stop")

    def state_of(self, instance):
        return next(each["state"] for each in self.cloud.instances() if each["id"] == instance)

    def console(self, instance):
        return self.admin("ec2.get_console_output", InstanceId=instance).get("Output", "")

    def give_a_job(self, instance, script):
        node = f"compute-dy-p-{next(self._numbers)}"
        job = self.submit(script, f"--nodelist={node}")
        self.wait_for_job(job, "CONFIGURING")
        self.bind(instance, "active", node)
        return job


@pytest.fixture(scope="package")
def unmanaged():
    file = Path(__file__).with_name("cluster.yaml")
    with SharedCluster.up(file) as cluster, administrator(cluster.cloud) as admin:
        yield Unmanaged(cluster.cloud, admin)


@pytest.fixture
def cluster(unmanaged):
    yield unmanaged
    unmanaged.cloud.fault("clear")
