"""Listening before anything slow starts, so that a taken port is reported at once."""

import errno
import socket
from argparse import ArgumentTypeError

from clusters.server import StartError


def port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise ArgumentTypeError(f"{text!r} isn't a number from 0 to 65535")
    return int(text)


def listen(host: str, number: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, number))
    except OSError as error:
        listener.close()
        in_port = error.errno in (errno.EADDRINUSE, errno.EACCES)
        what, flag = (f"Port {number}", "--port") if in_port else (f"The address {host}", "--host")
        raise StartError(
            f"{what} can't be used: {error.strerror}. Choose another with {flag}."
        ) from None
    listener.listen()
    return listener
