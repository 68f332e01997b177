"""Why an action didn't happen. Each message is a sentence for the person who tried."""

import difflib
from collections.abc import Sequence

from clusters.models import Revision
from planner import api

MAX_TEXT = 4000


class Refused(Exception):
    pass


class Forbidden(Refused):
    """The person lacks the role."""


class InvalidManifest(Refused):
    def __init__(self, findings: Sequence[api.Finding]) -> None:
        self.findings = tuple(findings)
        first = next((f" {f.message} {f.fix}" for f in findings if f.severity == "error"), "")
        super().__init__(f"The manifest can't be read.{first}")


class StaleBase(Refused):
    """Someone else saved first. `theirs` and `yours` are both diffs from the common base."""

    def __init__(self, base: Revision, head: Revision, manifest: str) -> None:
        self.base, self.head = base, head
        self.theirs = _diff(base, head.manifest, str(head))
        self.yours = _diff(base, manifest, "your edit")
        super().__init__(
            f"You edited {base}, but the cluster is now at {head}, by {head.author_name}. "
            f"Nothing was saved. Make your edit again on {head}."
        )


def _diff(base: Revision, text: str, name: str) -> str:
    before, after = base.manifest.splitlines(), text.splitlines()
    return "\n".join(difflib.unified_diff(before, after, str(base), name, lineterm=""))


def checked_text(text: str, what: str) -> str:
    if not text.strip():
        raise Refused(f"Write a {what}, so that others can tell why.")
    if len(text) > MAX_TEXT:
        raise Refused(f"The {what} has {len(text):,} characters. Keep it to {MAX_TEXT:,}.")
    if "\0" in text:
        raise Refused(f"The {what} holds a NUL character. Remove it.")
    return text.strip()
