"""The single AWS endpoint: it records each call, applies faults, authorizes it and routes it."""

import io
import logging
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.exceptions import ClientDisconnected

from .. import ses
from ..account import Account
from ..api import connect_endpoints, functions_api, images_api, lookups, monitoring_api
from ..api.linked_roles import create_linked_role
from ..api.on_premises import spare_hosts
from ..cloudformation.api import CloudFormation
from ..cloudformation.providers.custom import REPLY_PATH
from ..constants import MOTO_KEY, OWN_KEY
from ..ec2 import api as ec2_api
from ..errors import ApiError, LostReplyError
from ..fsx import fsx_api
from ..iam.sessions import Session
from ..opensearch import api as opensearch_api
from ..protocol import limits, wire
from ..protocol.validation import invalid, validate
from ..rds import api as rds_api
from ..services import event_buses
from ..services.disk_keys import terminate_if_key_is_denied

log = logging.getLogger(__name__)

# By service and action: the calls that are answered here, ahead of the EC2 model and moto.
# Several tables may have one call, such as CreateTags. A handler returns None to pass it on.
_HANDLERS: tuple[dict[tuple[str, str], lookups.Handler], ...] = (
    images_api.HANDLERS,
    lookups.HANDLERS,
    monitoring_api.HANDLERS,
    ses.HANDLERS,
    {("ec2", action): handler for action, handler in connect_endpoints.ACTIONS.items()},
    {
        ("ec2", "CreateVpc"): spare_hosts,
        ("events", "PutEvents"): lambda _, region, request: event_buses.put_events(region, request),
        ("iam", "CreateServiceLinkedRole"): create_linked_role,
    },
)


class Gateway:
    def __init__(self, account: Account) -> None:
        self.calls: deque[dict[str, Any]] = deque(maxlen=500_000)
        self._account = account
        self._cloudformation = CloudFormation(account)
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._moto_lock = threading.Lock()

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        return self._respond(Request(environ))(environ, start_response)

    def _respond(self, request: Request) -> Response:
        try:
            request.get_data()
        except (ClientDisconnected, OSError):  # Its sender has died; the latter if it is in chunks.
            return Response(status=400)
        if request.path.startswith(REPLY_PATH):
            self._account.functions.accept_reply(request.path, request.get_data())
            return Response()
        try:
            call = wire.identify(request)
        except ApiError as error:
            return wire.error_reply(None, error)
        if call.access_key == MOTO_KEY:
            return self._forward_to_moto(call, request)
        if call.access_key == OWN_KEY:
            return self._handle(call, request)

        entry = {
            "time": time.time(),
            "region": call.region,
            "service": call.service,
            "action": call.action,
            "role": self._account.guard.name_of(call.access_key),
            "error": None,
        }
        try:
            response = self._account.faults.around(
                call.service, call.action, lambda: self._handle(call, request), call.region
            )
            entry["error"] = wire.error_in(response)
        except ApiError as error:
            response, entry["error"] = wire.error_reply(call, error), error.code
        except LostReplyError:
            request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            response, entry["error"] = Response(), "LostReply"
        self.calls.append(entry)
        return response

    def _handle(self, call: wire.Call, request: Request) -> Response:
        try:
            parameters = self._check_request(call, request)
            if (result := self._handle_locally(call, parameters)) is not None:
                response = wire.reply(call, result)
                # Invoke's member of this name is the HTTP status, which moto's encoder ignores.
                response.status_code = result.get("StatusCode", response.status_code)
                return response
            return self._handle_with_moto(call, request, parameters)
        except ApiError as error:
            return wire.error_reply(call, error)
        except Exception as error:
            log.exception("%s:%s crashed", call.service, call.action)
            return wire.error_reply(call, ApiError("InternalFailure", repr(error), 500))

    def _check_request(self, call: wire.Call, request: Request) -> dict[str, Any]:
        """The call's parameters, if it is well formed, allowed, and within the service's limits."""
        guard = self._account.guard
        guard.authenticate(call)
        try:
            parameters = wire.parameters(call, request)
        except wire.MalformedError as error:
            raise invalid(call, f"The request is malformed: {error}") from None
        validate(call, parameters)
        guard.authorize(call, parameters)
        limits.enforce(call, parameters)
        if call.service == "ec2":
            ec2_api.stop_if_dry_run(parameters)
            guard.provide_spot_role(call, parameters)
        return parameters

    def _handle_locally(self, call: wire.Call, parameters: dict[str, Any]) -> dict[str, Any] | None:
        for handlers in _HANDLERS:
            handler = handlers.get((call.service, call.action))
            if handler and (reply := handler(self._account, call.region, parameters)) is not None:
                return reply
        if (call.service, call.action) == ("sts", "GetSessionToken"):
            return self._account.guard.session_token(call, parameters)
        if call.service == "cloudformation":
            self._account.guard.check_stack_role(call, parameters)
            return self._cloudformation.call(call.region, call.action, parameters)
        if call.service == "backup":
            return self._account.vaults(call.region).call(call.action, parameters)
        if call.service == "fsx":
            return fsx_api.call(self._account.fsx(call.region), call.action, parameters)
        if call.service == "lambda":
            return functions_api.call(self._account, call.region, call.action, parameters)
        if call.service == "opensearch":
            domains = self._account.opensearch(call.region)
            return opensearch_api.call(domains, call.action, parameters)
        if call.service == "rds":
            return rds_api.call(self._account.rds(call.region), call.action, parameters)
        if call.service == "ec2" and ec2_api.answers(call.action):
            return self._handle_ec2(call, parameters)
        return None

    def _handle_ec2(self, call: wire.Call, parameters: dict[str, Any]) -> dict[str, Any]:
        ec2, caller = self._account.ec2(call.region), self._account.guard.caller(call.access_key)
        reply = ec2_api.call(ec2, call.action, parameters)
        if call.action in ("CreateFleet", "RunInstances") and isinstance(caller, Session):
            listed = (
                entry.get("InstanceIds") or [entry["InstanceId"]] for entry in reply["Instances"]
            )
            launched = filter(
                None, (ec2.instances.get(instance_id) for ids in listed for instance_id in ids)
            )
            terminate_if_key_is_denied(ec2, launched, caller)
        return reply

    def _handle_with_moto(
        self, call: wire.Call, request: Request, parameters: dict[str, Any]
    ) -> Response:
        guard, operation = self._account.guard, (call.service, call.action)
        assumed = guard.assumed(call, parameters) if operation == ("sts", "AssumeRole") else None
        response = self._forward_to_moto(call, request)
        if assumed and (key := re.search(r"<AccessKeyId>(\w+)", response.get_data(as_text=True))):
            guard.admit(key[1], assumed)
        reads_object = operation in (("s3", "GetObject"), ("s3", "HeadObject"))
        if reads_object and wire.error_in(response) in ("NoSuchKey", "404"):
            guard.authorize_missing_object(call, parameters)
        return response

    def _forward_to_moto(self, call: wire.Call, request: Request) -> Response:
        body = request.get_data()
        environ = {
            **request.environ,
            "wsgi.input": io.BytesIO(body),
            "CONTENT_LENGTH": str(len(body)),
        }
        # moto has no locks, and a conditional write must be atomic. SQS long-polls, so is exempt.
        with nullcontext() if call.service == "sqs" else self._moto_lock:
            return Response.from_app(self._moto, environ, buffered=True)
