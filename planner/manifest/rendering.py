"""Writes values as YAML that kops reads back unchanged."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from planner.manifest.syntax import FALSE, TRUE, YamlNode

_STRING = "tag:yaml.org,2002:str"
# Booleans and numbers to kops' parser, though PyYAML takes them for text.
_MISREAD = re.compile(r"[yYnN]|[-+]?(0o[0-7]+|[\d._]+[eE][-+]?\d+|\d[\d_]*|\.\d+)")


class PlainScalar(str):
    """A scalar that was written without quotes, such as 1.30, and is written so again."""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        if isinstance(text, PlainScalar):
            tag = self.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
            if tag != _STRING or _MISREAD.fullmatch(text):
                return self.represent_scalar(tag, str(text))
        style = None
        if not text.isprintable() or _MISREAD.fullmatch(text):
            lines = text.strip() and text.replace("\n", "").isprintable() and "\n" in text
            style = "|" if lines and not text.endswith("\n\n") else '"'
        return self.represent_scalar(_STRING, str(text), style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(PlainScalar, _Dumper.represent_text)


def document_text(value: Any) -> str:
    return _dump(value, flow=False)


def flow_text(value: Any) -> str:
    """On one line, and valid in any context."""
    return _dump([value], flow=True).strip()[1:-1]


def inline_text(value: Any) -> str:
    """On one line, outside brackets, where fewer texts need quotes."""
    if isinstance(value, str) and value.isprintable():
        return _dump([value], flow=False)[2:-1]
    return flow_text(value)


def literal(node: YamlNode) -> Any:
    """The node's value with aliases expanded, to be written elsewhere with the same meaning."""
    node = node.resolved
    if node.kind == "map":
        return {name: literal(value) for name, (_, value) in node.entries().items()}
    if node.kind == "list":
        return [literal(item) for item in node.children]
    if node.null:
        return None
    return node.text if node.style else PlainScalar(node.text)


def simple(value: Any) -> Any:
    """Only dicts, lists and scalars: a tuple becomes a list, and a network its text."""
    if isinstance(value, Mapping):
        return {str(key): simple(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [simple(item) for item in value]
    return value if value is None or isinstance(value, int | float | PlainScalar) else str(value)


def same(old: Any, new: Any) -> bool:
    """Does `old`, from `literal`, read as `new`?"""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new))
    if not isinstance(old, str) or isinstance(new, dict | list) or new is None:
        return old is None and new is None
    if isinstance(new, bool):
        return old.lower() in (TRUE if new else FALSE)
    return old == str(new)


def _dump(value: Any, *, flow: bool) -> str:
    return yaml.dump(
        value,
        Dumper=_Dumper,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=1 << 30,
    )
