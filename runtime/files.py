"""Changes files so that no reader sees half of one."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

_MARK = " # slurmtide"


def write(path: Path, text: str | bytes, *, mode: int = 0o644, owner: str | None = None) -> bool:
    """Returns whether the content changed."""
    content = text.encode() if isinstance(text, str) else text
    if path.exists() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        os.chmod(temporary, mode)
        if owner:
            shutil.chown(temporary, owner, owner)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    return True


def own_lines(path: Path) -> list[str]:
    return [
        each.removesuffix(_MARK) for each in path.read_text().splitlines() if each.endswith(_MARK)
    ]


def set_own_lines(path: Path, lines: Iterable[str]) -> None:
    """Replace our lines in a file that others write too."""
    theirs = [line for line in path.read_text().splitlines() if not line.endswith(_MARK)]
    write(path, "".join(f"{line}\n" for line in [*(ours + _MARK for ours in lines), *theirs]))
