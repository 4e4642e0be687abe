import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from slurmtide.operations.local import rehearsal
from support.api_caller import administrator
from support.commands import succeeded, wait_for
from support.local_cluster import LocalCluster


class Oven(LocalCluster):
    """A cluster of baked images on plain Debian, with the workstation that made it."""

    def __init__(self, cloud, admin, folder):
        super().__init__(cloud)
        self.admin, self.file = admin, folder / "cluster.yaml"
        for name in ("cluster.yaml", "mark.sh"):
            shutil.copy(Path(__file__).with_name(name), folder)

    def command(self, *words):
        return self.workstation("slurmtide", *words, self.file)

    def put_script(self, text):
        self.admin("s3.put_object", Bucket="oven-scripts", Key="arm", Body=text.encode())

    def current(self):
        found = self.admin("ssm.get_parameters_by_path", Path="/slurmtide/oven/images")
        return {each["Name"].rpartition("/")[2]: each["Value"] for each in found["Parameters"]}

    def amis(self):
        found = self.admin("ec2.describe_images", Owners=["self"])["Images"]
        return {each["ImageId"]: each for each in found}

    def snapshots(self):
        return self.admin("ec2.describe_snapshots", OwnerIds=["self"])["Snapshots"]

    def stacks(self):
        found = self.admin("cloudformation.describe_stacks")["Stacks"]
        return {each["StackName"] for each in found} - {"CDKToolkit"}

    def bakers(self, image):
        return [i for i in self.cloud.instances() if i["tags"].get("slurmtide:image") == image]

    def report_done(self, image):
        """For a hollow instance, which it returns."""
        running = wait_for(
            lambda: [each for each in self.bakers(image) if each["state"] == "running"],
            f"the instance of {image}",
        )
        stack = running[0]["tags"]["slurmtide:bake"]
        (found,) = self.admin("cloudformation.describe_stacks", StackName=stack)["Stacks"]
        made = {each["OutputKey"]: each["OutputValue"] for each in found["Outputs"]}
        (subnet,) = self.admin("ec2.describe_subnets", SubnetIds=[made["Subnet"]])["Subnets"]
        report = {"Bucket": made["Bucket"], "Key": f"reports/{image}"}
        self.admin("s3.put_object", **report, Body='{"state": "done"}')
        return running[0] | {"subnet": subnet}

    def trial(self, name, script, timeout="10m"):
        """`image build` of one more image. It starts from a baked one, so it installs nothing."""
        self.file.with_name(f"{name}.sh").write_text(script)
        keys = f"os: debian13, arch: x86_64, base: {self.current()['plain']}"
        image = f"images.{name}={{{keys}, script: {{path: {name}.sh, timeout: {timeout}}}}}"
        return self.started("image", "build", self.file, name, f"--set={image}")

    @contextmanager
    def started(self, *words):
        argv = ["slurmtide", *map(str, words)]
        command, environment = rehearsal.workstation_command(self.cloud, argv)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture(scope="module")
def oven(tmp_path_factory):
    with LocalCluster.up(None, stock=True) as empty, administrator(empty.cloud) as admin:
        oven = Oven(empty.cloud, admin, tmp_path_factory.mktemp("an oven"))
        admin("s3.create_bucket", Bucket="oven-scripts")
        oven.put_script("echo from S3 >/opt/mark")
        succeeded(oven.command("deploy", "--yes"))
        yield oven
