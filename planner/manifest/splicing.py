"""Replaces, inserts and deletes one value in a YAML document's text."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from planner.manifest import syntax
from planner.manifest.rendering import document_text, flow_text, inline_text, literal
from planner.manifest.syntax import YamlNode

_GAP = r"(?:\s|#[^\n]*+|[&!]\S*+)*+"  # white space, comments, anchors and tags
_TO_DASH = re.compile(_GAP + "-")
_TO_COLON = re.compile(_GAP + ":")
_TO_COMMA = re.compile(_GAP + ",")
_COMMENT = re.compile(r"#[^\r\n]*")
_ONLY_COMMA = re.compile(r"[ \t]*,[ \t]*(?:#[^\n]*)?\r?\n")
_COMMENTS = re.compile(r"(?:(?<!\s)\s++#[^\r\n]*+)++")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
# After a `|` text, these lines would be taken for more of the text.
_DEEPER_LINE = re.compile(r"(?:\r?\n)*[ \t]+(?:#|\r?\n|\Z)|\Z")


class Splicer:
    """A node path lists the nodes from the root down. It is stale after a splice, which parses."""

    def __init__(self, text: str, newline: str) -> None:
        self.newline = newline
        self._load(text)
        first = self.root.children[0] if self.root.children else self.root
        self.is_json = self.root.style == "flow" and first.style in ('"', "flow")

    def replace(self, node_path: list[YamlNode], value: Any) -> None:
        parent, node = node_path[-2:]
        index, end = parent.children.index(node), self._end(node)
        opening = self._after_mark(parent, index)
        one_line = self._one_line(value, parent)
        keeps_brackets = node.style == "flow" and node.children
        if parent.style or keeps_brackets or not _needs_lines(value):
            if node.start < node.end and (node.style or node.kind in ("scalar", "alias")):
                self._splice(node.start, end, self._quoted_like(node, value) or one_line)
            elif opening is None:  # {key} has neither colon nor value
                key_end = parent.children[index - 1].end
                self._splice(key_end, key_end, f": {one_line}")
            elif not parent.style and (kept := _COMMENTS.search(self.text, opening, node.start)):
                # Those on and under the key are not about the value that goes.
                self._splice(opening, self._line_end(end), f" {one_line}{kept[0]}")
            else:
                self._splice(opening, max(opening, end), f" {one_line}")
            return
        assert opening is not None
        line_end = self._line_end(end)
        column = self._column(self._entry_start(parent, index))
        lines = self._lines("key" if parent.kind == "map" else 0, value, column, line_end)
        head, newline, body = lines.removeprefix("key:").removeprefix("-").partition(self.newline)
        self._splice(opening, line_end, head + self.text[end:line_end] + newline + body)

    def insert(self, node_path: list[YamlNode], step: str | int, value: Any) -> None:
        """Adds a key after a map's others, or an entry at a list's index."""
        node = node_path[-1]
        count = step if isinstance(step, int) else len(node.children)
        if not node.children and len(node_path) > 1:
            self.replace(node_path, [value] if isinstance(step, int) else {step: value})
        elif node.style:
            entry = self._one_line(value, node)
            if isinstance(step, str):
                entry = f"{self._one_line(step, node)}: {entry}"
            self._insert_in_brackets(node, count, entry)
        elif count:
            column = self._column(self._entry_start(node, 0))
            end = self._line_end(self._end(node.children[count - 1]))
            lines = self._lines(step, value, column, end)
            self._splice(end, end, self.newline + " " * column + lines)
        else:
            start = self._entry_start(node, 0)
            column = self._column(start)
            lines = self._lines(step, value, column, start)
            self._splice(start, start, lines + self.newline + " " * column)

    def delete(self, node_path: list[YamlNode], value: YamlNode) -> None:
        node = node_path[-1]
        width = 2 if node.kind == "map" else 1
        index = node.children.index(value)
        start, end = self._entry_start(node, index), self._end(value)
        line_start = start - self._column(start)
        if len(node.children) == width:
            empty: Any = {} if node.kind == "map" else []
            if len(node_path) > 1:
                self.replace(node_path, empty)
            else:
                self._splice(node.start, self._end(node), flow_text(empty))
        elif not self.text[line_start:start].strip() and (
            not node.style or _ONLY_COMMA.match(self.text, end)
        ):
            self._splice(line_start, (self.text + "\n").index("\n", end) + 1, "")
        elif index + 1 == len(node.children):
            since = node.children[index - width].end
            # In brackets a comma may trail, so the entry before can keep its comment.
            self._splice(start if node.style and "#" in self.text[since:start] else since, end, "")
        elif node.style and (comma := _TO_COMMA.match(self.text, end)):
            self._splice(start, len(self.text) - len(self.text[comma.end() :].lstrip()), "")
        else:  # the key that shares its line with a list's dash
            self._splice(start, self._entry_start(node, index + 1), "")

    def expand(self, aliases: Iterable[YamlNode]) -> None:
        """Writes out what these aliases stand for."""
        text = self.text
        for alias in sorted(aliases, key=lambda alias: -alias.start):
            text = text[: alias.start] + flow_text(literal(alias)) + text[alias.end :]
        self._load(text)

    def comments(self) -> list[str]:
        """Whatever follows a # outside the scalars."""
        gaps, since = [], 0
        for node in _scalars(self.root):
            gaps.append(self.text[since : node.start])
            is_block = node.style in ("|", ">")
            gaps.append(self.text[node.start : self._line_end(node.start)] if is_block else "")
            since = node.end
        return _COMMENT.findall("\n".join([*gaps, self.text[since:]]))

    def _load(self, text: str) -> None:
        self.text = text
        self.root = syntax.parse("", text)[0]

    def _splice(self, start: int, end: int, new: str) -> None:
        self._load(self.text[:start] + new + self.text[end:])

    def _insert_in_brackets(self, node: YamlNode, count: int, entry: str) -> None:
        if not node.children:
            self._splice(node.end - 1, node.end - 1, entry)
            return
        first = node.children[0]
        indent = self.text[first.start - self._column(first.start) : first.start]
        separator = ", " if indent.strip() else f",{self.newline}{indent}"
        if count:
            end = node.children[count - 1].end
            self._splice(end, end, separator + entry)
        else:
            self._splice(first.start, first.start, entry + separator)

    def _one_line(self, value: Any, parent: YamlNode) -> str:
        if self.is_json:
            return re.sub(
                r"[^ -~]",
                lambda match: match[0] if match[0].isprintable() else json.dumps(match[0])[1:-1],
                json.dumps(value, ensure_ascii=False),
            )
        return flow_text(value) if parent.style else inline_text(value)

    def _quoted_like(self, old: YamlNode, value: Any) -> str | None:
        if self.is_json or not isinstance(value, str) or not value.isprintable():
            return None
        if old.style == "'":
            return "'" + value.replace("'", "''") + "'"
        return json.dumps(value, ensure_ascii=False) if old.style == '"' else None

    def _lines(self, step: str | int, value: Any, column: int, before: int) -> str:
        """An entry in block style, to start at a column and end where `before` is now."""
        entry = [value] if isinstance(step, int) else {step: value}
        text = document_text(entry)
        if re.search(r"\|\d?-?$", text, re.M) and _DEEPER_LINE.match(self.text, before):
            opening = "-" if isinstance(step, int) else f"{flow_text(step)}:"
            return f"{opening} {flow_text(value)}"
        first, *rest = text.removesuffix("\n").split("\n")
        return self.newline.join([first, *(line and " " * column + line for line in rest)])

    def _end(self, node: YamlNode) -> int:
        """Where the node's own text ends: that of a `|` text takes in the line breaks after it."""
        while node.children and not node.style:
            node = node.children[-1]
        if node.style not in ("|", ">"):
            return node.end
        text = self.text[node.start : node.end]
        keeps_blank_lines = re.match(r"[^\n#]*[|>]\d?\+", text)
        breaks = r"\r?\n *\Z" if keeps_blank_lines else r"\r?\n\s*\Z"
        return node.start + len(re.sub(breaks, "", text))

    def _entry_start(self, parent: YamlNode, index: int) -> int:
        """The offset of the key or the dash."""
        if parent.kind == "map":
            return parent.children[index - index % 2].start
        after_dash = None if parent.style else self._after_mark(parent, index)
        return parent.children[index].start if after_dash is None else after_dash - 1

    def _after_mark(self, parent: YamlNode, index: int) -> int | None:
        """Just past the colon or dash that opens a value."""
        since = self._end(parent.children[index - 1]) if index else parent.start
        match = (_TO_COLON if parent.kind == "map" else _TO_DASH).match(self.text, since)
        return match.end() if match else None

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    def _line_end(self, offset: int) -> int:
        match = _REST_OF_LINE.match(self.text, offset)
        return match.end() if match else offset


def _scalars(node: YamlNode) -> Iterator[YamlNode]:
    if node.kind == "scalar":
        yield node
    for child in node.children:
        yield from _scalars(child)


def _needs_lines(value: Any) -> bool:
    return (
        "\n" in value if isinstance(value, str) else isinstance(value, dict | list) and bool(value)
    )
