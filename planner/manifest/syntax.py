"""YAML or JSON text as a tree that knows the position of each value."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import yaml
from yaml.reader import Reader, ReaderError

from planner.findings import Finding, Place
from planner.manifest.yaml_errors import explain

MAX_BYTES = 2_000_000
MAX_DEPTH = 40
MAX_VALUES = 100_000  # in one file, counting what aliases stand for
MAX_ENTRIES = 2_000  # of one list or map
MAX_PATH = 1_000  # characters of the keys that lead to a value
MAX_DIRECTIVES = 20  # libyaml compares each %TAG with every other, before any event shows

TRUE = frozenset(["true", "yes", "on", "y"])  # kops reads YAML 1.1
FALSE = frozenset(["false", "no", "off", "n"])
_NULL = frozenset(["", "~", "null", "Null", "NULL"])
_TAG_DIRECTIVE = re.compile(r"(?<![^\r\n\x85\u2028\u2029])%TAG")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_HALF = r"\\u[dD][89abAB][0-9a-fA-F]{2}"
_PAIR = re.compile(rf"\\\\|({_HALF}\\u[dD][c-fC-F][0-9a-fA-F]{{2}})")


class ManifestError(Exception):
    """The text can't be read or edited; `findings` say why."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        return " ".join(f"{finding.message} {finding.fix}" for finding in self.findings)


