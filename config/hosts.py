"""Resolves what every role of host has: its scripts, and its access to AWS."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .model import AwsAccess, BucketPath, Script, Scripts
from .problems import KeyPath, Report

_MOST_SCRIPT_BYTES = 1024 * 1024
_MOST_POLICIES = 10  # IAM's default quota for one role.


@dataclass(frozen=True, slots=True)
class HostKeys:
    """`folder` is where local scripts lie. With none, they are not looked at."""

    folder: Path | None
    report: Report

    def resolve(self, keys: dict[str, Any], path: KeyPath) -> dict[str, Any]:
        """The same keys, with `scripts` and `aws_access` as the model has them."""
        access = keys["aws_access"]
        if len(access["policies"]) > _MOST_POLICIES:
            message = f"a role takes {_MOST_POLICIES} policies. Merge some."
            self.report.add((*path, "aws_access", "policies"), message)
        scripts = {
            stage: tuple(self._script(each, (*path, "scripts", stage)) for each in listed)
            for stage, listed in keys["scripts"].items()
        }
        return keys | {
            "scripts": Scripts(**scripts),
            "aws_access": AwsAccess(
                tuple(BucketPath(**each) for each in access["s3"]), access["policies"]
            ),
        }

    def _script(self, keys: dict[str, Any], path: KeyPath) -> Script:
        if keys["path"].startswith("s3://") or self.folder is None:
            return Script(**keys, digest=None)
        try:
            file = (self.folder / Path(keys["path"]).expanduser()).absolute()
            digest = hashlib.sha256(read_script(file)).hexdigest()
        except (ValueError, RuntimeError) as error:
            self.report.add(path, str(error))
            return Script(**keys, digest=None)
        return Script(str(file), keys["args"], keys["timeout"], digest)


def read_script(file: Path) -> bytes:
    """Raises ValueError for a file that could not run on a host."""
    try:
        if not file.is_file():
            raise ValueError(
                f"there is no file {file}. A path starts at the cluster file's folder."
            )
        with file.open("rb") as opened:
            content = opened.read(_MOST_SCRIPT_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{file} cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > _MOST_SCRIPT_BYTES:
        raise ValueError(f"{file} is over 1 MiB. Put it in S3, and write its s3:// address.")
    first_line = content.partition(b"\n")[0]
    saved_on_windows = first_line.endswith(b"\r") or content.startswith(
        (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
    )
    if saved_on_windows:
        raise ValueError(
            f"{file} has Windows line ends or a byte order mark, which Linux cannot run. Save it "
            "as plain UTF-8 with LF."
        )
    return content
