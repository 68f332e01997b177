"""The objects that instances read: a few resources and calls, whatever the number of groups."""

import base64
import gzip
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from hashlib import md5
from typing import Any, Self

from planner.aws.reader import filters, tag_map
from planner.boot.addons import OWN_NAMES, UNINSTALLING
from planner.boot.node.codec import FORMAT, encode
from planner.boot.node.settings import BALANCER, CONTROL_PLANE, NODES, SHARED, Balancer
from planner.boot.versions import Version
from planner.engine.fields import InPlace, Json, NotCompared
from planner.engine.resource import DiscoveryContext, Found, Ref, WriteContext
from planner.kinds.boot.base import INDEX, StoredObjects, document, found, listing, place_in
from planner.kinds.ec2.launch_templates import GZIP_MAGIC, LaunchTemplate
from planner.kinds.elb.load_balancers import LoadBalancer, describe_nlb, load_balancer_rows
from planner.names import cluster_tag
from planner.plans import Risk

HASHED = re.compile(rf"(?:{CONTROL_PLANE}|{NODES})[0-9a-f]{{64}}\.(?:json|zip)")
DISRUPTIVE = {
    "networking.": "Existing Services and pods keep their old addresses and names, and fail.",
    "apiServer --service-account-issuer=": "Service account tokens fail until their pods restart.",
}
LAUNCHED_FROM = "aws:ec2launchtemplate:"


def as_json(value: Any) -> Json:
    return Json(json.dumps(value, sort_keys=True, separators=(",", ":")))


@dataclass(frozen=True, kw_only=True)
class InstanceSettings(StoredObjects, stored_name="InstanceSettings"):
    """The service and each group's settings, named by hash, and an index that describes them."""

    settings: InPlace[frozenset[str]]  # in words, so that a plan can show what changes
    objects: InPlace[frozenset[str]]
    cluster: NotCompared[str] = ""
    contents: NotCompared[Mapping[str, bytes]] = field(default_factory=dict, repr=False)
    # By instance group.
    cloud_configs: NotCompared[Mapping[str, dict[str, Any]]] = field(default_factory=dict)
    # Every hashed object, those of old launch template versions too.
    stored: NotCompared[frozenset[str]] = frozenset()

    label = "Instance settings"
    reads = f"{StoredObjects.reads} ec2:DescribeInstances ec2:DescribeLaunchTemplateVersions"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        reads: list[Callable[[], Any]] = [lambda: document(ctx, INDEX), lambda: listing(ctx)]
        index, keys = ctx.aws.map(lambda read: read(), reads)
        if isinstance(index, dict):
            stored = frozenset(filter(HASHED.fullmatch, keys or ()))
            resource = cls(
                name=INDEX,
                settings=_texts(index.get("settings")),
                objects=_texts(index.get("objects")) & stored,
                stored=stored,
                **place_in(ctx),
            )
            yield found(ctx, resource)

    def create(self, ctx: WriteContext) -> str:
        self.update(ctx, self.name, replace(self, objects=frozenset()))
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        reader = ctx.aws.reader.fresh()
        reader.map(lambda key: self.put(ctx, key, self.contents[key]), self.objects - old.stored)
        if spare := old.stored - old.objects - self.objects:
            in_use = _named_by_templates(DiscoveryContext(reader, self.cluster))
            reader.map(lambda key: self.remove(ctx, key), spare - in_use)
        index = {
            "format": FORMAT,
            "cluster": self.cluster,
            "settings": sorted(self.settings),
            "objects": sorted(self.objects),
        }
        self.put(ctx, INDEX, json.dumps(index, indent=1).encode())

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.reader.map(lambda key: self.remove(ctx, key), self.stored)
        self.remove(ctx, INDEX)

    def summary(self) -> str:
        return "what each instance group boots with"

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        changed = {line.partition(": ")[2] for line in old.settings} if old and new else set()
        changed ^= {line.partition(": ")[2] for line in new.settings} if old and new else set()
        for start, text in DISRUPTIVE.items():
            if any(line.startswith(start) for line in changed):
                yield Risk(topic="downtime", text=text)


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(StoredObjects, stored_name="ClusterSettings"):
    """What the control plane reconciles while it runs, so a change replaces no instance."""

    settings: InPlace[Json]

    label = "Add-ons and labels"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        if (stored := document(ctx, SHARED)) is not None:
            yield found(ctx, cls(name=SHARED, settings=as_json(stored), **place_in(ctx)))

    def create(self, ctx: WriteContext) -> str:
        self.put(ctx, SHARED, self.settings.encode())
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        self.create(ctx)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        self.remove(ctx, SHARED)

    def summary(self) -> str:
        return ", ".join(sorted(self.addons))

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        before, after = (side.addons if side else {} for side in (old, new))
        for name in sorted(before.keys() - after.keys()) if new else ():
            text = f"The add-on {name} keeps running, with no updates, until you uninstall it."
            if name in UNINSTALLING:
                text = f"The control plane uninstalls {name}. {UNINSTALLING[name]}"
            yield Risk(topic="nodes", text=text)
        for name, addon in sorted(after.items()):
            if name not in OWN_NAMES and addon != before.get(name):
                chart = addon.get("chart") or {}
                source = "/".join(filter(None, (chart.get("repository"), chart.get("name"))))
                text = f"Helm installs {source} {chart.get('version')} as a cluster administrator."
                yield Risk(topic="access", text=text)
            elif old and name in UNINSTALLING and name not in before:
                text = f"If you installed {name} yourself, remove that first, or both may run."
                yield Risk(topic="nodes", text=text)

    @property
    def version(self) -> str:
        return str(json.loads(self.settings).get("version", ""))

    @property
    def addons(self) -> dict[str, dict[str, Any]]:
        addons = json.loads(self.settings).get("addons")
        listed = addons if isinstance(addons, list) else []
        return {str(addon.get("name")): addon for addon in listed if isinstance(addon, dict)}

    @property
    def kubernetes_and_cilium(self) -> tuple[Version, Version] | None:
        """Their versions, if it has Cilium."""
        chart = self.addons.get("cilium", {}).get("chart")
        cilium = Version.of(str(chart.get("version"))) if isinstance(chart, dict) else None
        kubernetes = Version.of(self.version)
        return (kubernetes, cilium) if kubernetes and cilium else None


