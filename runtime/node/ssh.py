"""Sets up sshd, so that `slurmtide ssh` gets in and knows whom it has reached."""

import base64
import hmac
import pwd
import tempfile
from contextlib import suppress
from pathlib import Path

from .. import files, paths
from ..commands import CommandError, run
from .accounts import KEYS

_HOST_KEY = Path("/etc/ssh/slurmtide_host_key")
_ADMIN, _ADMIN_HOME = "admin", "/var/lib/admin"
# PKCS #8 has this, and then the 32 bytes of an Ed25519 key.
_ED25519_HEADER = bytes.fromhex("302e020100300506032b657004220420")
_CONFIG = f"""\
HostKey {_HOST_KEY}
AuthorizedKeysFile {KEYS}/%u .ssh/authorized_keys
KbdInteractiveAuthentication no
AuthorizedKeysCommand /usr/bin/env PYTHONPATH={paths.CURRENT} /usr/bin/python3 -P -m \
{__package__}.granted_keys %u %f
AuthorizedKeysCommandUser root
"""


def set_up_ssh(cluster_key: bytes, *, is_login: bool, has_directory: bool) -> None:
    # Only a directory's users have passwords.
    passwords = "yes" if is_login and has_directory else "no"
    config = f"{_CONFIG}PasswordAuthentication {passwords}\nX11Forwarding yes\n"
    changed = files.write(_HOST_KEY, _host_key(cluster_key), mode=0o600)
    if files.write(Path("/etc/ssh/sshd_config.d/10-slurmtide.conf"), config) or changed:
        run(["systemctl", "try-reload-or-restart", "--no-block", "ssh"])
    _move_admin_home()


def public_host_key(cluster_key: bytes) -> str:
    with tempfile.NamedTemporaryFile("w", dir="/run") as file:
        file.write(_host_key(cluster_key))
        file.flush()
        return run(["ssh-keygen", "-y", "-f", file.name]).strip()


def _host_key(cluster_key: bytes) -> str:
    """All hosts have the same, so that a replaced one raises no alarm. It comes from the munge key,
    with which one is root on every host anyway."""
    seed = hmac.digest(cluster_key, b"ssh host key", "sha256")
    body = base64.b64encode(_ED25519_HEADER + seed).decode()
    return f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n"


def _move_admin_home() -> None:
    """The mount at /home would hide its keys, and an outage of the storage would lock it out."""
    # usermod refuses while the admin is signed in, which must not fail the boot.
    with suppress(KeyError, CommandError):
        if pwd.getpwnam(_ADMIN).pw_dir != _ADMIN_HOME:
            run(["usermod", "--home", _ADMIN_HOME, "--move-home", _ADMIN])
