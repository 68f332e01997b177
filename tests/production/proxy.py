"""A proxy in front of the emulator, so that a test can act at an exact moment of a run."""

import threading
from collections import Counter
from urllib.parse import parse_qs

import urllib3
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from tests.production.servers import TIMEOUT

EXPIRED = "<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>"
READS = ("Describe", "Get", "List", "AssumeRole", "GET ", "HEAD ")


class HeldReply:
    """The first such call takes effect, but its reply waits for `release`."""

    def __init__(self):
        self.reached, self.released = threading.Event(), threading.Event()

    def wait(self):
        assert self.reached.wait(TIMEOUT), "The call never came."

    def release(self):
        self.released.set()


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class AwsProxy:
    def __init__(self, emulator_url):
        self.emulator_url, self.pool = emulator_url, urllib3.PoolManager(maxsize=64, retries=False)
        self.calls, self.holds, self.expired = [], {}, False

    def __enter__(self):
        application = Request.application(self.answer)
        self.server = make_server("127.0.0.1", 0, application, True, request_handler=Quiet)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.reset()
        self.server.shutdown()

    def reset(self):
        for hold in self.holds.values():
            hold.release()
        self.calls, self.holds, self.expired = [], {}, False

    def hold(self, action):
        self.holds[action] = HeldReply()
        return self.holds[action]

    @property
    def writes(self):
        return Counter(call for call in self.calls if not call.startswith(READS))

    def answer(self, request):
        body = request.get_data()
        form = parse_qs(body.decode("latin-1"))
        action = form["Action"][0] if "Action" in form else f"{request.method} {request.path}"
        if self.expired:
            return _expired(request, "Action" in form)
        headers = {k: v for k, v in request.headers if k not in ("Expect", "Connection")}
        url = self.emulator_url + request.environ["REQUEST_URI"]
        reply = self.pool.request(request.method, url, body=body, headers=headers)
        self.calls.append(action)
        if (hold := self.holds.get(action)) and not hold.reached.is_set():
            hold.reached.set()
            hold.released.wait(TIMEOUT)
        passed_on = [(k, v) for k, v in reply.headers.items() if k not in ("Date", "Server")]
        return Response(reply.data, reply.status, passed_on)


def _expired(request, is_query):
    if "/ec2/" in request.headers["Authorization"]:
        return Response(f"<Response><Errors>{EXPIRED}</Errors></Response>", 400)
    return Response(f"<ErrorResponse>{EXPIRED}</ErrorResponse>" if is_query else EXPIRED, 400)
