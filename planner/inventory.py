"""What an account has in one region, as data: for pickers, address maps and ownership reports."""

from collections.abc import Mapping, Sized
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict

from planner.findings import Finding
from planner.formats import readable_up_to

FORMAT = 1


class Seen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class SeenSubnet(Seen):
    id: str
    name: str = ""
    zone: str
    cidr: str | None = None
    ipv6_cidr: str | None = None
    free_addresses: int | None = None
    # Target of its default route ("igw-...", "nat-..."); "" if it has none, None if not visible.
    egress: str | None = None
    tags: Mapping[str, str] = {}

    @property
    def public(self) -> bool:
        return (self.egress or "").startswith("igw-")


class SeenVpc(Seen):
    id: str
    name: str = ""
    cidrs: tuple[str, ...]  # the first is the primary CIDR block
    ipv6_cidr: str | None = None
    owner: str  # differs from Inventory.account if another account shares it
    internet_gateway: str | None = None
    subnets: tuple[SeenSubnet, ...] = ()
    tags: Mapping[str, str] = {}


class SeenZone(Seen):
    id: str
    name: str  # without the final dot
    private: bool


class SeenPrefixList(Seen):
    id: str
    name: str
    family: Literal["IPv4", "IPv6"]
    weight: int  # how many of a security group's rules it takes


class Claim(Seen):
    """One cluster's tag on a resource."""

    cluster: str
    ownership: Literal["owned", "shared"]
    made_by: Literal["sheerplan", "kubernetes", "another tool", "someone else"]
    deleted_by_destroy: bool
    reason: str  # names the tag that decides


class TaggedResource(Seen):
    label: str
    name: str
    id: str
    claims: tuple[Claim, ...]
    legacy_cluster: str | None = None  # the KubernetesCluster tag
    conflicts: tuple[str, ...] = ()  # two owners, or a legacy tag that disagrees; in words
    group: str | None = None  # of an instance: its Auto Scaling group


class SeenImage(Seen):
    id: str
    name: str
    owner: str
    created: datetime | None = None

    def is_newer_build_of(self, other: "SeenImage") -> bool:
        """Canonical's names differ only in the date at their end."""
        series = {(image.owner, image.name.rpartition("-")[0]) for image in (self, other)}
        return len(series) == 1 and self.name > other.name


class Inventory(Seen):
    format: Annotated[int, readable_up_to(FORMAT, "scan")] = FORMAT
    account: str
    region: str
    zones: tuple[str, ...] = ()  # availability zones
    vpcs: tuple[SeenVpc, ...] = ()
    hosted_zones: tuple[SeenZone, ...] = ()
    prefix_lists: tuple[SeenPrefixList, ...] = ()
    newest_images: tuple[SeenImage, ...] = ()  # of Ubuntu 24.04; only a scan reads them
    tagged: tuple[TaggedResource, ...] = ()  # everything that carries a cluster's tag
    unread: tuple[Finding, ...] = ()  # what couldn't be read, and the IAM action that it takes

    def is_unknown(self, listing: Sized) -> bool:
        """Of one of its lists: a read that fails leaves it empty, which then isn't "none"."""
        return bool(self.unread) and not listing

    def vpc(self, vpc_id: str | None) -> SeenVpc | None:
        return next((vpc for vpc in self.vpcs if vpc.id == vpc_id), None)
