"""Applies edits by splicing the text, so that all else stays byte for byte."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from planner.findings import Edit, Place
from planner.manifest import syntax
from planner.manifest.document import Document, InvalidPathError, Steps
from planner.manifest.moving import Mover
from planner.manifest.rendering import document_text, simple
from planner.manifest.schema import ANY, KINDS, shape_of
from planner.manifest.syntax import ManifestError

# A document's marker, with the directives before it.
_DOCUMENT_START = re.compile(r"^(?:%.*\n(?:#.*\n|\r?\n)*+){0,21}+---(?=\s|$)", re.MULTILINE)


@dataclass
class _Chunk:
    """One YAML document's text. Edits parse only their own chunk, so many of them stay quick."""

    text: str
    documents: dict[str, Steps]

    @classmethod
    def of(cls, text: str) -> "_Chunk":
        found = [entry for root in syntax.parse("", text) for entry in syntax.documents(root)]
        return cls(text, {syntax.label(node): steps for steps, node in reversed(found)})


def edit(text: str, edits: Iterable[Edit]) -> str:
    """Edits take effect in turn. A list's index may be its length, which adds an entry.

    Adding a key and then removing its misspelt or misplaced original moves it, with its comments.
    """
    if "\r" in text and "\n" not in text:
        return edit(text.replace("\r", "\n"), edits).replace("\n", "\r")
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text = text.removeprefix(mark)
    newline = "\r\n" if "\r\n" in text else "\n"
    chunks = _chunks(text)
    waiting = deque(edits)
    while waiting:
        change = waiting.popleft()
        try:
            if waiting and _move(chunks, change, waiting[0], newline):
                waiting.popleft()
            else:
                _apply(chunks, change, newline)
        except InvalidPathError as error:
            place = Place(document=change.document, path=change.path)
            message = f"{change.path or 'The document'} of {change.document} can't be set: {error}."
            finding = place.error("edit-failed", message, "Make this change in the YAML.")
            raise ManifestError(finding) from None
    return mark + "".join(chunk.text for chunk in chunks)


def _chunks(text: str) -> list[_Chunk]:
    starts = [0, *(match.start() for match in _DOCUMENT_START.finditer(text))]
    chunks = [_Chunk(text[start:end], {}) for start, end in pairwise([*starts, len(text)])]
    for root in syntax.parse("", text):
        chunk = chunks[bisect_right(starts, root.start) - 1]
        for steps, node in syntax.documents(root):
            chunk.documents.setdefault(syntax.label(node), steps)
    return chunks


def _apply(chunks: list[_Chunk], change: Edit, newline: str) -> None:
    value = simple(change.value)
    index = next((i for i, chunk in enumerate(chunks) if change.document in chunk.documents), None)
    if index is None:
        if change.path:
            raise InvalidPathError("the manifest has no such document")
        if value is not None:
            _add_document(chunks, value, newline)
        return
    chunk = chunks[index]
    steps = (*chunk.documents[change.document], *_steps(change))
    if not steps and value is None:
        _remove_document(chunks, index)
        return
    if not change.path and not isinstance(value, dict | None):
        raise InvalidPathError("a document must be a map")
    document = Document(chunk.text, newline)
    if value is None:
        document.remove(steps)
    else:
        document.set(steps, value)
    chunks[index] = _Chunk.of(document.text)


def _move(chunks: list[_Chunk], added: Edit, removed: Edit, newline: str) -> bool:
    """False, with nothing changed, unless the two edits move a key."""
    if added.value is None or removed.value is not None or added.document != removed.document:
        return False
    index = next((i for i, chunk in enumerate(chunks) if added.document in chunk.documents), None)
    if index is None or not (added.path and removed.path):
        return False
    root = chunks[index].documents[added.document]
    source, target = (*root, *_steps(removed)), (*root, *_steps(added))
    document = Mover(chunks[index].text, newline)
    if not document.move(source, target, simple(added.value)):
        return False
    chunks[index] = _Chunk.of(document.text)
    return True


def _add_document(chunks: list[_Chunk], value: Any, newline: str) -> None:
    last = chunks[-1]
    array = next((steps[:-1] for steps in last.documents.values() if steps), None)
    if array is not None:
        document = Document(last.text, newline)
        document.set((*array, len(document.node_path(array)[-1].children)), value)
        chunks[-1] = _Chunk.of(document.text)
        return
    if last.text and not last.text.endswith("\n"):
        last.text += newline
    marker = "---\n" if any(chunk.documents for chunk in chunks) else ""
    chunks.append(_Chunk.of((marker + document_text(value)).replace("\n", newline)))


def _remove_document(chunks: list[_Chunk], index: int) -> None:
    # Comments at the top of the file are about the file, not about its first document.
    header = re.match(r"(?:#.*\n|\r?\n)*", chunks[index].text)
    chunks[index] = _Chunk(header[0] if header else "", {})


def _steps(change: Edit) -> Steps:
    """The schema tells where a map begins, whose keys may hold dots: cloudLabels.a.io/b."""
    kind = change.document.partition("/")[0]
    shape = shape_of(kind) if kind in KINDS else ANY
    steps: list[str | int] = []
    rest = change.path
    while rest:
        if shape.type == "map":
            holds_lists = shape.item is not None and shape.item.type == "list"
            pattern = r"(?P<name>.+?)(?=(\[\d+\])?$)" if holds_lists else r"(?P<name>.+)"
        else:
            pattern = r"\[(?P<index>\d+)\]\.?|(?P<name>[^.\[]+)\.?"
        if not (match := re.match(pattern, rest, re.DOTALL)):
            raise InvalidPathError("the path is invalid")
        steps.append(match["name"] or int(match["index"]))
        shape = shape.item or shape.fields.get(match["name"], ANY)
        rest = rest[match.end() :]
    return tuple(steps)
