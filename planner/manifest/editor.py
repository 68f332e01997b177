"""Applies edits by splicing the text, so that all else stays byte for byte."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

from planner.findings import Edit, Place
from planner.manifest import syntax
from planner.manifest.rendering import document_text, literal, same, simple
from planner.manifest.schema import ANY, KINDS, shape_of
from planner.manifest.splicing import Splicer
from planner.manifest.syntax import ManifestError, YamlNode

Steps = tuple[str | int, ...]

_MOST_CUTS = 100
# A document's marker, with the directives before it.
_DOCUMENT_START = re.compile(r"^(?:%.*\n(?:#.*\n|\r?\n)*+){0,21}+---(?=\s|$)", re.MULTILINE)


class _Unreachable(Exception):
    """The path leads through something that can't hold it."""


@dataclass
class _Piece:
    """One YAML document's text. Edits parse only their own piece, so many of them stay quick."""

    text: str
    documents: dict[str, Steps]

    @classmethod
    def of(cls, text: str) -> "_Piece":
        found = [entry for root in syntax.parse("", text) for entry in syntax.documents(root)]
        return cls(text, {syntax.label(node): steps for steps, node in reversed(found)})


def edit(text: str, edits: Iterable[Edit]) -> str:
    """Edits take effect in turn. A list's index may be its length, which adds an entry."""
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text = text.removeprefix(mark)
    newline = "\r\n" if "\r\n" in text else "\n"
    pieces = _pieces(text)
    for change in edits:
        try:
            _apply(pieces, change, newline)
        except _Unreachable as error:
            place = Place(document=change.document, path=change.path)
            message = f"{change.path or 'The document'} of {change.document} can't be set: {error}."
            finding = place.error("edit-failed", message, "Make this change in the YAML.")
            raise ManifestError(finding) from None
    return mark + "".join(piece.text for piece in pieces)


def _pieces(text: str) -> list[_Piece]:
    starts = [0, *(match.start() for match in _DOCUMENT_START.finditer(text))]
    pieces = [_Piece(text[start:end], {}) for start, end in pairwise([*starts, len(text)])]
    for root in syntax.parse("", text):
        piece = pieces[bisect_right(starts, root.start) - 1]
        for steps, node in syntax.documents(root):
            piece.documents.setdefault(syntax.label(node), steps)
    return pieces


def _apply(pieces: list[_Piece], change: Edit, newline: str) -> None:
    value = simple(change.value)
    index = next((i for i, piece in enumerate(pieces) if change.document in piece.documents), None)
    if index is None:
        if change.path:
            raise _Unreachable("the manifest has no such document")
        if value is not None:
            _add_document(pieces, value, newline)
        return
    piece = pieces[index]
    steps = (*piece.documents[change.document], *_steps(change))
    if not steps and value is None:
        _remove_document(pieces, index)
        return
    if not change.path and not isinstance(value, dict | None):
        raise _Unreachable("a document is a block of fields")
    document = _Document(piece.text, newline)
    if value is None:
        document.remove(steps)
    else:
        document.set(steps, value)
    pieces[index] = _Piece.of(document.text)


def _add_document(pieces: list[_Piece], value: Any, newline: str) -> None:
    last = pieces[-1]
    array = next((steps[:-1] for steps in last.documents.values() if steps), None)
    if array is not None:
        document = _Document(last.text, newline)
        document.set((*array, len(document.trail(array)[-1].children)), value)
        pieces[-1] = _Piece.of(document.text)
        return
    if last.text and not last.text.endswith("\n"):
        last.text += newline
    marker = "---\n" if any(piece.documents for piece in pieces) else ""
    pieces.append(_Piece.of((marker + document_text(value)).replace("\n", newline)))


def _remove_document(pieces: list[_Piece], index: int) -> None:
    # Comments at the top of the file are about the file, not about its first document.
    header = re.match(r"(?:#.*\n|\r?\n)*", pieces[index].text)
    pieces[index] = _Piece(header[0] if header else "", {})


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
            raise _Unreachable("that isn't a path")
        steps.append(match["name"] or int(match["index"]))
        shape = shape.item or shape.fields.get(match["name"], ANY)
        rest = rest[match.end() :]
    return tuple(steps)


