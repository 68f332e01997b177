"""Sets and removes the values at paths of one YAML document, through its aliases and merges."""

from difflib import SequenceMatcher
from typing import Any

from planner.manifest.rendering import literal, same
from planner.manifest.splicing import Splicer
from planner.manifest.syntax import YamlNode

Steps = tuple[str | int, ...]

_MAX_SPLICES = 100


class InvalidPathError(Exception):
    """The path leads through something that can't hold it."""


class Document(Splicer):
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
                raise InvalidPathError(f"its line {node.line} has a value of another type")
            if isinstance(step, int) and step != len(node.children):
                raise InvalidPathError(f"the list has only {len(node.children)} entries")
            self.insert(self._unshare(steps[:depth]), step, value)
            return
        if depth < len(steps):
            value = _wrapped(steps[depth], value)
        steps = steps[:depth]
        if not steps:
            raise InvalidPathError("a document can't be empty")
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
        raise InvalidPathError("the list has no entries")
    return [value] if isinstance(step, int) else {step: value}


def _identity(entry: Any) -> str:
    """Subnets, members and the like are identified by their names."""
    if isinstance(entry, dict):
        return str(entry.get("name", sorted(entry)))
    return str(entry)
