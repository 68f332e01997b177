"""Whose each tagged resource is, and what about its tags needs a look."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from planner.api import Claim, Inventory, TaggedResource


@dataclass(frozen=True)
class Known:
    """A cluster that Sheerplan has, or had."""

    pk: int
    gone: bool  # destroyed before the account was read


@dataclass(frozen=True)
class Row:
    account: str
    region: str
    resource: TaggedResource
    claims: list[tuple[Claim, Known | None]]
    leftovers: list[str]

    @property
    def flags(self) -> list[str]:
        return [*self.resource.conflicts, *self.leftovers]

    @property
    def owner(self) -> str:
        return next((c.cluster for c in self.resource.claims if c.ownership == "owned"), "")

    @property
    def text(self) -> str:
        it = self.resource
        clusters = " ".join(claim.cluster for claim in it.claims)
        return f"{it.label} {it.name} {it.id} {clusters} {it.legacy_cluster or ''}".lower()


def report(account: str, inventory: Inventory, known: Mapping[str, Known]) -> Iterable[Row]:
    # What Kubernetes made, and tags on shared things, outlive a cluster that was deleted elsewhere.
    standing = {
        claim.cluster
        for resource in inventory.tagged
        for claim in resource.claims
        if claim.ownership == "owned" and claim.made_by != "kubernetes"
    }
    for resource in inventory.tagged:
        leftovers = []
        for claim in resource.claims:
            cluster = known.get(claim.cluster)
            what = "Left over from" if claim.ownership == "owned" else "Still tagged for"
            if cluster and cluster.gone:
                leftovers.append(f"{what} {claim.cluster}, which was destroyed.")
            elif not cluster and claim.cluster not in standing:
                leftovers.append(
                    f"{what} {claim.cluster}, which seems gone: it has no machines here."
                )
        claims = [(claim, known.get(claim.cluster)) for claim in resource.claims]
        yield Row(account, inventory.region, resource, claims, leftovers)