class _Document(Splicer):
    def trail(self, steps: Steps) -> list[YamlNode]:
        """The nodes from the root along the steps, as far as they exist."""
        nodes = [self.root]
        for step in steps:
            node = nodes[-1].resolved
            if isinstance(step, int) and node.kind == "list" and step < len(node.children):
                nodes.append(node.children[step])
            elif isinstance(step, str) and (entry := node.entries().get(step)):
                nodes.append(entry[1])
            else:
                break
        return nodes

    def set(self, steps: Steps, value: Any) -> None:
        trail = self.trail(steps)
        exists = len(trail) > len(steps)
        old = literal(trail[-1]) if exists else None
        if exists and same(old, value):
            return
        if exists and self._is_rewritten(trail[-1], old, value):
            self._write(steps, value)
        elif old and value and isinstance(old, dict) and isinstance(value, dict):
            for name, item in value.items():
                self.set((*steps, name), item)
            for name in [name for name in old if name not in value]:
                self.remove((*steps, name))
        elif old and value and isinstance(old, list) and isinstance(value, list):
            self._set_list(steps, old, value)
        else:
            self._write(steps, value)

    def remove(self, steps: Steps) -> None:
        while len(self.trail(steps)) > len(steps):
            parent = self._own(steps[:-1])[-1]
            node = self.trail(steps)[-1]
            if node not in parent.children:
                self._spell_out_merges(steps[:-1])
            elif not self._release(node):
                self.delete(self.trail(steps[:-1]), node)
                if isinstance(steps[-1], int):
                    return

    def _is_rewritten(self, node: YamlNode, old: Any, new: Any) -> bool:
        """Each cut parses the document again. Where no comment is at stake, many become one."""
        sides = [side for side in (old, new) if isinstance(side, dict | list)]
        if len(sides) < 2 or len(old) + len(new) <= _MOST_CUTS or node is self.root:
            return False
        before, after = (set(map(str, s.items() if isinstance(s, dict) else s)) for s in sides)
        return len(before ^ after) > _MOST_CUTS and "#" not in self.text[node.start : node.end]

    def _set_list(self, steps: Steps, old: list[Any], new: list[Any]) -> None:
        """Entries that stay keep their text and comments."""
        matcher = SequenceMatcher(None, [*map(_identity, old)], [*map(_identity, new)], False)
        leaving: list[int] = []  # removed last, so that the list is never empty on the way
        position = 0
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            count = old_end - old_start
            for offset, item in enumerate(new[new_start:new_end]):
                if offset < count:
                    self.set((*steps, position + offset), item)
                else:
                    self.insert(self._own(steps), position + offset, item)
            leaving += range(position + new_end - new_start, position + count)
            position += max(count, new_end - new_start)
        for index in reversed(leaving):
            self.remove((*steps, index))

    def _write(self, steps: Steps, value: Any) -> None:
        depth = len(self.trail(steps)) - 1
        for step in reversed(steps[depth + 1 :]):
            value = _holding(step, value)
        node = self.trail(steps)[-1].resolved
        if depth < len(steps) and not node.null:
            step = steps[depth]
            if node.kind != ("list" if isinstance(step, int) else "map"):
                raise _Unreachable(f"line {node.line} of it holds another kind of value")
            if isinstance(step, int) and step != len(node.children):
                raise _Unreachable(f"the list has only {len(node.children)} entries")
            self.insert(self._own(steps[:depth]), step, value)
            return
        if depth < len(steps):
            value = _holding(steps[depth], value)
        steps = steps[:depth]
        if not steps:
            raise _Unreachable("a document can't be empty")
        parents = self._own(steps[:-1])
        if self.trail(steps)[-1] not in parents[-1].children:  # it overrides a merged value
            self.insert(parents, steps[-1], value)
            return
        while self._release(self.trail(steps)[-1]):
            pass
        self.replace(self.trail(steps), value)

    def _own(self, steps: Steps) -> list[YamlNode]:
        """The trail, once none of it is shared through an alias: then it is safe to change."""
        while True:
            trail = self.trail(steps)
            for depth, node in enumerate(trail):
                if depth and node not in trail[depth - 1].children:
                    self.insert(trail[:depth], steps[depth - 1], literal(node))
                elif node.kind == "alias":
                    self.expand([node])
                elif node.users:
                    self.expand(node.users)
                else:
                    continue
                break
            else:
                return trail

    def _release(self, node: YamlNode) -> bool:
        """Gives the users of an anchor in this node their own copy; True if there were any."""
        if node.users:
            self.expand(node.users)
            return True
        return any(self._release(child) for child in node.children)

    def _spell_out_merges(self, steps: Steps) -> None:
        node = self.trail(steps)[-1]
        entries = node.entries().items()
        merged = {
            name: literal(value) for name, (key, value) in entries if key not in node.children
        }
        for name, value in merged.items():
            self.insert(self.trail(steps), name, value)
        while merges := [value for key, value in self.trail(steps)[-1].pairs() if key.merges]:
            if not self._release(merges[0]):
                self.delete(self.trail(steps), merges[0])


def _holding(step: str | int, value: Any) -> Any:
    if isinstance(step, int) and step:
        raise _Unreachable("the list has no entries")
    return [value] if isinstance(step, int) else {step: value}


def _identity(entry: Any) -> str:
    """Subnets, members and the like are known by their names."""
    if isinstance(entry, dict):
        return str(entry.get("name", sorted(entry)))
    return str(entry)
