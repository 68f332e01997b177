import logging

from rq.timeouts import JobTimeoutException

from clusters.jobs.database import AWAY
from planner import api

log = logging.getLogger("clusters.jobs")


def in_words(error: Exception) -> str:
    """What a page may say of the exception that ended a job. A bug's details go to the log only."""
    if isinstance(error, api.AwsError):
        return f"{error.failure.message} {error.failure.fix}"
    if isinstance(error, api.ManifestError):
        return " ".join(f"{finding.message} {finding.fix}" for finding in error.findings)
    if isinstance(error, api.NewerFormatError):
        return str(error)
    log.error("A job failed", exc_info=error)
    if isinstance(error, JobTimeoutException):
        return "The job reached its time limit."
    if isinstance(error, AWAY):
        return "The database was away for too long."
    return f"Sheerplan failed with {type(error).__name__}. The worker's log has the details."