@dataclass(slots=True, eq=False)
class YamlNode:
    kind: Literal["scalar", "list", "map", "alias"]
    start: int  # offsets in the text
    end: int
    line: int
    text: str = ""
    style: str = ""  # a scalar's quote or block mark; "flow" for a collection in brackets
    children: Sequence["YamlNode"] = ()  # a map's keys and values, in turn
    target: "YamlNode | None" = None  # of an alias
    aliases: Sequence["YamlNode"] = ()  # the aliases of this node
    weight: int = 1  # values and levels, with aliases expanded
    height: int = 1
    _entries: dict[str, tuple["YamlNode", "YamlNode"]] | None = None

    @property
    def resolved(self) -> "YamlNode":
        return self.target or self

    @property
    def null(self) -> bool:
        return self.kind == "scalar" and not self.style and self.text in _NULL

    @property
    def merges(self) -> bool:
        return self.text == "<<" and not self.style

    def pairs(self) -> list[tuple["YamlNode", "YamlNode"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def entries(self) -> dict[str, tuple["YamlNode", "YamlNode"]]:
        """A map's keys and values by name, with those that `<<` brings in."""
        if self._entries is None:
            own: dict[str, tuple[YamlNode, YamlNode]] = {}
            merged: list[YamlNode] = []
            for key, value in self.pairs() if self.kind == "map" else ():
                sources = value.resolved.children if value.resolved.kind == "list" else [value]
                if key.merges and all(source.resolved.kind == "map" for source in sources):
                    merged += sources
                else:
                    own[key.resolved.text] = (key, value)
            self._entries = {}
            for source in reversed(merged):  # the first that has a key decides
                self._entries |= source.resolved.entries()
            self._entries |= own
        return self._entries

    def get(self, name: str) -> "YamlNode | None":
        entry = self.entries().get(name)
        return entry[1].resolved if entry else None

    def at(self, *names: str) -> "YamlNode | None":
        node: YamlNode | None = self
        for name in names:
            node = node and node.get(name)
        return node

    def text_at(self, *names: str) -> str:
        node = self.at(*names)
        return node.text.strip() if node and not node.null else ""


def decode(name: str, data: bytes) -> str:
    """UTF-8 or, after a byte order mark, UTF-16: the encodings that YAML has."""
    if len(data) > MAX_BYTES:
        raise too_large(name, None, f"{MAX_BYTES:,} bytes")
    try:
        text = data.decode(Reader(data).encoding or "utf-8").removeprefix("\ufeff")
    except ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        message = f"The file has a byte or character that isn't UTF-8 text ({error.character:#x})."
        fix = "Save the file as UTF-8, without control characters."
        raise _read_error(name, line, "file-encoding", message, fix) from None
    return _PAIR.sub(_joined, text) if _JSON.match(text) and re.search(_HALF, text) else text


def _joined(escape: re.Match[str]) -> str:
    """JSON writes an emoji as two escapes, which is the one thing of it that YAML can't read."""
    return str(json.loads(f'"{escape[1]}"')) if escape[1] else escape[0]


def parse(name: str, text: str) -> list[YamlNode]:
    """The root of each YAML document."""
    if len(_TAG_DIRECTIVE.findall(text)) > MAX_DIRECTIVES:
        raise too_large(name, None, f"{MAX_DIRECTIVES} %TAG directives")
    try:
        return list(_roots(name, text))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in (error.problem or ""):  # the scanner's limit, met by looking ahead
            raise too_large(name, None, f"{MAX_DEPTH} levels of nesting") from None
        line, message, fix = explain(text, error)
        raise _read_error(name, line, "yaml-syntax", message, fix) from None
    except (yaml.YAMLError, UnicodeError) as error:
        message = f"The text isn't valid YAML: {str(error).splitlines()[0]}."
        raise _read_error(name, None, "yaml-syntax", message, "Remove that character.") from None


def documents(root: YamlNode) -> list[tuple[tuple[str | int, ...], YamlNode]]:
    """The documents in a root, each with the steps that lead to it: arrays and Lists hold many."""
    steps: tuple[str | int, ...] = ()
    if root.text_at("kind").endswith("List") and (items := root.get("items")):
        steps, root = ("items",), items
    if root.kind == "list":
        return [((*steps, index), item.resolved) for index, item in enumerate(root.children)]
    return [] if root.null else [(steps, root)]


def label(document: YamlNode) -> str:
    return f"{document.text_at('kind')}/{document.text_at('metadata', 'name')}"


def to_data(node: YamlNode, place: Place, lines: dict[str, int], findings: list[Finding]) -> Any:
    """Plain data with scalars as text, so that 1.30 stays 1.30. Fills in `lines` on the way."""

    def walk(node: YamlNode, path: str) -> Any:
        node = node.resolved
        if len(path) > MAX_PATH:
            raise too_large(place.file, node.line, f"{MAX_PATH:,} characters in a field's path")
        if node.kind == "scalar":
            return None if node.null else node.text
        if node.kind == "list":
            lines.update({f"{path}[{i}]": item.line for i, item in enumerate(node.children)})
            return [walk(item, f"{path}[{i}]") for i, item in enumerate(node.children)]
        if node.children and node.children[0].kind == "map":  # how YAML sees {{ name }}
            return "{{ " + " ".join(node.children[0].entries()) + " }}"
        prefix = f"{path}." if path else ""
        entries = node.entries()
        lines.update({prefix + name: key.line for name, (key, _) in entries.items()})
        for key, _ in node.pairs():
            name = key.resolved.text
            if not key.merges and entries[name][0] is not key:
                message = f"{name} appears twice, on lines {key.line} and {entries[name][0].line}."
                message += " kops would silently ignore the first."
                fix = f"Merge the two into one {name}."
                findings.append((place / (prefix + name)).error("duplicate-key", message, fix))
        return {name: walk(value, prefix + name) for name, (_, value) in entries.items()}

    lines[""] = node.line
    return walk(node, "")


def too_large(name: str, line: int | None, limit: str, fix: str = "") -> ManifestError:
    message = f"The manifest exceeds the limit of {limit}."
    fix = fix or "Include only one cluster's kops documents, with fewer or smaller values."
    return _read_error(name, line, "manifest-too-large", message, fix)


def _roots(name: str, text: str) -> Iterator[YamlNode]:
    # Events rather than composed nodes: they show where aliases are, and limits stop them early.
    anchors: dict[str, tuple[YamlNode, list[YamlNode]]] = {}  # each with its aliases
    open_nodes: list[tuple[YamlNode, list[YamlNode]]] = []  # each with its children
    values = 0
    events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
    for event in events:
        start, end, line = event.start_mark.index, event.end_mark.index, event.start_mark.line + 1
        opens = closes = False
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar(name, event, start, end, line)
        elif opens := isinstance(event, yaml.CollectionStartEvent):
            is_map = isinstance(event, yaml.MappingStartEvent)
            style = "flow" if event.flow_style else ""
            node = YamlNode("map" if is_map else "list", start, end, line, style=style)
        elif closes := isinstance(event, yaml.CollectionEndEvent):
            node, children = open_nodes.pop()
            node.children, node.end = children, end if node.style else children[-1].end
            node.weight += sum(child.weight for child in children)
            node.height += max((child.height for child in children), default=0)
        elif isinstance(event, yaml.AliasEvent):
            target, aliases = anchors.get(event.anchor or "", (None, []))
            if target is None or any(target is other for other, _ in open_nodes):
                message = f"The alias *{event.anchor} has no anchor before it, or is inside it."
                fix = f"Define &{event.anchor} earlier in this document, or quote the text."
                raise _read_error(name, line, "yaml-alias", message, fix)
            node = YamlNode("alias", start, end, line, target=target)
            node.weight, node.height = target.weight, target.height
            aliases.append(node)
        else:
            anchors.clear()
            continue

        if not closes:
            values += node.weight
            if node.kind != "alias":
                values += len(event.tag or "") // 100  # a %TAG can make each of them long
                if event.anchor:
                    node.aliases = aliases = []
                    anchors[event.anchor] = node, aliases
        if values > MAX_VALUES:
            raise too_large(name, line, f"{MAX_VALUES:,} values, with aliases expanded")
        if len(open_nodes) + node.height > MAX_DEPTH:
            raise too_large(name, line, f"{MAX_DEPTH} levels of nesting")

        if opens:
            open_nodes.append((node, []))
        elif open_nodes:
            parent, siblings = open_nodes[-1]
            siblings.append(node)
            if len(siblings) > MAX_ENTRIES * (2 if parent.kind == "map" else 1):
                raise too_large(name, line, f"{MAX_ENTRIES:,} entries in a list or map")
        else:
            yield node


def _scalar(name: str, event: yaml.ScalarEvent, start: int, end: int, line: int) -> YamlNode:
    if "\0" in event.value:
        message = "A value has a NUL character, which AWS and the database can't store."
        fix = "Remove it. A binary file goes into fileAssets with isBase64: true."
        raise _read_error(name, line, "file-encoding", message, fix)
    style = event.style or ("!" if event.tag == "tag:yaml.org,2002:str" else "")
    node = YamlNode("scalar", start, end, line, event.value, style)
    node.weight += len(event.value) // 100  # so that aliases can't multiply a long text
    return node


def _read_error(name: str, line: int | None, code: str, message: str, fix: str) -> ManifestError:
    place = Place(name, lines={"": line} if line else {})
    return ManifestError(place.error(code, message, fix).about("identity"))
