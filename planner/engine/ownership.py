"""Who owns a resource. No other module of the planner interprets the ownership tags."""

from collections.abc import Container, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING

from planner.engine.fields import Tags
from planner.names import (
    CLUSTER_TAG_PREFIX,
    CNI_DESCRIPTIONS,
    CONTROLLER_CLUSTER_TAGS,
    LEGACY_TAG,
    MANAGED_TAG,
    NAME_TAG,
    REGION_TAG,
    cluster_tag,
    has_controller_tag,
)
from planner.plans import Maker

if TYPE_CHECKING:
    from planner.engine.resource import Found, Resource


class Owner(Enum):
    OURS = auto()
    ADDED = auto()  # by someone else, inside a resource of ours: a route, a role's policy
    KUBERNETES = auto()
    OTHER_TOOL = auto()
    OTHER_REGION = auto()  # an IAM resource of a cluster of the same name elsewhere
    NEIGHBOUR = auto()


OF_THE_CLUSTER = (Owner.OURS, Owner.ADDED, Owner.KUBERNETES, Owner.OTHER_TOOL)
MAKERS: dict[Owner, Maker] = {
    Owner.OURS: "sheerplan",
    Owner.KUBERNETES: "kubernetes",
    Owner.OTHER_TOOL: "another tool",
}
DESTROY_REFUSED = "Another tool built the cluster, so Sheerplan refuses to destroy it."


def classify(
    found: "Found[Resource]",
    cluster: str,
    region: str,
    claims: Container[str],
    named: Container[str] = (),
) -> Owner:
    """What the manifest names by ID is kept, even if its tags would have a destroy delete it."""
    owner = _by_tags(found, cluster, region, claims)
    by_destroy_only = owner is Owner.KUBERNETES or (owner is Owner.OURS and found.destroy_only)
    return Owner.NEIGHBOUR if by_destroy_only and found.id in named else owner


def _by_tags(found: "Found[Resource]", cluster: str, region: str, claims: Container[str]) -> Owner:
    """The legacy KubernetesCluster tag decides nothing."""
    tags = found.tags
    value = tags.get(cluster_tag(cluster))
    if value == "owned" and tags.get(REGION_TAG, region) != region:
        return Owner.OTHER_REGION
    if value == "owned" and owners(tags) != [cluster]:
        return Owner.NEIGHBOUR
    if value == "owned" and tags.get(MANAGED_TAG) == "true":
        unclaimed = found.claimable and found.resource.address not in claims
        return Owner.ADDED if unclaimed else Owner.OURS
    if value == "owned":
        return Owner.KUBERNETES if _has_controller_marker(found) else Owner.OTHER_TOOL
    if found.claimable and found.resource.address in claims:
        return Owner.OURS
    created = _tagged_by_controller(tags, cluster, found.aws_name)
    return Owner.KUBERNETES if created and not value and not owners(tags) else Owner.NEIGHBOUR


def _tagged_by_controller(tags: Tags, cluster: str, aws_name: str = "") -> bool:
    """The tag that names the cluster needs a second sign, since users set it too."""
    return any(
        aws_name.startswith(CNI_DESCRIPTIONS) or any(key.startswith(own_tags) for key in tags)
        for cluster_key, own_tags in CONTROLLER_CLUSTER_TAGS.items()
        if tags.get(cluster_key) == cluster
    )


def lost_cluster_tag(tags: Tags) -> bool:
    """Sheerplan created it, and no cluster owns it now."""
    return (MANAGED_TAG in tags or NAME_TAG in tags) and not owners(tags)


def shared_tags(cluster: str) -> dict[str, str]:
    return {cluster_tag(cluster): "shared"}


def rule_users(tags: Tags) -> frozenset[str] | None:
    """The clusters that need a security group rule. None unless Sheerplan created it."""
    return frozenset(cluster_tags(tags)) if tags.get(MANAGED_TAG) == "true" else None


def owned_tags(cluster: str) -> dict[str, str]:
    return {cluster_tag(cluster): "owned", MANAGED_TAG: "true"}


def is_owned(tags: Tags, cluster: str) -> bool:
    """Whoever created it. Only `classify` can say whether Sheerplan may change it."""
    return tags.get(cluster_tag(cluster)) == "owned"


def is_from_manifest(tags: Tags, cluster: str) -> bool:
    """Owned by the cluster and not created by a controller, so a manifest may describe it."""
    return is_owned(tags, cluster) and (MANAGED_TAG in tags or not has_controller_tag(tags))


def created_by_controller(found: "Found[Resource]") -> bool:
    return _has_controller_marker(found) and MANAGED_TAG not in found.tags


def _has_controller_marker(found: "Found[Resource]") -> bool:
    return found.aws_name.startswith("k8s-elb-") or has_controller_tag(found.tags)


def may_delete(owner: Owner) -> bool:
    return owner in (Owner.OURS, Owner.ADDED, Owner.KUBERNETES)


def may_update(found: "Found[Resource]", owner: Owner) -> bool:
    if owner in (Owner.OTHER_TOOL, Owner.OTHER_REGION):
        return False
    return owner in (Owner.OURS, Owner.ADDED) or found.claimable


def cluster_tags(tags: Tags) -> dict[str, str]:
    """Each cluster that has tagged the resource, with "owned" or "shared"."""
    return {
        key.removeprefix(CLUSTER_TAG_PREFIX): value
        for key, value in sorted(tags.items())
        if key.startswith(CLUSTER_TAG_PREFIX) and value in ("owned", "shared")
    }


def owners(tags: Tags) -> list[str]:
    return [cluster for cluster, value in cluster_tags(tags).items() if value == "owned"]


def conflicts(tags: Tags) -> Iterator[str]:
    owned_by, legacy = owners(tags), tags.get(LEGACY_TAG)
    if len(owned_by) > 1:
        yield f"Two owners: {' and '.join(owned_by)}."
    if legacy and legacy not in owned_by:
        value = cluster_tags(tags).get(legacy)
        says = f"its {cluster_tag(legacy)} tag says {value}" if value else "no owned tag agrees"
        yield f"{LEGACY_TAG} names {legacy}, but {says}. Older tools may read that as ownership."


def reason(owner: Owner, tags: Tags, cluster: str) -> str:
    """Why a destroy would or wouldn't delete it."""
    tag = cluster_tag(cluster)
    match owner:
        case Owner.OURS if tags.get(MANAGED_TAG) == "true":
            return f"Tagged {tag}=owned and {MANAGED_TAG}=true."
        case Owner.OURS:
            return "Sheerplan added it, and recorded that in claims.json."
        case Owner.ADDED:
            return "Someone added it to a resource of this cluster; it is deleted only with that."
        case Owner.KUBERNETES:
            return "One of the cluster's controllers created it, and tagged it for this cluster."
        case Owner.OTHER_TOOL:
            return f"Tagged {tag}=owned without {MANAGED_TAG}, so another tool built it."
        case Owner.OTHER_REGION:
            return f"Tagged {REGION_TAG}={tags[REGION_TAG]}, so it belongs to another region."
    if others := [name for name in owners(tags) if name != cluster]:
        return f"Tagged {cluster_tag(others[0])}=owned."
    if is_owned(tags, cluster) or (tag not in tags and _tagged_by_controller(tags, cluster)):
        return "The manifest names it by ID."
    return f"Tagged {tag}=shared." if tags.get(tag) == "shared" else f"Not tagged {tag}=owned."
