"""Bakes images in parallel, each on an instance of its own that does not outlive the bake."""

import json
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from ...config.errors import quoted, suggestion
from ...config.model import Config
from ...config.proxy import proxy_variables
from ...config.regions import part_in
from ...contracts import names
from ...errors import BadInputError, SlurmtideError
from ...lambdas.instances import console_output
from ...resources.rendering import FOLDER as RESOURCES
from ...runtime.aws.clients import error_code
from ..aws.account import UPGRADE, Account, aws_errors, filters, is_on_free_plan
from ..cluster.deployment import Deployment
from ..progress import say, waiting
from ..workstation import state_folder
from . import amis, build_agent, build_stack
from .base_images import find_base
from .build_stack import BuildResources
from .copies import copy_images
from .recipes import Recipe, recipe_of
from .script_output import ScriptOutput

# In order of preference.
_FAMILIES = {"x86_64": ("m7i", "m6i", "m5"), "arm64": ("m7g", "m6g", "m8g")}
# In seconds.
_BOOT_TIMEOUT = 600
_TERMINATE_TIMEOUT = 300
_IMAGE_TIMEOUT = 2 * 3600
_PROFILE_PROPAGATION = 60
_OUTAGE_TIMEOUT = 60
_SCRIPT = "the script "  # The start of that step's name.
_NO_CAPACITY = ("InsufficientInstanceCapacity", "Unsupported")


@dataclass(slots=True)
class _Build:
    recipe: Recipe
    base: dict[str, Any]
    types: list[str]
    instance_id: str = ""
    launched: float = 0
    ended: float = 0
    step: str = ""
    output: ScriptOutput = field(default_factory=ScriptOutput)
    ami_id: str = ""
    is_imaging: bool = False
    is_done: bool = False

    @property
    def name(self) -> str:
        return self.recipe.image.name


def build(config: Config, wanted: Sequence[str]) -> dict[str, str]:
    """Bake these images, or all, whether they are stale or not. Returns their AMIs' ids."""
    if not config.images:
        raise BadInputError(
            "The file has no images. Add one, as in images: {plain: {os: debian13, arch: x86_64}}."
        )
    for name in wanted:
        if name not in config.images:
            hint = suggestion(name, config.images, f"It has: {', '.join(config.images)}.")
            raise BadInputError(f"The file has no image {quoted(name)}. {hint}")
    deployment = Deployment(Account(config.region), config.name)
    with suppress(BotoCoreError, ClientError):  # The caller may lack permission for this check.
        if is_on_free_plan(deployment.account):
            raise SlurmtideError(f"An account on the Free plan cannot launch a bake. {UPGRADE}")
    config = deployment.with_its_slurm(config)
    chosen = [config.images[name] for name in sorted({*(wanted or config.images)})]
    made = bake(deployment, config, [recipe_of(deployment.account, config, i) for i in chosen])
    copy_images(deployment, config)
    clean_up(deployment, config)
    return made


def clean_up(deployment: Deployment, config: Config, *, is_deployed: bool = False) -> None:
    """Removes abandoned bakes and unused AMIs. A failure here is only a warning."""
    try:
        for name in build_stack.build_stacks(deployment, only_abandoned=True):
            build_stack.remove(deployment, name)
        others = [(Deployment(Account(r), config.name), part_in(config, r)) for r in config.regions]
        for regional, part in [(deployment, config), *others]:
            if is_deployed:
                amis.forget(regional, but=part.images)
            amis.remove_unused(regional, amis.superseded(regional, part))
            if part.images:
                amis.remove_stray_snapshots(regional)
    except SlurmtideError as error:
        say(f"Warning: former images may be left. {error}")


