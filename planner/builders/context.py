"""What every builder works from, and the graph that it adds to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from planner import names
from planner.discovery import AccountState
from planner.engine.graph import Graph
from planner.engine.ownership import owned_tags
from planner.inventory import SeenVpc
from planner.layout import Layout
from planner.manifest.models import ClusterSpec, Manifest


@dataclass(frozen=True)
class BuildContext:
    manifest: Manifest
    state: AccountState
    layout: Layout
    vpc: SeenVpc | None  # if it exists already
    graph: Graph = field(default_factory=Graph)

    @property
    def cluster(self) -> str:
        return self.manifest.name

    @property
    def spec(self) -> ClusterSpec:
        return self.manifest.spec

    @property
    def region(self) -> str:
        return self.manifest.cluster.region or "REGION"

    @property
    def account(self) -> str:
        return self.state.inventory.account if self.state.inventory else "ACCOUNT"

    @property
    def partition(self) -> str:
        return names.partition(self.region)

    @property
    def vpc_of_another_account(self) -> bool:
        """Shared through AWS RAM, so its tags, gateways and routes are not visible here."""
        return self.vpc is not None and self.vpc.owner != self.account

    def arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.region}:{self.account}:{resource}"

    def tags(self, name: str, more: Mapping[str, str] | None = None) -> dict[str, str]:
        legacy = {names.LEGACY_TAG: self.cluster} if self.manifest.cluster.legacy_tag else {}
        return {
            **self.spec.cloud_labels,
            **(more or {}),
            "Name": name,
            **legacy,
            **owned_tags(self.cluster),
        }

    def naming_tags(self, name: str, more: Mapping[str, str] | None = None) -> dict[str, str]:
        """For kinds that have no name but their tags."""
        return self.tags(name, more) | {names.NAME_TAG: name}

    def iam_tags(self, name: str, more: Mapping[str, str] | None = None) -> dict[str, str]:
        return self.tags(name, more) | {names.REGION_TAG: self.region}