@dataclass(frozen=True, kw_only=True)
class LoadBalancerName(StoredObjects, stored_name="BalancerName"):
    """The API's certificate needs this name, which AWS chooses. The control plane waits for it."""

    balancer: InPlace[Ref[LoadBalancer] | str]

    label = "API address"
    foundation = False

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        if (etag := listing(ctx).get(BALANCER)) is not None:
            rows = load_balancer_rows(ctx)
            arns = {row["DNSName"]: row["LoadBalancerArn"] for row, _ in rows}
            host = _host_with(etag, (row["DNSName"] for row, tags in rows if ctx.is_owned(tags)))
            host = host or str((document(ctx, BALANCER) or {}).get("dns_name", ""))
            lb = LoadBalancer.with_id(arns[host]) if host in arns else host
            yield found(ctx, cls(name=BALANCER, balancer=lb, **place_in(ctx)))

    def create(self, ctx: WriteContext) -> str:
        assert isinstance(self.balancer, Ref)
        arn = ctx.id(self.balancer)
        ctx.aws.wait_until(lambda: bool(describe_nlb(ctx, arn)), "the load balancer's DNS name")
        self.put(ctx, BALANCER, encode(Balancer(dns_name=describe_nlb(ctx, arn)["DNSName"])))
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        self.create(ctx)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        self.remove(ctx, BALANCER)

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and new:
            text = (
                "The API's certificate names the new load balancer only after a rolling update of "
                "the control plane."
            )
            yield Risk(topic="nodes", text=text)


def _host_with(etag: str, hosts: Iterable[str]) -> str | None:
    """Saves reading the object. Its ETag is the MD5 of its bytes, unless KMS encrypts it."""
    digests = {
        md5(encode(Balancer(dns_name=h)), usedforsecurity=False).hexdigest(): h for h in hosts
    }
    return digests.get(etag)


def _texts(value: Any) -> frozenset[str]:
    return frozenset(map(str, value)) if isinstance(value, list) else frozenset()


def _named_by_templates(ctx: DiscoveryContext) -> set[str]:
    """The keys in each template's newest version, and in each version that an instance has."""
    aws = ctx.aws
    texts = [template.resource.user_data for template in LaunchTemplate.discover(ctx)]
    ours = filters({f"tag:{cluster_tag(ctx.cluster)}": ["owned"]})
    versions = set()
    for reservation in aws.read("ec2", "describe_instances", Filters=ours)["Reservations"]:
        for row in reservation["Instances"]:
            tags = tag_map(row.get("Tags"))
            if row["State"]["Name"] != "terminated" and f"{LAUNCHED_FROM}id" in tags:
                versions.add((tags[f"{LAUNCHED_FROM}id"], tags[f"{LAUNCHED_FROM}version"]))

    def user_data(version: tuple[str, str]) -> str:
        asked = {"LaunchTemplateId": version[0], "Versions": [version[1]]}
        reply = aws.find("ec2", "describe_launch_template_versions", **asked) or {}
        row: dict[str, Any] = next(iter(reply.get("LaunchTemplateVersions", [])), {})
        data = base64.b64decode(row.get("LaunchTemplateData", {}).get("UserData", ""))
        return (gzip.decompress(data) if data.startswith(GZIP_MAGIC) else data).decode("latin-1")

    return {key for text in [*texts, *aws.map(user_data, versions)] for key in HASHED.findall(text)}
