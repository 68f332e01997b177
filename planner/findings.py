"""What is wrong with a manifest, where, and how to fix it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Severity = Literal["error", "warning", "note"]
# What an error stops. "design": every tool would fail or build the wrong thing. "support": only
# Sheerplan can't apply it. "identity" and "ownership" are the only ones that also stop a destroy.
Concern = Literal["design", "support", "identity", "ownership"]


@dataclass(frozen=True)
class Edit:
    """Set the value at a path of a document; None removes it. An empty path is the document."""

    document: str
    path: str
    value: Any


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    code: str
    message: str
    fix: str
    document: str = ""
    path: str = ""
    file: str = ""
    line: int | None = None
    concern: Concern = "design"
    edits: tuple[Edit, ...] = ()  # the fix itself, where only one is right
    old: bool = False  # the revision before had it too

    def about(self, concern: Concern) -> "Finding":
        return replace(self, concern=concern)

    def fixed_by(self, *edits: Edit) -> "Finding":
        return replace(self, edits=edits)


@dataclass(frozen=True)
class Place:
    """A path in a document of the manifest: `place / "subnets" / 0 / "cidr"`."""

    file: str = ""
    document: str = ""
    path: str = ""
    lines: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)

    def __truediv__(self, step: str | int) -> "Place":
        if isinstance(step, int):
            path = f"{self.path}[{step}]"
        else:
            path = f"{self.path}.{step}" if self.path else step
        return Place(self.file, self.document, path, self.lines)

    @property
    def line(self) -> int | None:
        """The line of this path or, if the file doesn't have it, of the nearest parent."""
        path = self.path
        while path and path not in self.lines:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return self.lines.get(path)

    def set_to(self, value: Any) -> Edit:
        return Edit(self.document, self.path, value)

    def error(self, code: str, message: str, fix: str) -> Finding:
        return self.finding("error", code, message, fix)

    def warning(self, code: str, message: str, fix: str) -> Finding:
        return self.finding("warning", code, message, fix)

    def note(self, code: str, message: str, fix: str) -> Finding:
        return self.finding("note", code, message, fix)

    def finding(self, severity: Severity, code: str, message: str, fix: str) -> Finding:
        return Finding(
            severity=severity,
            code=code,
            message=message,
            fix=fix,
            document=self.document,
            path=self.path,
            file=self.file,
            line=self.line,
        )


def ordered(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Worst first, then as they stand in the files; each only once."""
    unique = {(f.code, f.file, f.document, f.path, f.message): f for f in findings}
    rank = {"error": 0, "warning": 1, "note": 2}
    return tuple(
        sorted(unique.values(), key=lambda f: (rank[f.severity], f.file, f.line or 0, f.message))
    )
