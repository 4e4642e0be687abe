"""Lambda: the deployed code, run by this Python with the function's role and time limit."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .folder import Folder

_BOOTSTRAP = """
import importlib, json, sys, time, types
deadline = time.monotonic() + float(sys.argv[2])
module, _, name = sys.argv[1].rpartition(".")
left = lambda: int((deadline - time.monotonic()) * 1000)
context = types.SimpleNamespace(get_remaining_time_in_millis=left)
getattr(importlib.import_module(module), name)(json.load(sys.stdin), context)
"""


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    handler: str
    timeout: int
    environment: Callable[[], dict[str, str]]


class Functions:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._functions: dict[str, Function] = {}
        self.replies: dict[str, bytes] = {}

    def put(self, arn: str, function: Function, code: bytes) -> None:
        """Add a function, or give one new settings and code."""
        archive, folder = zipfile.ZipFile(io.BytesIO(code)), self._folder.functions / function.name
        if arn in self._functions:
            shutil.rmtree(folder)
        archive.extractall(folder)
        self._functions[arn] = function

    def remove(self, arn: str) -> None:
        shutil.rmtree(self._folder.functions / self._functions.pop(arn).name)

    def accept_reply(self, path: str, body: bytes) -> None:
        self.replies[path] = body

    def invoke(self, arn: str, event: dict[str, Any]) -> str:
        """Run a function to its end, and return what it logged."""
        if not (function := self._functions.get(arn)):
            return f"There is no function {arn}."
        try:
            done = subprocess.run(
                [sys.executable, "-c", _BOOTSTRAP, function.handler, str(function.timeout)],
                input=json.dumps(event),
                cwd=self._folder.functions / function.name,
                env=function.environment(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=function.timeout,
            )
        except subprocess.TimeoutExpired:
            return f"Task timed out after {function.timeout} seconds"
        print(done.stdout, end="", flush=True)
        return done.stdout
