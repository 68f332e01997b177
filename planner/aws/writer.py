"""Writing to an account: one Writer per step, which retries only what can succeed."""

import hashlib
import json
import re
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from planner.aws import timeouts
from planner.aws.clients import Reply
from planner.aws.errors import (
    ALREADY_DONE,
    IN_USE,
    NOT_FOUND,
    THROTTLING,
    AwsError,
    UncertainError,
)
from planner.aws.reader import Reader, should_retry

# These take no client token and have no unique name, so sending one twice creates two resources.
NON_IDEMPOTENT = {
    "allocate_address",
    "associate_vpc_cidr_block",
    "create_dhcp_options",
    "create_internet_gateway",
    "create_vpc",
}
REMOVES = ("delete_", "detach_", "disassociate_", "release_")
# Errors of other names that mean "not known here yet", if they are about something new.
NOT_YET = re.compile(
    r"Invalid principal|IncorrectState|has no internet gateway|belong to different networks"
    r"|(Invalid(Subnet|SecurityGroup|Target|ConfigurationRequest)|ValidationError)\b"
    r".*(not (be )?found|not exist|not (be )?valid|are invalid)"
)
# Errors that clear up whichever run caused them: a profile, or an account's first service-linked
# role, isn't known everywhere yet, or what was deleted still holds its name or its address.
TRANSIENT = re.compile(
    r"Invalid IAM Instance Profile|assume role.*AWSServiceRoleForAutoScaling|pending delete"
    r"|allocation IDs are not available|CreateLoadBalancer failed with ResourceInUse"
    r"|TargetGroupAssociationLimit|QueueDeletedRecently"
)
# Errors of other names that mean "in use": an address of a deleted NAT gateway, an interface.
STILL_IN_USE = re.compile(r"ReleaseAddress failed with AuthFailure|is currently in use")
EC2_ID = re.compile(r"\b(?:vpc|subnet|sg|rtb|e?igw|nat|eipalloc|tgw|pcx|pl|ami|i)-[0-9a-f]{8,17}\b")


class Writer:
    def __init__(
        self,
        reader: Reader,
        new_ids: set[str],
        abort: threading.Event,
        on_wait: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.reader, self.region = reader, reader.region
        self.request_ids: list[str] = []
        self._new_ids, self._abort, self._on_wait = new_ids, abort, on_wait
        self._lost_a_reply = False
        self._seed = uuid.uuid4().hex

    def write(self, service: str, operation: str, **params: Any) -> Reply:
        """Parameters that are None are left out."""
        params = without_none(params)
        request = json.dumps(params, sort_keys=True, default=repr)
        if self.reader.clients.takes_token(service, operation):
            params["ClientToken"] = hashlib.sha256((self._seed + request).encode()).hexdigest()
        pauses, start, failures = timeouts.backoff(), time.monotonic(), 0
        while True:
            self.sleep(0)
            try:
                reply = self.reader.clients.call(service, operation, params)
            except AwsError as error:
                waited = time.monotonic() - start
                if error.maybe_done and not error.matches(THROTTLING):
                    self._lost_a_reply = True
                    if operation in NON_IDEMPOTENT:
                        raise _uncertain(error) from error
                if should_retry(error, failures + 1):
                    failures += 1
                    self.sleep(next(pauses))
                elif reason := self._reason_to_wait(error, operation, request, waited):
                    self._on_wait(reason)
                    self.sleep(timeouts.pause_after(waited))
                elif self._lost_a_reply and error.matches(ALREADY_DONE):
                    raise _uncertain(error) from error
                else:
                    raise
            else:
                if request_id := reply.get("ResponseMetadata", {}).get("RequestId"):
                    self.request_ids.append(request_id)
                return reply

    def describe(self, service: str, operation: str, **params: Any) -> Reply | None:
        """Bypasses the cache. None if there is no such thing, or not yet."""
        return self.reader.fresh().find(service, operation, **params)

    def is_new(self, resource_id: str) -> bool:
        """Whether this run created it."""
        return resource_id in self._new_ids

    def wait_until(self, done: Callable[[], bool], waiting_for: str) -> None:
        for pause in timeouts.polls(timeouts.READY):
            if done():
                return
            self._on_wait(waiting_for)
            self.sleep(pause)
        raise AwsError(
            "TimedOut",
            f"Waited {timeouts.READY / 60:.0f} minutes for {waiting_for}.",
            fix="Look at the resource in the AWS console, and plan again.",
        )

    def waiting_for(self, what: str) -> None:
        self._on_wait(what)

    def sleep(self, seconds: float) -> None:
        if self._abort.wait(seconds):
            raise AwsError("Interrupted", "The run was interrupted.", fix="Plan again to resume.")

    def _reason_to_wait(self, error: AwsError, operation: str, request: str, waited: float) -> str:
        if operation.startswith(REMOVES):
            by_text = STILL_IN_USE.search(str(error)) and not error.locked_out
            in_use = error.matches(IN_USE) or by_text
            return "it to be no longer in use" if in_use and waited < timeouts.IN_USE else ""
        lagging = TRANSIENT.search(str(error)) or self._about_something_new(error, request)
        return "earlier changes to propagate in AWS" if lagging and waited < timeouts.NEW_ID else ""

    def _about_something_new(self, error: AwsError, request: str) -> bool:
        """An ID that this run didn't create won't appear, even if others in the call are new."""
        if not (error.matches(NOT_FOUND) or NOT_YET.search(str(error))):
            return False
        suspects = str(error) if EC2_ID.search(str(error)) else f"{error} {request}"
        return any(new in suspects for new in tuple(self._new_ids))


def _uncertain(error: AwsError) -> UncertainError:
    return UncertainError(error.code, str(error), "", error.request_id, fix=error.failure.fix)


def without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_none(item) for key, item in value.items() if item is not None}
    return [without_none(item) for item in value] if isinstance(value, list) else value