def bake(deployment: Deployment, config: Config, recipes: Sequence[Recipe]) -> dict[str, str]:
    account, network = deployment.account, build_stack.find_network(deployment, config)
    builds = [
        _Build(recipe, find_base(account, recipe), _types(deployment, recipe, network.zone))
        for recipe in recipes
    ]
    if not network.subnet_id:
        say("The cluster has no network that leads out, so the bake gets a VPC of its own.")
    name = build_stack.new_name(config)
    try:
        _Bake(account, config, build_stack.make(account, config, name, network), builds).run()
    finally:
        # By id, as EC2 may not list the newest yet. If this fails, they terminate themselves.
        for build in builds:
            if build.instance_id and not build.is_done:
                with suppress(BotoCoreError, ClientError):
                    account.client("ec2").terminate_instances(InstanceIds=[build.instance_id])
        try:
            build_stack.remove(deployment, name)
        except SlurmtideError as error:
            say(f"Warning: the stack {name} is left, and a later deploy removes it. {error}")
    return {build.name: build.ami_id for build in builds}


def _types(deployment: Deployment, recipe: Recipe, zone: str) -> list[str]:
    sizes = ["xlarge", "large"] if recipe.compiles_slurm else ["large"]  # As the quota allows.
    wanted = [f"{each}.{size}" for size in sizes for each in _FAMILIES[recipe.image.architecture]]
    with aws_errors("look up the instance types"):
        offered = deployment.account.list_all(
            "ec2",
            "describe_instance_type_offerings",
            "InstanceTypeOfferings[].InstanceType",
            LocationType="availability-zone",
            Filters=filters(instance_type=[*wanted], location=[zone]),
        )
    if not (types := [name for name in wanted if name in offered]):
        raise SlurmtideError(
            f"{zone} has none of {', '.join(wanted)}, on which {recipe.image.name} would be baked. "
            "Leave it out of network.zones."
        )
    return types


def user_data(
    recipe: Recipe, region: str, bucket: str, proxy: Mapping[str, str] | None = None
) -> str:
    """The proxy is only in the environment, and so stays out of the image."""
    folder, unit = build_agent.FOLDER, build_agent.UNIT
    pairs = list(map("=".join, (proxy or {}).items()))
    agent = ["/usr/bin/python3", f"{folder}/agent.py", region, bucket, recipe.image.name]
    return f"""\
#!/bin/bash
set -euo pipefail
trap '[ $? -eq 0 ] || poweroff' EXIT
{f"export {shlex.join(pairs)}" if pairs else ""}
{(RESOURCES / "systems/steps/aws-cli.sh").read_text()}
mkdir -p {folder}
cat >{folder}/agent.py <<'END_OF_AGENT'
{Path(build_agent.__file__).read_text()}END_OF_AGENT
cat >/etc/systemd/system/{unit} <<'END_OF_UNIT'
[Unit]
After=cloud-final.service
FailureAction=poweroff
[Service]
ExecStart={shlex.join(agent)}
Environment={" ".join(pairs)}
RuntimeMaxSec={recipe.seconds + _IMAGE_TIMEOUT:.0f}
StandardOutput=journal+console
[Install]
WantedBy=cloud-init.target
END_OF_UNIT
systemctl enable --quiet {unit}
systemctl start --no-block {unit}
"""


