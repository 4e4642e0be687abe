"""Moves running hosts to the newest image, one at a time."""

import json
import time

from ..config.model import Config
from ..config.names import controller_name, login_name
from ..config.problems import quoted
from ..errors import BadInputError, SlurmtideError
from ..lambdas.instances import BOOT_FAILED, console_tail
from ..lambdas.readiness import verdict_key
from .account import asking
from .changes import compare, tell
from .deployment import Deployment
from .progress import say, waiting
from .remote import result_of

_QUEUE = "queue:"  # For a queue that has the name of a role.
_TIME_TO_REPLACE = 30 * 60


def roll(config: Config, target: str) -> str:
    queue = target.removeprefix(_QUEUE)
    if target == "login" and not config.login.count:
        raise BadInputError(f"{config.name} has no login nodes. Name controllers, or a queue.")
    if target not in ("controllers", "login") and queue not in config.queues:
        choices = ", ".join(["controllers", *["login"] * bool(config.login.count), *config.queues])
        raise BadInputError(f"There is no {quoted(target)} to roll. Name one of: {choices}.")
    if target not in ("controllers", "login") and config.queues[queue].nodes_from:
        raise BadInputError(f"{queue} has no nodes of its own. Roll the queues in its nodes_from.")
    deployment = Deployment.running(config.name, config.region)
    if deployment.configs and (changes := compare(deployment.configs[0], config)):
        raise BadInputError(f"{tell(changes)}\nThis is not deployed yet. Run `deploy` first.")
    if (stack := deployment.cluster_stack) and stack.has_newer_image():
        stack.resolve_again()
    if target == "controllers":
        return _replace(deployment, controller_name(1), "step-down")
    if target == "login":
        names = (login_name(slot + 1) for slot in range(config.login.count))
        return "\n".join(_replace(deployment, name, "tied-to", name) for name in names)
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


def _replace(deployment: Deployment, name: str, *give_way: str) -> str:
    """`give_way` is the command that prints the jobs in the way, or else readies the host to go."""
    old = [each for each in deployment.instances() if each.host == name]
    if not old:
        raise SlurmtideError(f"{name} has no instance. Wait for its replacement, and try again.")
    ids, last = [each.id for each in old], ""
    while jobs := result_of(deployment, *give_way).strip():
        if jobs != last:
            say(f"Waiting for jobs that would die with {name} (srun or salloc): {jobs}")
        last = jobs
        time.sleep(3)
    ec2, deadline = deployment.account.client("ec2"), time.monotonic() + _TIME_TO_REPLACE
    with waiting(f"Jobs run on while a new {name} boots."), asking(f"replace {name}"):
        ec2.terminate_instances(InstanceIds=ids)
        verdict = {}
        while verdict.get("instance") in (None, *ids):
            console = console_tail(ec2, deployment.name, old[0].role)
            if BOOT_FAILED in console or time.monotonic() > deadline:
                raise SlurmtideError(f"The new {name} has not come up. Its console:\n{console}")
            time.sleep(2)
            verdict = deployment.table.get(*verdict_key(name)) or {}
    if verdict["status"] != "applied":
        raise SlurmtideError(f"The new {name} rejected the settings: {verdict['reason']}")
    return f"{name} runs on {verdict['instance']}, and is ready."
