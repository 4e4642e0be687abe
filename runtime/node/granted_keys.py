"""sshd's AuthorizedKeysCommand: prints the key that an admin has just let in, through the table."""

import sys
import time

from ..aws.clients import AWS_ERRORS
from .host import Host

KIND = "ssh-key"


def grant_id(instance_id: str, user: str, fingerprint: str) -> str:
    return f"{instance_id} {user} {fingerprint}"


def main(user: str, fingerprint: str) -> None:
    host = Host.this()
    try:
        grant = host.table.get(KIND, grant_id(host.instance_id, user, fingerprint))
    except AWS_ERRORS as error:
        sys.exit(f"slurmtide: {error}")
    if grant and time.time() < grant["expires"]:
        print(grant["key"])


if __name__ == "__main__":
    main(*sys.argv[1:])
