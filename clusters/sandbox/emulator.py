"""The emulated AWS account: moto on loopback, one call at a time, saved after it changes."""

import gc
import json
import logging
import signal
import socket
import threading
from collections.abc import Iterable
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment
from xml.sax.saxutils import escape

from moto.moto_server import werkzeug_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from clusters.sandbox import moto_patches, snapshot  # noqa: F401 (the import applies the patches)

SAVE_EVERY = 1.0  # seconds
READS = ("Describe", "Get", "List")

log = logging.getLogger(__name__)


class Emulator:
    def __init__(self, file: Path) -> None:
        snapshot.restore(file)
        self.file = file
        self.moto = werkzeug_app.DomainDispatcherApplication(werkzeug_app.create_backend_app)
        self.lock = threading.Lock()
        self.changed = False

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        action = self.moto.get_action_from_body(self.moto._get_body(environ)) or ""
        reads = environ["REQUEST_METHOD"] in ("GET", "HEAD") or action.startswith(READS)
        with self.lock:
            self.changed |= not reads
            try:
                reply = Response.from_app(self.moto, environ, buffered=True)
            except Exception as error:
                if not isinstance(error, NotImplementedError):
                    log.exception("The emulator failed on %s", action or environ["PATH_INFO"])
                reply = _not_emulated(Request(environ), error)
        return reply(environ, start)

    def save(self) -> None:
        with self.lock:
            content = snapshot.dump() if self.changed else None
            self.changed = False
        if content:
            (partial := self.file.with_suffix(".partial")).write_bytes(content)
            partial.replace(self.file)


def _not_emulated(request: Request, error: Exception) -> Response:
    """moto would answer 500, which clients retry for a long time to no purpose."""
    code, message = "NotEmulated", f"The sandbox's emulator can't answer this call: {error!r}"
    if "X-Amz-Target" in request.headers:
        return Response(json.dumps({"__type": code, "message": message}), 400)
    body = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    if "/ec2/" in request.headers.get("Authorization", ""):
        return Response(f"<Response><Errors>{body}</Errors></Response>", 400)
    return Response(f"<ErrorResponse>{body}</ErrorResponse>", 400)


def serve(listener: socket.socket, file: Path) -> None:
    """Answer on `listener` until SIGTERM."""
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    gc.set_threshold(100_000)  # walking moto's large heap would otherwise take half of its time
    emulator = Emulator(file)
    host, port = listener.getsockname()
    server = make_server(
        host,
        port,
        emulator,
        threaded=True,
        request_handler=werkzeug_app.MotoRequestHandler,
        fd=listener.fileno(),
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    while not stop.wait(SAVE_EVERY):
        emulator.save()
    emulator.save()
