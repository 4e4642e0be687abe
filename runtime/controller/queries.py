"""Answers `status` and `why` for login nodes. Whoever asks is taken for any user."""

import json
import socketserver
from contextlib import suppress
from dataclasses import asdict

from ...config.names import QUERY_PORT
from .requests import Answer, run_command

_USAGE = "usage: slurmtide status [--json] | slurmtide why JOB_OR_NODE [--json]\n"


class _Handler(socketserver.StreamRequestHandler):
    timeout = 5

    def handle(self) -> None:
        with suppress(OSError, TypeError, ValueError):
            argv = [str(each) for each in json.loads(self.rfile.readline(4096))]
            is_open = argv[:1] in (["status"], ["why"])
            answer = run_command(argv, user="nobody") if is_open else Answer(2, "", _USAGE)
            self.wfile.write(json.dumps(asdict(answer)).encode())


class _Server(socketserver.TCPServer):
    """One at a time, so that a loop on a login node cannot crowd out slurmctld."""

    allow_reuse_address = True
    request_queue_size = 64


def serve_queries() -> None:
    _Server(("", QUERY_PORT), _Handler).serve_forever()
