"""Two edits of one text, together."""

from collections.abc import Iterator
from itertools import pairwise

from clusters.web.charts.diffs import opcodes

Hunk = tuple[int, int, tuple[str, ...]]  # lines of the base, and what replaces them


def _hunks(base: list[str], edited: str) -> Iterator[Hunk]:
    lines = edited.splitlines(keepends=True)
    for kind, start, end, first, last in opcodes(base, lines):
        if kind == "equal":
            continue
        new = lines[first:last]
        if list(map(_key, base[start:end])) == list(map(_key, new)):
            yield from ((at, at + 1, (line,)) for at, line in enumerate(new, start))
        else:
            yield start, end, tuple(new)


def _key(line: str) -> str:
    return line.partition(": ")[0]


def _sets_a_value(base: list[str], hunk: Hunk) -> bool:
    start, end, new = hunk
    return end - start == len(new) == 1 and _key(base[start]) == _key(new[0])


def merged(base: str, theirs: str, yours: str) -> str | None:
    """None if the edits touch: only a user can tell what was meant there.

    New values for neighbouring keys, such as minSize and maxSize, don't touch.
    """
    lines = base.splitlines(keepends=True)
    hunks = sorted({*_hunks(lines, theirs), *_hunks(lines, yours)})
    for earlier, later in pairwise(hunks):
        values = _sets_a_value(lines, earlier) and _sets_a_value(lines, later)
        if earlier[1] > later[0] or (earlier[1] == later[0] and not values):
            return None
    for start, end, replacement in reversed(hunks):
        lines[start:end] = replacement
    return "".join(lines)
