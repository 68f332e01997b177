"""A manifest as plain data, which choices are written into and read from."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, count
from typing import Any

from planner.findings import Edit, Finding, Place
from planner.manifest import syntax
from planner.manifest.editor import edit
from planner.manifest.identity import CLUSTER_LABEL
from planner.manifest.reader import API_VERSIONS, ManifestError, Source, read
from planner.manifest.rendering import document_text, literal
from planner.manifest.schema import KINDS
from planner.names import as_choice

YamlMap = dict[str, Any]


@dataclass
class ManifestTree:
    documents: list[YamlMap]
    # Each document that was read, as it was then and as it is now.
    _read: list[tuple[YamlMap, YamlMap]] = field(default_factory=list)

    @classmethod
    def blank(cls) -> "ManifestTree":
        return cls([{"apiVersion": API_VERSIONS[0], "kind": "Cluster", "metadata": {}, "spec": {}}])

    @classmethod
    def of(cls, manifest: str) -> "ManifestTree":
        documents, errors = _documents(manifest)
        if errors:
            raise ManifestError(*errors)
        both = [(document, _copy(document)) for document in documents]
        return cls([now for _, now in both], both)

    def spliced_into(self, manifest: str) -> str:
        """The text that this tree was read from, changed only where the tree has changed."""
        self._check_size()
        present = {id(document) for document in self.documents}
        edits = [
            Edit(_label(then), "", now if id(now) in present else None)
            for then, now in self._read
            if now != then or id(now) not in present
        ]
        known = {id(document) for _, document in self._read}
        edits += [Edit(_label(d), "", d) for d in self.documents if id(d) not in known]
        # An edit finds its document by kind and name, so it would overwrite a namesake.
        labels = Counter(map(_label, self.documents)) | Counter(_label(d) for d, _ in self._read)
        if shared := next((each.document for each in edits if labels[each.document] > 1), None):
            message, fix = f"Two documents would be {shared}.", "Rename or remove one in the YAML."
            raise ManifestError(Place(document=shared).error("edit-failed", message, fix))
        return edit(manifest, edits)

    def dump(self) -> str:
        self._check_size()
        return "---\n".join(map(document_text, self.documents))

    def _check_size(self) -> None:
        """A choice goes into every instance group, so a few of them can make a huge manifest."""
        waiting: list[Any] = [self.documents]
        values = characters = 0
        while waiting:
            value = waiting.pop()
            if isinstance(value, dict | list):
                waiting += [*value, *value.values()] if isinstance(value, dict) else value
            values, characters = values + 1, characters + len(scalar(value))
            if values > syntax.MAX_VALUES:
                raise syntax.too_large("", None, f"{syntax.MAX_VALUES:,} values")
            if characters > syntax.MAX_BYTES:
                raise syntax.too_large("", None, f"{syntax.MAX_BYTES:,} bytes")

    def of_kind(self, kind: str) -> list[YamlMap]:
        return [document for document in self.documents if document.get("kind") == kind]

    @property
    def cluster(self) -> YamlMap:
        return next(document for document in self.documents if document.get("kind") == "Cluster")

    @property
    def name(self) -> str:
        return name_of(self.cluster)

    @property
    def spec(self) -> YamlMap:
        return branch(self.cluster, "spec")

    @property
    def subnets(self) -> list[YamlMap]:
        return entries(self.spec, "subnets")

    def groups(self, role: str) -> list[YamlMap]:
        return [group for group in self.of_kind("InstanceGroup") if role_of(group) == role]

    def zones_of(self, group: YamlMap) -> tuple[str, ...]:
        zones = {text(subnet, "name"): zone_of(subnet) for subnet in self.subnets}
        return tuple(dict.fromkeys(filter(None, map(zones.get, words(group, "spec.subnets")))))

    def add(self, kind: str, name: str, spec: YamlMap) -> None:
        metadata = {"name": name, "labels": {CLUSTER_LABEL: self.name}}
        document = {"apiVersion": API_VERSIONS[0], "kind": kind, "metadata": metadata, "spec": spec}
        self.documents.append(document)

    def free_name(self, name: str) -> str:
        """For a new instance group: `name`, with a number if one of any role has it."""
        taken = {name_of(group).lower() for group in self.of_kind("InstanceGroup")}
        names = chain([name], (f"{name}-{index}" for index in count(1)))
        return next(each for each in names if each not in taken)

    def remove(self, document: YamlMap) -> None:
        self.documents = [other for other in self.documents if other is not document]


@lru_cache(maxsize=4)  # at each keystroke the wizard starts from the same text, more than once
def _documents(manifest: str) -> tuple[tuple[YamlMap, ...], tuple[Finding, ...]]:
    """The documents, or else the findings that say why there is no cluster."""
    reading = read([Source("", manifest.encode())])  # also bounds its size and aliases
    if reading.manifest is None:
        return (), reading.findings
    roots = syntax.parse("", syntax.decode("", manifest.encode()))
    documents = (literal(node) for root in roots for _, node in syntax.documents(root))
    return tuple(document for document in documents if get(document, "kind") in KINDS), ()


def _copy(value: Any) -> Any:
    """Many times quicker than `deepcopy`, which would rebuild each `PlainScalar`."""
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _label(document: YamlMap) -> str:
    return f"{text(document, 'kind')}/{name_of(document)}"


def name_of(document: YamlMap) -> str:
    return text(document, "metadata.name")


def role_of(group: YamlMap) -> str:
    return as_choice(text(group, "spec.role")).capitalize()


def zone_of(subnet: YamlMap) -> str:
    return text(subnet, "zone").strip().lower()


def type_of(subnet: YamlMap) -> str:
    """In any spelling that the reader takes."""
    return as_choice(text(subnet, "type")).capitalize().replace("Dualstack", "DualStack")


def get(data: Any, path: str) -> Any:
    """None wherever the manifest lacks the path or has something of another shape."""
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def scalar(value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def text(data: Any, path: str) -> str:
    return scalar(get(data, path))


def number(data: Any, path: str) -> int | None:
    found = re.fullmatch(r"([-+]?[0-9]{1,18})(\.0+)?", text(data, path).strip())
    return int(found[1]) if found else None


def switch(data: Any, path: str) -> bool | None:
    found = text(data, path).lower()
    return found in syntax.TRUE if found else None


def words(data: Any, path: str) -> tuple[str, ...]:
    found = get(data, path)
    return tuple(map(scalar, found)) if isinstance(found, list) else ()


def pairs(data: Any, path: str) -> dict[str, str]:
    found = get(data, path)
    return {key: scalar(value) for key, value in found.items()} if isinstance(found, dict) else {}


def entries(data: Any, path: str) -> list[YamlMap]:
    found = get(data, path)
    return [entry for entry in found if isinstance(entry, dict)] if isinstance(found, list) else []


def branch(data: YamlMap, key: str) -> YamlMap:
    if not isinstance(data.get(key), dict):
        data[key] = {}
    found: YamlMap = data[key]
    return found


def put(data: YamlMap, key: str, value: Any) -> None:
    """Set a key, or remove it if the value is None or ""."""
    if value is None or value == "":
        data.pop(key, None)
    else:
        data[key] = value


def merge(data: YamlMap, before: YamlMap, after: YamlMap, *, top: bool = True) -> None:
    """Apply to `data` what differs between two sets of settings, and nothing else.

    A removed mapping, such as a load balancer, takes the user's fields with it. The spec's own
    sections, such as `kubelet`, the feature gates and the bastion lose only our settings.
    """
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        if isinstance(new, dict):
            merge(branch(data, key), old or {}, new, top=False)
        elif isinstance(old, dict) and (top or key in ("featureGates", "bastion")):
            merge(branch(data, key), old, {}, top=False)
            put(data, key, data[key] or None)
        elif new is None:
            data.pop(key, None)
        else:
            data[key] = _copy(new)
