"""How long Sheerplan waits for AWS, in seconds."""

import random
import time
from collections.abc import Iterator

ATTEMPTS = 13  # for throttling and 5xx; the pauses add up to over a minute
UNREACHABLE_ATTEMPTS = 3
NEW_ID = 300.0  # until a new resource is visible everywhere (eventual consistency)
IN_USE = 900.0  # until a deleted resource releases its subnets, security groups and Elastic IPs
READY = 900.0
SUBNET_SWAP = 200.0  # a load balancer takes up to three minutes to leave a subnet
LOST_REPLY = 12.0  # until a resource whose create got no answer must have shown up
LAUNCH = 300.0  # until an autoscaling group has its minimum of instances
LAUNCH_START = 30.0  # until Auto Scaling shows that it has begun to launch them
LAUNCH_RETRY = 30.0  # from a failed launch until it fails a run, unless another is under way
LAUNCH_POLL = 5.0
LISTING_LAG = 8.0  # until a plan takes a resource that is in use, and not listed, as deleted
FIRST_PAUSE = 0.2
STEADY_POLL = 3.0
MAX_PAUSE = 15.0


def backoff() -> Iterator[float]:
    """Growing, and jittered so that threads that were throttled together don't return together."""
    pause = FIRST_PAUSE
    while True:
        yield pause * random.uniform(0.7, 1.0)
        pause = min(pause * 1.8, MAX_PAUSE)


def polls(limit: float) -> Iterator[float]:
    start = time.monotonic()
    while (waited := time.monotonic() - start) < limit:
        yield pause_after(waited)


def pause_after(waited: float) -> float:
    """Pauses double at first. Later they are a twentieth of the wait, so that little is lost."""
    return min(max(FIRST_PAUSE, min(waited, STEADY_POLL), waited / 20), MAX_PAUSE)