class _Bake:
    def __init__(
        self, account: Account, config: Config, resources: BuildResources, builds: list[_Build]
    ) -> None:
        self._account, self._config = account, config
        self._resources, self._builds = resources, builds
        self._ec2, self._s3 = account.client("ec2"), account.client("s3")
        self._began = time.monotonic()

    def run(self) -> None:
        listing = ", ".join(build.name for build in self._builds)
        with waiting(f"Baking {listing}"), aws_errors(f"bake {listing}"):
            for build in self._builds:
                self._put(f"bundles/{build.name}", build.recipe.bundle(self._config))
            last_ok = time.monotonic()
            while left := [build for build in self._builds if not build.is_done]:
                try:
                    self._renew_lease()
                    for build in left:
                        self._advance(build)
                    last_ok = time.monotonic()
                except (BotoCoreError, ClientError) as error:
                    # A moment without a network must not cost an hour's work.
                    if not _is_transient(error) or time.monotonic() > last_ok + _OUTAGE_TIMEOUT:
                        raise
                time.sleep(1 if time.monotonic() < self._began + 60 else 3)

    def _put(self, key: str, body: bytes) -> None:
        self._s3.put_object(Bucket=self._resources.bucket, Key=key, Body=body)

    def _renew_lease(self) -> None:
        imaging = [build.name for build in self._builds if build.is_imaging]
        lease = {"at": time.time(), "imaging": imaging}
        self._put(build_stack.LEASE_KEY, json.dumps(lease).encode())

    def _advance(self, build: _Build) -> None:
        if not build.instance_id:
            self._launch(build)
        elif build.ami_id:
            self._poll_image(build)
        else:
            self._poll_instance(build)

    def _tags(self, build: _Build, extra: dict[str, str], *kinds: str) -> list[dict[str, Any]]:
        return amis.tag_specifications(
            self._config, build.name, self._resources.name, extra, *kinds
        )

    def _launch(self, build: _Build) -> None:
        config, resources, kms_key = self._config, self._resources, self._config.access.kms_key
        disk = {"VolumeSize": build.recipe.disk_gib, "VolumeType": "gp3", "Encrypted": True}
        disk |= {"DeleteOnTermination": True, **({"KmsKeyId": kms_key} if kms_key else {})}
        role = {names.ROLE_TAG: amis.BAKE_ROLE}
        proxy = proxy_variables(config) if resources.is_in_cluster_vpc else {}
        try:
            reply = self._ec2.run_instances(
                ClientToken=f"{resources.name[-8:]}-{self._builds.index(build)}-{build.types[0]}",
                ImageId=build.base["ImageId"],
                InstanceType=build.types[0],
                MinCount=1,
                MaxCount=1,
                SubnetId=resources.subnet_id,
                SecurityGroupIds=[resources.group_id],
                IamInstanceProfile={"Arn": resources.profile_arn},
                BlockDeviceMappings=[{"DeviceName": build.base["RootDeviceName"], "Ebs": disk}],
                MetadataOptions={"HttpTokens": "required", "HttpPutResponseHopLimit": 1},
                InstanceInitiatedShutdownBehavior="terminate",
                UserData=user_data(build.recipe, config.region, resources.bucket, proxy),
                TagSpecifications=self._tags(build, role, "instance", "volume"),
            )
        except ClientError as error:
            if not self._can_launch_later(build, error):
                raise SlurmtideError(f"No instance could bake {build.name}: {error}") from None
            return
        build.instance_id, build.launched = reply["Instances"][0]["InstanceId"], time.monotonic()
        say(f"{build.name}: {build.instance_id} boots {build.base.get('Name')}")

    def _can_launch_later(self, build: _Build, error: ClientError) -> bool:
        code, now = error_code(error), time.monotonic()
        if code in _NO_CAPACITY:
            del build.types[0]
            return bool(build.types)
        if code == "VcpuLimitExceeded":
            smaller = [name for name in build.types if name.endswith(".large")]
            if smaller and smaller != build.types:
                build.types = smaller
                return True
            # Retry when another build has released its vCPUs.
            launched = [other for other in self._builds if other.instance_id]
            return any(not b.is_done or now < b.ended + _TERMINATE_TIMEOUT for b in launched)
        if _is_transient(error):
            raise error
        is_profile_new = now < self._began + _PROFILE_PROPAGATION
        return is_profile_new and "iaminstanceprofile" in str(error).lower()

    def _poll_instance(self, build: _Build) -> None:
        # Read the state first, as an instance reports a failure and then terminates.
        found = self._ec2.describe_instances(Filters=filters(instance_id=[build.instance_id]))
        instance = next((i for each in found["Reservations"] for i in each["Instances"]), None)
        report, age = self._report(build), time.monotonic() - build.launched
        _show_news(build, report)
        if report.get("state") == "failed":
            raise self._failure(build, report["step"], report)
        if instance and instance["State"]["Name"] not in ("pending", "running"):
            reason = instance.get("StateReason", {}).get("Message", "no reason given")
            raise self._failure(build, f"its instance ended ({reason})", report)
        if not report and age > _BOOT_TIMEOUT:
            needs = f"It needs cloud-init, and a way to S3 from {self._resources.subnet_id}"
            raise self._failure(build, f"its instance has not reported. {needs}", report)
        if age > _BOOT_TIMEOUT + build.recipe.seconds:
            raise self._failure(build, "its instance has stopped reporting", report)
        if report.get("state") == "done":
            self._make_image(build)

    def _report(self, build: _Build) -> dict[str, Any]:
        with suppress(self._s3.exceptions.NoSuchKey):
            found = self._s3.get_object(Bucket=self._resources.bucket, Key=f"reports/{build.name}")
            return json.load(found["Body"])
        return {}

    def _failure(self, build: _Build, why: str, report: dict[str, Any]) -> SlurmtideError:
        text, source = report.get("log", ""), "Its log"
        if not report:
            source = "Its console"
            with suppress(BotoCoreError, ClientError):
                text = console_output(self._ec2, build.instance_id)
        with suppress(OSError, SlurmtideError):
            file = state_folder("bakes") / f"{self._config.name}-{build.name}.log"
            file.write_text(text)
            if build.output.shown and why.startswith(
                _SCRIPT
            ):  # Its last lines have just been shown.
                return SlurmtideError(f"The image {build.name} was not baked: {why}. See {file}")
            source += f", which is in {file},"
        tail = "\n".join(text.splitlines()[-20:])
        return SlurmtideError(
            f"The image {build.name} was not baked: {why}. {source} ends:\n{tail}"
        )

    def _make_image(self, build: _Build) -> None:
        """From the running instance, as a stopped one could not terminate itself."""
        build.is_imaging = True
        self._renew_lease()
        name = f"slurmtide/{self._resources.name}/{build.name}"
        recipe = {names.RECIPE_TAG: build.recipe.digest}
        try:
            build.ami_id = self._ec2.create_image(
                InstanceId=build.instance_id,
                Name=name,
                Description=f"{build.recipe.image.system.title}, from {build.base['ImageId']}",
                TagSpecifications=self._tags(build, recipe, "image", "snapshot"),
            )["ImageId"]
        except ClientError as error:
            # The call has no idempotency token, so a retry after a lost reply fails this way.
            if error_code(error) != "InvalidAMIName.Duplicate":
                raise
            found = self._ec2.describe_images(Owners=["self"], Filters=filters(name=[name]))
            build.ami_id = next((image["ImageId"] for image in found["Images"]), "")
        if build.ami_id:
            say(f"{build.name}: EC2 makes {build.ami_id}")

    def _poll_image(self, build: _Build) -> None:
        found = self._ec2.describe_images(Filters=filters(image_id=[build.ami_id]))["Images"]
        state = found[0]["State"] if found else "pending"  # EC2 may not know it yet.
        if state == "available":
            amis.record(self._account, self._config.name, build.name, build.ami_id)
            self._ec2.terminate_instances(InstanceIds=[build.instance_id])
            build.is_done, build.ended = True, time.monotonic()
        elif state != "pending":
            reason = found[0].get("StateReason", {}).get("Message", state)
            raise SlurmtideError(
                f"EC2 could not make the image {build.name} ({reason}). Try again."
            )
        elif time.monotonic() > build.launched + build.recipe.seconds + _IMAGE_TIMEOUT:
            raise SlurmtideError(
                f"EC2 does not finish {build.ami_id}, for {build.name}. Try again."
            )


def _show_news(build: _Build, report: dict[str, Any]) -> None:
    """The step, and what the user's script has written since the last report."""
    step = report.get("step", "starting")
    is_in_script = step.startswith(_SCRIPT) and report["state"] == "working"
    tail, start = report.get("output", ""), report.get("output_at", 0)
    lines = build.output.new_lines(tail, start, has_ended=not is_in_script)
    said = [f"{build.name} | {line}" for line in lines]
    if step not in ("starting", build.step) and report["state"] != "failed":
        build.step = step
        said.insert(0 if is_in_script else len(said), f"{build.name}: {step}")
    if said:
        say("\n".join(said))


def _is_transient(error: BotoCoreError | ClientError) -> bool:
    if not isinstance(error, ClientError):
        return True
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status >= 500 or error_code(error) == "RequestLimitExceeded"
