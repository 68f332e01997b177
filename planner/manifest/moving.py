"""Respells or moves a key in a YAML document's text, with its value and comments as they are."""

import re
from collections import Counter
from typing import Any

from planner.manifest.document import Document, Steps
from planner.manifest.rendering import literal, same
from planner.manifest.syntax import YamlNode


class Mover(Document):
    def move(self, source: Steps, target: Steps, value: Any) -> bool:
        old, new = source[-1], target[-1]
        if not (isinstance(old, str) and isinstance(new, str) and new.isidentifier()):
            return False
        if len(self.node_path(source)) <= len(source) or len(self.node_path(target)) > len(target):
            return False
        key, node = self._entry(source)
        unchanged = same(_without_blanks(literal(node)), _without_blanks(value))
        if source[:-1] == target[:-1] and not (key.target or key.aliases):
            self._respell(key, new)
        elif old.lower() == new.lower() and target[: len(source)] != source:
            self._relocate(source, target, value)
        else:
            return False
        if not unchanged:
            self.set(target, value)
        return True

    def _relocate(self, source: Steps, target: Steps, value: Any) -> None:
        comments, name = Counter(self.comments()), str(target[-1])
        parents, entry = self.node_path(source[:-1]), self._entry(source)
        shared = any(parent.target or parent.aliases for parent in parents)
        if shared or not self._can_lift(parents[-1], *entry):
            self.set(target, value)
            self.remove(source)
        elif source[: len(target) - 1] == target[:-1]:  # it was indented too far, and stays there
            lines = self._lift(parents, *entry, name)
            self._put_after(*self._entry(source[: len(target)]), lines)
        else:
            lines = self._lift(parents, *entry, name)
            self.set(target, value)
            if self._can_lift(self.node_path(target[:-1])[-1], *self._entry(target)):
                self._put_instead(*self._entry(target), lines)
        if lost := list((comments - Counter(self.comments())).elements()):
            # Between brackets there is no room for them.
            steps = zip(self.node_path(target), target, strict=False)
            keys = [n.entries()[str(s)][0] for n, s in steps if n.kind == "map" and not n.style]
            self._put_above(keys[-1] if keys else self.root, lost)

    def _entry(self, steps: Steps) -> tuple[YamlNode, YamlNode]:
        return self.node_path(steps[:-1])[-1].resolved.entries()[str(steps[-1])]

    def _respell(self, key: YamlNode, name: str) -> None:
        # The key's offsets take in its anchor and tag.
        written = self.text[key.start : key.end]
        head, found, tail = written.rpartition(key.text)
        self._splice(key.start, key.end, head + name + tail if found else f'"{name}"')

    def _can_lift(self, parent: YamlNode, key: YamlNode, value: YamlNode) -> bool:
        """Whether the entry has its lines to itself, and means the same anywhere."""
        starts_line = not self.text[key.start - self._column(key.start) : key.start].strip()
        own = key in parent.children and not parent.style
        return own and starts_line and not (_is_shared(key) or _is_shared(value))

    def _lift(self, node_path: list[YamlNode], key: YamlNode, value: YamlNode, name: str) -> str:
        """Deletes an entry, and returns its lines under that name, without their indentation."""
        column = self._column(key.start)
        start, end = self._span(key, value)
        lines = self.text[start : key.start] + name + self.text[key.end : end]
        head = self.text[:start].removesuffix("\n").removesuffix("\r")
        if len(node_path[-1].children) == 2:  # with no keys left, the map would read as null
            parent = node_path[-2]
            colon = self._after_mark(parent, parent.children.index(node_path[-1]))
            head = f"{head[:colon]} {{}}{head[colon:]}"
        self._splice(0, end, head)
        return re.sub(f"(?m)^ {{0,{column}}}", "", lines)

    def _put_after(self, key: YamlNode, value: YamlNode, lines: str) -> None:
        end = self._span(key, value)[1]
        self._splice(end, end, self.newline + self._indented(lines, key))

    def _put_instead(self, key: YamlNode, value: YamlNode, lines: str) -> None:
        start, end = key.start - self._column(key.start), self._line_end(self._end(value))
        self._splice(start, end, self._indented(lines, key))

    def _put_above(self, key: YamlNode, comments: list[str]) -> None:
        start = key.start - self._column(key.start)
        lines = "".join(comment + self.newline for comment in comments)
        self._splice(start, start, self._indented(lines, key))

    def _indented(self, lines: str, key: YamlNode) -> str:
        return re.sub(r"(?m)^(?=[^\r\n])", " " * self._column(key.start), lines)

    def _span(self, key: YamlNode, value: YamlNode) -> tuple[int, int]:
        """From the comments just above the key to those that are indented under it."""
        column = self._column(key.start)
        start, end = key.start - column, self._line_end(max(key.end, self._end(value)))
        while start:
            line = self.text.rfind("\n", 0, start - 1) + 1
            if not self.text.startswith(" " * column + "#", line):
                break
            start = line
        under = re.compile(rf"(?:\r?\n {{{column + 1},}}#[^\r\n]*)*").match(self.text, end)
        return start, under.end() if under else end


def _is_shared(node: YamlNode) -> bool:
    return node.kind == "alias" or bool(node.aliases) or any(map(_is_shared, node.children))


def _without_blanks(value: Any) -> Any:
    """The reader takes an empty value for an absent one."""
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item not in (None, "")}
    return [*map(_without_blanks, value)] if isinstance(value, list) else value
