"""A stand-in for Redis that needs only Python."""

import socket
from itertools import count
from pathlib import Path
from typing import Any

from fakeredis import TcpFakeServer


class EmbeddedQueue(TcpFakeServer):
    """On a Unix socket in a private folder: whoever can write to the queue can run code."""

    address_family = socket.AF_UNIX
    request_queue_size = 128

    def __init__(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        super().__init__(str(path))  # type: ignore[arg-type]
        self.daemon_threads = True
        self._numbers = count()

    def get_request(self) -> tuple[socket.socket, Any]:
        # fakeredis tells clients apart by their address, and those of a Unix socket have none.
        return self.socket.accept()[0], ("client", next(self._numbers))
