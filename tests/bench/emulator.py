"""The tests' strict emulator, with knobs for benchmarks. Run as a module, it prints its address."""

import json
import threading
import time

from tests.planner.strict_aws import READS, StrictAws, serve

QUIET = 1.0  # seconds without a call, after which the client is taken to be waiting


class Tunable(StrictAws):
    """POST /bench sets the knobs, and answers with the counts since the last such request."""

    slow = {}  # noqa: RUF012 (seconds in each state, such as a NAT gateway's "pending")
    in_rounds = False  # hold all calls until the client waits, then answer them together
    frozen = False  # give each listing its first answer again, which saves the emulator's time

    def __post_init__(self):
        super().__post_init__()
        self._gate = threading.Condition()
        self._rounds, self._active, self._last_event, self._listings = 0, 0, 0.0, {}
        self._cpu_before = 0.0

    def __call__(self, environ, start_response):
        if environ["PATH_INFO"] != "/bench":
            return super().__call__(environ, start_response)
        counts = {
            "calls": [call.operation for call in self.calls],
            "rounds": self._rounds,
            "emulator": time.process_time() - self._cpu_before,
        }
        knobs = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
        vars(self).update(
            {"latency_ms": 0, "slow": {}, "in_rounds": False, "frozen": False} | knobs
        )
        self.calls, self._rounds, self._cpu_before = [], 0, time.process_time()
        self._listings = self._listings if self.frozen else {}
        start_response("200 OK", [])
        return [json.dumps(counts).encode()]

    def _serve(self, environ, req):
        if not self.in_rounds:
            return super()._serve(environ, req)
        with self._gate:
            self._last_event, this_round = time.monotonic(), self._rounds
            while self._rounds == this_round:
                if not self._active and time.monotonic() - self._last_event > QUIET:
                    self._rounds += 1
                    self._gate.notify_all()
                else:
                    self._gate.wait(0.05)
            self._active += 1
        try:
            return super()._serve(environ, req)
        finally:
            with self._gate:
                self._active, self._last_event = self._active - 1, time.monotonic()

    def _answer(self, environ, req):
        if not (self.frozen and req.operation.startswith(READS)):
            return super()._answer(environ, req)
        if (asked := req.body) not in self._listings:
            self._listings[asked] = super()._answer(environ, req)
        return self._listings[asked]

    def _begin(self, state, names, lags):
        if seconds := self.slow.get(state):
            self._timers.update({(state, name): time.monotonic() + seconds for name in names})

    def _during(self, state):
        now = time.monotonic()
        return {name for (kind, name), end in self._timers.items() if kind == state and end > now}


if __name__ == "__main__":
    serve(Tunable)
