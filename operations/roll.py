"""Moves running hosts to the newest image, one at a time."""

import json
import time

from ..config.errors import quoted
from ..config.model import Config
from ..config.model.updates import Change
from ..config.slurm_version import on_release
from ..contracts.commands import RollCommand, StatusCommand, StepDownCommand, TiedToCommand
from ..contracts.items import ApplyResult, result_key
from ..contracts.names import BOOT_FAILED
from ..contracts.status import Status
from ..errors import BadInputError, SlurmtideError
from ..lambdas.instances import console_tail
from ..waiting import wait_until
from .aws.account import aws_errors
from .cluster.deployment import Deployment
from .cluster.regions import secondary_regions
from .cluster.remote import call
from .diff.config_diff import compare, format_changes
from .images import amis, build
from .plan import changes_of_images
from .progress import say, waiting

_QUEUE_PREFIX = "queue:"  # For a queue that has the name of a role.
_ROLES = {"controllers": "controller", "login": "login", "accounting": "accounting"}
_REPLACE_TIMEOUT = 30 * 60
_END_TIMEOUT = 5 * 60


def roll(config: Config, target: str) -> str:
    queue, static_hosts = target.removeprefix(_QUEUE_PREFIX), config.static_hosts()
    role = _ROLES.get(target)
    if role not in static_hosts and (role or queue not in config.queues):
        roles = [name for name in _ROLES if _ROLES[name] in static_hosts]
        choices = ", ".join([*roles, *config.queues])
        raise BadInputError(f"There is no {quoted(target)} to roll. Name one of: {choices}.")
    if not role and config.queues[queue].nodes_from:
        raise BadInputError(f"{queue} has no nodes of its own. Roll the queues in its nodes_from.")
    deployment = Deployment.running(config.name, config.region)
    config = deployment.with_its_slurm(config)
    changes = _undeployed(deployment.configs[0], config) if deployment.configs else []
    if not changes:
        to_bake = [stale for stale in amis.stale(deployment, config) if not stale.is_only_old]
        changes = list(changes_of_images(deployment, to_bake))
    if changes:
        listing = format_changes(changes)
        raise BadInputError(f"{listing}\nThis is not deployed yet. Run `deploy` first.")
    secondary = {} if role else secondary_regions(deployment, config)
    for stack in (deployment.cluster_stack, *(region.stack for region in secondary.values())):
        if stack and stack.newer_images():
            stack.resolve_again()
    if role:
        # The primary goes last, when its backups are new and ready.
        slots = range(static_hosts[role][1], 0, -1)
        outcome = "\n".join(_replace(deployment, role, slot) for slot in slots)
    else:
        replaced = _roll_queue(deployment, queue)
        outcome = f"{queue} runs on new instances, but for nodes that an admin has drained."
        if config.images:
            _wait_for_their_end([deployment, *secondary.values()], replaced)
    build.clean_up(deployment, config)
    return outcome


def _undeployed(deployed: Config, config: Config) -> list[Change]:
    """A host that cannot fetch a later Slurm gets it by its image, ahead of the upgrade."""
    return compare(deployed, on_release(config, min(deployed.slurm.release, config.slurm.release)))


def _roll_queue(deployment: Deployment, queue: str) -> set[str]:
    """Returns the instances that have lost their nodes."""
    former = _instances_in(_status(deployment), queue)
    say(call(deployment, RollCommand(queue)).strip())
    say("The controller does this, so it goes on if you stop watching.")
    last = ""
    while True:
        status = _status(deployment)
        if not (found := next((each for each in status["rolls"] if each["queue"] == queue), None)):
            kept = {each["instance"] for each in status["kept"]}
            return former - kept - _instances_in(status, queue)
        if (line := f"{found['left']} to go. Now: {found['node']}") != last:
            say(last := line)
        time.sleep(3)


def _status(deployment: Deployment) -> Status:
    return json.loads(call(deployment, StatusCommand(json=True)))


def _instances_in(status: Status, queue: str) -> set[str]:
    nodes = (node for node in status["nodes"].values() if node["pool"].startswith(f"{queue}/"))
    return {node["instance"] for node in nodes if node["instance"]}


def _wait_for_their_end(regions: list[Deployment], ids: set[str]) -> None:
    """Their AMI cannot be removed until then. One that is stopped for a later job stays."""

    def have_ended() -> bool:
        listed = (instance for region in regions for instance in region.instances())
        return not any(each.id in ids and each.state != "stopped" for each in listed)

    with waiting("The former instances are ending."):
        wait_until(have_ended, _END_TIMEOUT, 2)


def _replace(deployment: Deployment, role: str, slot: int) -> str:
    def blocking_jobs() -> str:
        """If there are none, a controller also prepares to shut down."""
        if role == "controller":
            return call(deployment, StepDownCommand(), slot=slot).strip()
        return call(deployment, TiedToCommand(name)).strip()

    name = f"{role}-{slot}"
    old = [instance for instance in deployment.instances() if instance.host == name]
    if not old:
        raise SlurmtideError(f"{name} has no instance. Wait for its replacement, and try again.")
    ids, last = [instance.id for instance in old], ""
    while jobs := blocking_jobs():
        if jobs != last:
            say(f"Waiting for jobs that would die with {name} (srun or salloc): {jobs}")
        last = jobs
        time.sleep(3)
    ec2 = deployment.account.client("ec2")

    def new_result() -> ApplyResult | None:
        result = deployment.table.get(*result_key(name))
        return result if result and result["instance"] not in ids else None

    def has_failed() -> bool:
        return BOOT_FAILED in console_tail(ec2, deployment.name, name)

    with waiting(f"Jobs run on while a new {name} boots."), aws_errors(f"replace {name}"):
        ec2.terminate_instances(InstanceIds=ids)
        wait_until(lambda: new_result() or has_failed(), _REPLACE_TIMEOUT, 2)
        if not (result := new_result()):
            console = console_tail(ec2, deployment.name, name)
            raise SlurmtideError(f"The new {name} has not come up. Its console:\n{console}")
    if result["status"] != "applied":
        raise SlurmtideError(f"The new {name} rejected the settings: {result['reason']}")
    return f"{name} runs on {result['instance']}, and is ready."
