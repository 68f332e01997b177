"""One `kops update cluster`: it makes each change, or lists it for the preview."""

import difflib
import random
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from clusters.sandbox.kops.store import Clients, Document, Folder

CREATE, MODIFY = "Will create resources:", "Will modify resources:"
PRUNE = "Items will be deleted only when the --prune flag is specified:"


class Cloud:
    def __init__(self, aws: Clients, cluster: Document, *, writes: bool, prunes: bool) -> None:
        self.aws, self.writes, self.prunes = aws, writes, prunes
        self.name: str = cluster["metadata"]["name"]
        self.spec: Document = cluster["spec"]
        self.base, self.ec2 = Folder(aws, self.spec["configBase"]), aws("ec2")
        self.ids: dict[str, str] = {}  # by "Kind/name"
        self._sections: dict[str, list[str]] = defaultdict(list)

    def tags(self, name: str, **more: str) -> list[dict[str, str]]:
        own = {"KubernetesCluster": self.name, f"kubernetes.io/cluster/{self.name}": "owned"}
        every = self.spec.get("cloudLabels", {}) | more | own | {"Name": name}
        return [{"Key": key, "Value": value} for key, value in every.items()]

    def tagged(self, resource_type: str, name: str, **more: str) -> dict[str, Any]:
        tags = self.tags(name, **more)
        return {"TagSpecifications": [{"ResourceType": resource_type, "Tags": tags}]}

    def find(self, what: str, name: str) -> Document:
        """The EC2 resource with this Name tag, as in find("subnets", NAME); empty if none."""
        reply = getattr(self.ec2, f"describe_{what}")()
        rows = next(value for value in reply.values() if isinstance(value, list))
        named = (row for row in rows if {"Key": "Name", "Value": name} in row.get("Tags", ()))
        return next((row for row in named if row.get("State") != "deleted"), {})

    def has_machine_type(self, name: str) -> bool:
        try:
            return bool(self.ec2.describe_instance_types(InstanceTypes=[name])["InstanceTypes"])
        except self.ec2.exceptions.ClientError:
            return False

    def ensure(
        self, address: str, found: str | None, create: Callable[[], Any], **fields: Any
    ) -> str:
        """Returns its ID, which is empty in a preview of its creation."""
        if not found and self.writes:
            found = str(create())
        elif not found:
            lines = (f"  \t{name:20}\t{_shown(value)}\n" for name, value in fields.items())
            self._sections[CREATE].append(f"  {address}\n{''.join(lines)}\n")
        return self.ids.setdefault(address, found or "")

    def modify(
        self, address: str, had: Document, wanted: Document, update: Callable[[], Any]
    ) -> None:
        changed = [name for name in wanted if had[name] != wanted[name]]
        if changed and self.writes:
            update()
        elif changed:
            lines = (_change(name, had[name], wanted[name]) for name in changed)
            self._sections[MODIFY].append(f"  {address}\n{''.join(lines)}\n")

    def prune(self, kind: str, item: str, delete: Callable[[], Any]) -> None:
        if self.writes and self.prunes:
            delete()
        self._sections[PRUNE].append(f"  {kind:20} {item}\n")

    def ensure_file(self, name: str, key: str, text: str) -> None:
        address, had = f"ManagedFile/{name}", self.base.read(key)
        self.ensure(address, had and key, lambda: self.base.write(key, text), Location=key)
        if had:
            sides = ({"Contents": side.rstrip("\n") + "\n"} for side in (had, text))
            self.modify(address, next(sides), next(sides), lambda: self.base.write(key, text))

    def preview(self) -> str:
        if not self._sections:
            return "No changes need to be applied\n"
        random.shuffle(self._sections[PRUNE])  # as kops does, by way of Go's maps
        parts = [
            f"{heading}\n{''.join(entries if heading == PRUNE else sorted(entries))}"
            for heading in (CREATE, MODIFY, PRUNE)
            if (entries := self._sections[heading])
        ]
        return f"{''.join(parts).rstrip(chr(10))}\n\nMust specify --yes to apply changes\n"


def _shown(value: Any) -> str:
    if not isinstance(value, list):
        return str(value)
    pairs = [f"{tag['Key']}: {tag['Value']}" for tag in value]
    return f"{{{', '.join(random.sample(pairs, len(pairs)))}}}"


def _change(name: str, before: Any, after: Any) -> str:
    if "\n" not in f"{before}{after}":
        return f"  \t{name:20}\t {_shown(before)} -> {_shown(after)}\n"
    diff = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm=""))
    lines = ["..." if line[0] == "@" else f"{line[0]} {line[1:]}" for line in diff[2:]]
    return f"  \t{name:20}\n" + "".join(f"  \t{'':20}\t{line}\n" for line in [*lines, ""])
