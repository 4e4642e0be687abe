"""Files that the cluster file names. Each function raises ValueError for one that will not do."""

import os
import re
import ssl
from pathlib import Path

from .document import decoded

_MOST_BYTES = 1024 * 1024
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\s0-9A-Za-z+/=]+-----END CERTIFICATE-----")


def locate(path: str, folder: Path) -> Path:
    return (folder / os.path.expanduser(path)).absolute()


def _read(file: Path, too_large: str) -> bytes:
    try:
        if not file.is_file():
            raise ValueError(
                f"there is no file {file}. A path starts at the cluster file's folder."
            )
        with file.open("rb") as opened:
            content = opened.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{file} cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > _MOST_BYTES:
        raise ValueError(f"{file} is over 1 MiB. {too_large}")
    return content


def read_script(file: Path) -> bytes:
    content = _read(file, "Put it in S3, and write its s3:// address.")
    has_mark = content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"))
    if has_mark or content.partition(b"\n")[0].endswith(b"\r"):
        raise ValueError(
            f"{file} has Windows line ends or a byte order mark, which Linux cannot run. Save it "
            "as plain UTF-8 with LF."
        )
    return content


def read_certificates(value: str | None, folder: Path | None) -> str | None:
    """From a path, or from their own text. Whatever else the file holds, such as a key, is left."""
    if value is None or (folder is None and "-----BEGIN" not in value):
        return None
    if folder and "-----BEGIN" not in value:
        content = _read(locate(value, folder), "Name a file with just the CA's certificate.")
        value = content.replace(b"\0", b"").decode("ascii", errors="ignore")
    lines = (line for each in _CERTIFICATE.findall(value) for line in each.splitlines())
    text = "".join(f"{line.strip()}\n" for line in lines if line.strip())
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError):
        raise ValueError(
            "this has no certificate in PEM form. Convert it: openssl x509 -inform der -in FILE."
        ) from None
    return text


def read_settings(path: str, folder: Path) -> str:
    return decoded(_read(locate(path, folder), "Name a file of slurm.conf lines."))
