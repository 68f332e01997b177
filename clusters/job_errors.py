"""How a background job outlasts a database outage, and how it reports an exception."""

import logging
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection
from rq.timeouts import JobTimeoutException

from planner import api

log = logging.getLogger("clusters.jobs")

OUTAGE_TIMEOUT = 900.0  # seconds
PAUSE = 1.0
# InternalError is what a primary that has become a read-only replica answers.
OUTAGE_ERRORS = (InterfaceError, InternalError, OperationalError)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def retry_on_outage(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`function` must be safe to repeat: a connection can be lost after the commit."""

    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        deadline = time.monotonic() + OUTAGE_TIMEOUT
        while True:
            try:
                return function(*args, **kwargs)
            except OUTAGE_ERRORS as error:
                if connection.in_atomic_block or time.monotonic() > deadline:
                    raise
                log.warning("Waiting for the database: %s", error)
                connection.close()
                time.sleep(PAUSE)

    return call


def error_message(error: Exception) -> str:
    """What a page may say of the exception that ended a job. A bug's details go to the log only."""
    if isinstance(error, api.AwsError):
        return f"{error.failure.message} {error.failure.fix}"
    if isinstance(error, api.ManifestError | api.NewerFormatError):
        return str(error)
    log.error("A job failed", exc_info=error)
    if isinstance(error, JobTimeoutException):
        return "The job reached its time limit."
    if isinstance(error, OUTAGE_ERRORS):
        return "The database was down for too long."
    return f"Sheerplan failed with {type(error).__name__}. The worker's log has the details."
