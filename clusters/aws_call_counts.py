"""Counts of AWS calls. They add up in Redis, since each job has a process of its own."""

import threading
from collections import Counter
from contextlib import suppress
from typing import cast

from redis import Redis, RedisError

from clusters.queue import redis

KEY = "sheerplan:aws-calls"
DELAY = 10  # seconds; no call to AWS ever waits for Redis

_lock = threading.Lock()
_sending = threading.Lock()
_unsent = Counter[str]()


def count(action: str, outcome: str) -> None:
    """For `Access.on_call`."""
    with _lock:
        if not _unsent:
            timer = threading.Timer(DELAY, flush)
            timer.daemon = True
            timer.start()
        _unsent[f"{action}:{outcome}"] += 1


def flush() -> None:
    """Counts that Redis can't take are dropped, as its own are when it restarts."""
    with _sending:
        with _lock:
            counts = _unsent.copy()
            _unsent.clear()
        if not counts:
            return
        with suppress(RedisError), redis() as client, client.pipeline() as pipeline:
            for field, number in counts.items():
                pipeline.hincrby(KEY, field, number)
            pipeline.execute()


def totals(client: Redis) -> dict[tuple[str, ...], int]:
    """By service, operation and outcome."""
    stored = cast(dict[bytes, bytes], client.hgetall(KEY))
    return {tuple(field.decode().split(":")): int(number) for field, number in stored.items()}
