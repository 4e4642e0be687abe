"""Hands a node's jobs the credentials of their queue's role, as ECS hands a container its own."""

import json
import threading
import time
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .. import files, paths
from ..aws.clients import AWS_ERRORS, client
from ..commands import CommandError, run
from .host import Host

# Only root can listen below 1024, so no job can pose as this service.
_ADDRESS = ("127.0.0.1", 817)
URL = "http://{}:{}/".format(*_ADDRESS)

# The SDKs ask again a quarter of an hour before the end.
_RENEW_BEFORE_END = timedelta(minutes=30)
_PATIENCE = 60


def assume_role(host: Host, role_arn: str) -> dict[str, Any]:
    """The keys last an hour, which is the most that one role can get of another."""
    sts = client("sts", host.region)
    return sts.assume_role(RoleArn=role_arn, RoleSessionName=host.instance_id)["Credentials"]


def start_service(role_arn: str) -> None:
    """Returns when it has keys to give, so that no job finds it without."""
    files.write(paths.JOB_ROLE, role_arn)
    run(["systemctl", "restart", "slurmtide-credentials"])
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            opener.open(URL, timeout=_PATIENCE).close()
            return
        except OSError as error:
            refused = isinstance(error, urllib.error.HTTPError)
            if time.monotonic() > deadline:
                why = error.read().decode() if isinstance(error, urllib.error.HTTPError) else error
                raise CommandError(f"jobs cannot get their aws_access: {why}") from None
            time.sleep(2 if refused else 0.05)


class _Keys:
    def __init__(self, host: Host, role_arn: str) -> None:
        self._host = host
        self._role_arn = role_arn
        self._keys: dict[str, Any] = {}
        self._lock = threading.Lock()

    def get(self) -> dict[str, str]:
        with self._lock:
            left = self._keys["Expiration"] - datetime.now(UTC) if self._keys else timedelta()
            try:
                if left < _RENEW_BEFORE_END:
                    self._keys = assume_role(self._host, self._role_arn)
            except AWS_ERRORS:
                if left <= timedelta():
                    raise
            return {
                "AccessKeyId": self._keys["AccessKeyId"],
                "SecretAccessKey": self._keys["SecretAccessKey"],
                "Token": self._keys["SessionToken"],
                "Expiration": f"{self._keys['Expiration'].astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            }


def main() -> None:
    keys = _Keys(Host.this(), paths.JOB_ROLE.read_text())

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            try:
                status, body = 200, json.dumps(keys.get()).encode()
            except AWS_ERRORS as error:
                status, body = 503, str(error).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """A line for each task of each job would fill the journal."""

    class Server(ThreadingHTTPServer):
        request_queue_size = 1024  # All tasks of a job ask at once.

    Server(_ADDRESS, Handler).serve_forever()


if __name__ == "__main__":
    main()
