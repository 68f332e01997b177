"""A job outlasts a database that is away for a while, so that nothing it has learnt is lost."""

import logging
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection

log = logging.getLogger("clusters.jobs")

PATIENCE = 900.0  # seconds
PAUSE = 1.0
# InternalError is what a primary that has become a read-only replica answers.
AWAY = (InterfaceError, InternalError, OperationalError)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def patient(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`function` must be safe to repeat: a connection can be lost after the commit."""

    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return function(*args, **kwargs)
            except AWAY as error:
                if connection.in_atomic_block or time.monotonic() > deadline:
                    raise
                log.warning("Waiting for the database: %s", error)
                connection.close()
                time.sleep(PAUSE)

    return call
