"""AWS calls to a local cloud, as its administrator or as a role."""

import json
import pickle
import subprocess
import sys
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

from slurmtide.localcloud.constants import ACCOUNT_ID

from .commands import wait_for

# One Python inside the cloud makes every call. Like a raw client, it checks nothing itself.
_CALLER = """
import boto3, botocore.config, botocore.exceptions, functools, pickle, sys
config = botocore.config.Config(parameter_validation=False, retries={"total_max_attempts": 1})
@functools.cache
def client(service, keys):
    options, session = dict(keys), boto3
    if protocol := options.pop("protocol", None):
        core = botocore.session.get_session()
        metadata = core.get_service_data(service)["metadata"]
        metadata.update(protocol=protocol, protocols=[protocol])
        session = boto3.Session(botocore_session=core)
    return session.client(service, config=config, **options)
while sys.stdin.buffer.peek(1):
    keys, service, method, parameters = pickle.load(sys.stdin.buffer)
    try:
        reply = getattr(client(service, keys), method)(**parameters)
    except botocore.exceptions.ClientError as error:
        reply = error.response
    pickle.dump(reply | {"Body": None}, sys.stdout.buffer)
    sys.stdout.flush()
"""


class Caller:
    def __init__(self, process, keys=()):
        self._process, self._keys = process, keys

    def __call__(self, call, /, **parameters):
        reply = self.attempt(call, **parameters)
        assert "Error" not in reply, reply["Error"]
        return reply

    def attempt(self, call, /, **parameters):
        """The reply, once EC2's token bucket lets the request through."""

        def unthrottled():
            pickle.dump((self._keys, *call.split("."), parameters), self._process.stdin)
            self._process.stdin.flush()
            reply = pickle.load(self._process.stdout)
            return reply.get("Error", {}).get("Code") != "RequestLimitExceeded" and reply

        return wait_for(unthrottled, f"a token for {call}")

    def code(self, call, /, **parameters):
        return self.attempt(call, **parameters).get("Error", {}).get("Code")

    def with_keys(self, key, secret="x"):
        return Caller(
            self._process, (("aws_access_key_id", key), ("aws_secret_access_key", secret))
        )

    def speaking(self, protocol):
        """As an SDK whose model of the service has only this protocol."""
        return Caller(self._process, (*self._keys, ("protocol", protocol)))

    def role(self, *statements, trusts=None, **more):
        trust = {"Effect": "Allow", "Action": "sts:AssumeRole"}
        trust["Principal"] = trusts or {"AWS": f"arn:aws:iam::{ACCOUNT_ID}:root"}
        name = uuid.uuid4().hex
        made = self(
            "iam.create_role", RoleName=name, AssumeRolePolicyDocument=document(trust), **more
        )
        if statements:
            self.grant(name, *statements)
        return SimpleNamespace(name=name, arn=made["Role"]["Arn"])

    def grant(self, name, *statements):
        policy = document(*statements)
        self("iam.put_role_policy", RoleName=name, PolicyName="own", PolicyDocument=policy)

    def assume(self, role, **more):
        reply = self("sts.assume_role", RoleArn=role.arn, RoleSessionName="test", **more)
        return self.with_keys(reply["Credentials"]["AccessKeyId"])

    def allowed(self, *statements):
        return self.assume(self.role(*statements))


def document(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def allow(action, resource="*", **conditions):
    statement = {"Effect": "Allow", "Action": action, "Resource": resource}
    return statement | ({"Condition": conditions} if conditions else {})


@contextmanager
def administrator(cloud):
    command, environment = cloud.workstation([sys.executable, "-P", "-c", _CALLER])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        yield Caller(process)
