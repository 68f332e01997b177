"""Why an action didn't happen. Each message is a sentence for the user who tried."""

from collections.abc import Sequence

from clusters.models import Cluster, Revision
from planner import api

MAX_TEXT = 4000


class Refused(Exception):
    pass


class Forbidden(Refused):
    """The user lacks the role."""


class InvalidManifest(Refused):
    def __init__(self, findings: Sequence[api.Finding]) -> None:
        self.findings = tuple(findings)
        first = next((f" {f.message} {f.fix}" for f in findings if f.severity == "error"), "")
        super().__init__(f"The manifest can't be read.{first}")


def checked_text(text: str, what: str) -> str:
    if not text.strip():
        raise Refused(f"Write a {what}, so that others can tell why.")
    if len(text) > MAX_TEXT:
        raise Refused(f"The {what} has {len(text):,} characters. Keep it to {MAX_TEXT:,}.")
    if "\0" in text:
        raise Refused(f"The {what} holds a NUL character. Remove it.")
    return text.strip()


class ManagedInGit(Exception):
    """An edit in the dashboard of a cluster that is managed in Git. It ends in a patch."""

    def __init__(self, cluster: Cluster, before: Revision, manifest: str) -> None:
        super().__init__(f"{cluster} is managed in Git.")
        self.cluster, self.before, self.manifest = cluster, before, manifest
