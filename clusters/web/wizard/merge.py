"""Two users' edits of one text, together."""

from itertools import pairwise

from clusters.web.charts.diffs import opcodes

Hunk = tuple[int, int, tuple[str, ...]]  # lines of the base, and what replaces them


def _hunks(base: list[str], edited: str) -> set[Hunk]:
    lines = edited.splitlines(keepends=True)
    return {
        (start, end, tuple(lines[first:last]))
        for kind, start, end, first, last in opcodes(base, lines)
        if kind != "equal"
    }


def merged(base: str, theirs: str, yours: str) -> str | None:
    """None if the edits touch: only a user can tell what was meant there."""
    lines = base.splitlines(keepends=True)
    hunks = sorted(_hunks(lines, theirs) | _hunks(lines, yours))
    if any(earlier[1] >= later[0] for earlier, later in pairwise(hunks)):
        return None
    for start, end, replacement in reversed(hunks):
        lines[start:end] = replacement
    return "".join(lines)
