"""What answers at a mount target's address. A client that gets this far may mount."""

import socket

_NFS_PORT = 2049


def answer_mounts() -> None:
    with socket.create_server(("0.0.0.0", _NFS_PORT), backlog=1024) as listener:
        while True:
            listener.accept()[0].close()
