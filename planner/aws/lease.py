"""The lock that allows one run per cluster: a lease in S3, kept with conditional writes."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

from planner.aws.errors import AwsError, newer_format
from planner.aws.reader import Reader
from planner.aws.store import FORMAT, LEASE, Store
from planner.aws.writer import Writer

LIFETIME = 45.0
RENEWAL = 10.0
MAX_WAIT = 60.0
POLL = 1.0
PUT_ATTEMPTS = 5


@dataclass(frozen=True)
class LeaseState:
    """The lease object at one moment. A run leaves it behind, released, with a new ETag."""

    etag: str | None = None
    holder: str = ""  # empty if it is free or has expired
    token: str = ""


class Lease:
    def __init__(self, aws: Reader, store: Store) -> None:
        self._aws, self._store = aws, store
        self._token = uuid.uuid4().hex
        self._holder = aws.clients.access.session_name or "Sheerplan"
        self._etag: str | None = None
        self._renewed = _clocks()
        self._error: AwsError | None = None  # of the last renewal
        self.exists = False  # whether the object existed at the last read, held or not
        self.lost = threading.Event()  # set once writing is no longer safe

    def read(self) -> LeaseState:
        reply = self._aws.fresh().find("s3", "get_object", **self._store.at(LEASE))
        self.exists = reply is not None
        if reply is None:
            return LeaseState()
        # Both times are S3's, so the local clock doesn't matter.
        now = parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])
        age = (now.replace(tzinfo=UTC) - reply["LastModified"]).total_seconds()
        try:
            body = json.loads(reply["Body"])
            if body.get("format", FORMAT) > FORMAT:
                raise newer_format(self._store.url + LEASE)
            holder, token = body["holder"], body["token"]
        except (ValueError, KeyError, TypeError, AttributeError):
            holder, token = "an unknown run", ""
        return LeaseState(reply["ETag"], holder if age < LIFETIME else "", token)

    def wait_until_free(
        self, deadline: float, should_stop: Callable[[], bool], on_wait: Callable[[str], None]
    ) -> LeaseState:
        """The state still has a holder if the wait timed out or was stopped.

        `on_wait` gets each holder that is waited for, and then an empty string.
        """
        announced = ""
        try:
            while (state := self.read()).holder and time.monotonic() < deadline:
                if should_stop():
                    break
                if state.holder != announced:
                    on_wait(announced := state.holder)
                time.sleep(POLL)
        finally:
            if announced:
                on_wait("")
        return state

    def take(self, state: LeaseState) -> bool:
        """Fails if anyone has held the lease since `state`, which would outdate the plan."""
        self._etag = state.etag
        return self._put(self._holder)

    @contextmanager
    def held(self) -> Iterator[None]:
        done = threading.Event()
        renewing = threading.Thread(target=self._renew_until, args=[done], daemon=True)
        renewing.start()
        threading.Thread(target=self._watch_until, args=[done], daemon=True).start()
        try:
            yield
        finally:
            done.set()
            renewing.join()
            with suppress(AwsError):  # it expires by itself
                self._put("")

    def check(self) -> None:
        """Give up before the lease expires."""
        age = max(now - then for now, then in zip(_clocks(), self._renewed, strict=True))
        if age > LIFETIME - RENEWAL / 2:
            self.lost.set()

    def require(self) -> None:
        self.check()
        if self.lost.is_set():
            raise AwsError(
                "LeaseLost",
                "The cluster's lease in S3 could not be renewed, so another run may be under way."
                + (f" {self._error}" if self._error else ""),
                fix=self._error.failure.fix if self._error else "Run this again to resume.",
            )

    def remove(self) -> None:
        with suppress(AwsError):
            self._writer().write("s3", "delete_object", **self._store.at(LEASE), IfMatch=self._etag)

    def _renew_until(self, done: threading.Event) -> None:
        while not done.wait(RENEWAL):
            self._error = None
            try:
                if not self._put(self._holder):
                    self.lost.set()
                    return
            except AwsError as error:
                self._error = error

    def _watch_until(self, done: threading.Event) -> None:
        """The steps must stop in time even while a renewal hangs, or the caller's callback does."""
        while not done.wait(POLL):
            self.check()

    def _put(self, holder: str) -> bool:
        for _ in range(PUT_ATTEMPTS):
            body = {"format": FORMAT, "holder": holder, "token": self._token, "n": uuid.uuid4().hex}
            condition = {"IfMatch": self._etag} if self._etag else {"IfNoneMatch": "*"}
            began = _clocks()
            try:
                reply = self._writer().write(
                    "s3", "put_object", **self._store.at(LEASE), Body=json.dumps(body), **condition
                )
            except AwsError as error:
                if error.code not in ("PreconditionFailed", "NoSuchKey"):
                    raise
                state = self.read()
                if state.token != self._token:
                    return False
                # An earlier write, whose reply was lost. It may be old by now, so write again.
                self._etag = state.etag
            else:
                self._etag, self._renewed = reply["ETag"], began
                return True
        return False

    def _writer(self) -> Writer:
        return Writer(self._aws, set(), threading.Event())


def _clocks() -> tuple[float, float]:
    """The first stands still while a laptop sleeps, and the second can be set back."""
    return time.monotonic(), time.time()
