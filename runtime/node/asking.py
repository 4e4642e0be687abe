"""`slurmtide` on a login node: it asks the controller's."""

import json
import socket
import sys

from .. import paths

_QUERY_PORT = 6816  # As in config.names, which a node does not import.


def main(argv: list[str]) -> int:
    (controller, *_) = json.loads(paths.SETTINGS.read_text())["resources"]["controllers"]
    try:
        with socket.create_connection(
            (controller["address"], _QUERY_PORT), timeout=30
        ) as connection:
            connection.sendall(json.dumps(argv).encode() + b"\n")
            answer = json.load(connection.makefile("rb"))
    except (OSError, ValueError) as error:
        print(f"{controller['name']} does not answer ({error}). Try again soon.", file=sys.stderr)
        return 1
    sys.stdout.write(answer["stdout"])
    sys.stderr.write(answer["stderr"])
    return answer["code"]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
