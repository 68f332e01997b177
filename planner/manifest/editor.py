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

_MAX_SPLICES = 100
# A document's marker, with the directives before it.
_DOCUMENT_START = re.compile(r"^(?:%.*\n(?:#.*\n|\r?\n)*+){0,21}+---(?=\s|$)", re.MULTILINE)


class _InvalidPathError(Exception):
    """The path leads through something that can't hold it."""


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
    """Edits take effect in turn. A list's index may be its length, which adds an entry."""
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text = text.removeprefix(mark)
    newline = "\r\n" if "\r\n" in text else "\n"
    chunks = _chunks(text)
    for change in edits:
        try:
            _apply(chunks, change, newline)
        except _InvalidPathError as error:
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
            raise _InvalidPathError("the manifest has no such document")
        if value is not None:
            _add_document(chunks, value, newline)
        return
    chunk = chunks[index]
    steps = (*chunk.documents[change.document], *_steps(change))
    if not steps and value is None:
        _remove_document(chunks, index)
        return
    if not change.path and not isinstance(value, dict | None):
        raise _InvalidPathError("a document must be a map")
    document = _Document(chunk.text, newline)
    if value is None:
        document.remove(steps)
    else:
        document.set(steps, value)
    chunks[index] = _Chunk.of(document.text)


def _add_document(chunks: list[_Chunk], value: Any, newline: str) -> None:
    last = chunks[-1]
    array = next((steps[:-1] for steps in last.documents.values() if steps), None)
    if array is not None:
        document = _Document(last.text, newline)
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
            raise _InvalidPathError("the path is invalid")
        steps.append(match["name"] or int(match["index"]))
        shape = shape.item or shape.fields.get(match["name"], ANY)
        rest = rest[match.end() :]
    return tuple(steps)


class _Document(Splicer):
    def node_path(self, steps: Steps) -> list[YamlNode]:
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
        node_path = self.node_path(steps)
        exists = len(node_path) > len(steps)
        old = literal(node_path[-1]) if exists else None
        if exists and same(old, value):
            return
        if exists and self._is_rewritten(node_path[-1], old, value):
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
        while len(self.node_path(steps)) > len(steps):
            parent = self._unshare(steps[:-1])[-1]
            node = self.node_path(steps)[-1]
            if node not in parent.children:
                self._expand_merges(steps[:-1])
            elif not self._expand_aliases(node):
                self.delete(self.node_path(steps[:-1]), node)
                if isinstance(steps[-1], int):
                    return

    def _is_rewritten(self, node: YamlNode, old: Any, new: Any) -> bool:
        """Each splice parses the document again, so many become one if no comment is lost."""
        sides = [side for side in (old, new) if isinstance(side, dict | list)]
        if len(sides) < 2 or len(old) + len(new) <= _MAX_SPLICES or node is self.root:
            return False
        before, after = (set(map(str, s.items() if isinstance(s, dict) else s)) for s in sides)
        return len(before ^ after) > _MAX_SPLICES and "#" not in self.text[node.start : node.end]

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
                    self.insert(self._unshare(steps), position + offset, item)
            leaving += range(position + new_end - new_start, position + count)
            position += max(count, new_end - new_start)
        for index in reversed(leaving):
            self.remove((*steps, index))

    def _write(self, steps: Steps, value: Any) -> None:
        depth = len(self.node_path(steps)) - 1
        for step in reversed(steps[depth + 1 :]):
            value = _wrapped(step, value)
        node = self.node_path(steps)[-1].resolved
        if depth < len(steps) and not node.null:
            step = steps[depth]
            if node.kind != ("list" if isinstance(step, int) else "map"):
                raise _InvalidPathError(f"its line {node.line} has a value of another type")
            if isinstance(step, int) and step != len(node.children):
                raise _InvalidPathError(f"the list has only {len(node.children)} entries")
            self.insert(self._unshare(steps[:depth]), step, value)
            return
        if depth < len(steps):
            value = _wrapped(steps[depth], value)
        steps = steps[:depth]
        if not steps:
            raise _InvalidPathError("a document can't be empty")
        parents = self._unshare(steps[:-1])
        if self.node_path(steps)[-1] not in parents[-1].children:  # it overrides a merged value
            self.insert(parents, steps[-1], value)
            return
        while self._expand_aliases(self.node_path(steps)[-1]):
            pass
        self.replace(self.node_path(steps), value)

    def _unshare(self, steps: Steps) -> list[YamlNode]:
        """The node path, once no alias shares any of it, so that it is safe to change."""
        while True:
            node_path = self.node_path(steps)
            for depth, node in enumerate(node_path):
                if depth and node not in node_path[depth - 1].children:
                    self.insert(node_path[:depth], steps[depth - 1], literal(node))
                elif node.kind == "alias":
                    self.expand([node])
                elif node.aliases:
                    self.expand(node.aliases)
                else:
                    continue
                break
            else:
                return node_path

    def _expand_aliases(self, node: YamlNode) -> bool:
        """Replaces each alias of an anchor in this node with a copy; True if there were any."""
        if node.aliases:
            self.expand(node.aliases)
            return True
        return any(self._expand_aliases(child) for child in node.children)

    def _expand_merges(self, steps: Steps) -> None:
        node = self.node_path(steps)[-1]
        entries = node.entries().items()
        merged = {
            name: literal(value) for name, (key, value) in entries if key not in node.children
        }
        for name, value in merged.items():
            self.insert(self.node_path(steps), name, value)
        while merges := [value for key, value in self.node_path(steps)[-1].pairs() if key.merges]:
            if not self._expand_aliases(merges[0]):
                self.delete(self.node_path(steps), merges[0])


def _wrapped(step: str | int, value: Any) -> Any:
    if isinstance(step, int) and step:
        raise _InvalidPathError("the list has no entries")
    return [value] if isinstance(step, int) else {step: value}


def _identity(entry: Any) -> str:
    """Subnets, members and the like are identified by their names."""
    if isinstance(entry, dict):
        return str(entry.get("name", sorted(entry)))
    return str(entry)
