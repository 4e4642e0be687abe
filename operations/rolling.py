"""Moves running hosts to the newest image, one at a time."""

import json
import time

from ..config.model import Config
from ..config.names import controller_name
from ..config.problems import quoted
from ..errors import BadInputError, SlurmtideError
from ..lambdas.instances import BOOT_FAILED, console_tail
from .account import asking
from .changes import compare, tell
from .deployment import Deployment
from .progress import say, waiting
from .remote import result_of

_QUEUE = "queue:"  # For a queue that has the name of a role.
_TIME_TO_REPLACE = 30 * 60


def roll(config: Config, target: str) -> str:
    queue = target.removeprefix(_QUEUE)
    if target == "login":
        raise BadInputError(f"{config.name} has no login nodes. Name controllers, or a queue.")
    if target != "controllers" and queue not in config.queues:
        choices = ", ".join(["controllers", *config.queues])
        raise BadInputError(f"There is no {quoted(target)} to roll. Name one of: {choices}.")
    deployment = Deployment.running(config.name, config.region)
    if deployment.configs and (changes := compare(deployment.configs[0], config)):
        raise BadInputError(f"{tell(changes)}\nThis is not deployed yet. Run `deploy` first.")
    if (stack := deployment.cluster_stack) and stack.has_newer_image():
        stack.resolve_again()
    if target == "controllers":
        return _roll_controller(deployment)
    return _roll_queue(deployment, queue)


def _roll_queue(deployment: Deployment, queue: str) -> str:
    say(result_of(deployment, "roll", queue).strip())
    say("The controller does this, so it goes on if you stop watching.")
    last = ""
    while True:
        rolls = json.loads(result_of(deployment, "status", "--json"))["rolls"]
        if not (found := next((each for each in rolls if each["queue"] == queue), None)):
            return f"{queue} runs on new instances, but for nodes that an admin has drained."
        if (line := f"{found['left']} to go. Now: {found['node']}") != last:
            say(last := line)
        time.sleep(3)


def _roll_controller(deployment: Deployment) -> str:
    old = [each.id for each in deployment.instances() if each.role == "controller"]
    last = ""
    while jobs := result_of(deployment, "step-down").strip():
        if jobs != last:
            say(f"Waiting for jobs that would die with the controller (srun or salloc): {jobs}")
        last = jobs
        time.sleep(3)
    ec2, name = deployment.account.client("ec2"), controller_name(1)
    deadline = time.monotonic() + _TIME_TO_REPLACE
    with (
        waiting("Slurm's state is saved. Jobs run on while a new controller boots."),
        asking("replace the controller", "It has stepped down, and a new one comes by itself."),
    ):
        ec2.terminate_instances(InstanceIds=old)
        while (verdict := deployment.table.get("settings", f"verdict/{name}") or {}).get(
            "instance"
        ) in (None, *old):
            console = console_tail(ec2, deployment.name)
            if BOOT_FAILED in console or time.monotonic() > deadline:
                raise SlurmtideError(f"The new controller has not come up. Its console:\n{console}")
            time.sleep(2)
    if verdict["status"] != "applied":
        raise SlurmtideError(f"The new controller rejected the settings: {verdict['reason']}")
    return f"{name} runs on {verdict['instance']}, and Slurm takes jobs."
