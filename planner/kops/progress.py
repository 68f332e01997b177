"""How far kops has got with what its state store holds, told without any key."""

from collections.abc import Container, Iterator
from typing import Any

from planner.boot.versions import Version
from planner.discovery.kops import COMPLETED, KopsFacts
from planner.kops.specs import cluster_in
from planner.manifest.differences import documents
from planner.manifest.models import Manifest
from planner.manifest.report import listed
from planner.manifest.stored_form import as_stored
from planner.plans import Item, KopsState, Plan

# Of the fields that come from comparing two manifests, those that kops is sure to change in AWS.
_SEEN_IN_AWS = ("user_data", "metadata_hops", "document", "boundary", "size", "volume_type")
_KNOWN_BY_NAME = ("Role", "RolePolicy", "Volume")


def state_of(facts: KopsFacts, stored: Manifest | None) -> KopsState:
    versions = filter(None, (Version.of(one.version) for one in facts.node_configs.values()))
    oldest = min(versions, default=None)
    unknown = [name for name, one in facts.node_configs.items() if one.in_template is None]
    unread = [f"{key} can't be read. {why}" for key, why in facts.unread.items() if "/" not in key]
    if configs := [key for key in facts.unread if "/" in key]:
        unread.append(f"{listed(configs, most=2)} can't be read. {facts.unread[configs[0]]}")
    if unknown:
        unread.append(f"The user data of {listed(unknown)} has no NodeupConfigHash.")
    return KopsState(
        url=facts.url,
        files={key: data.decode(errors="replace") for key, data in facts.files.items()},
        kops_version=facts.kops_version,
        applied_version=str(oldest) if oldest else None,
        unapplied=tuple(_unapplied(facts, stored)) if stored else (),
        unread=tuple(unread),
        instances=tuple(sorted(facts.instances, key=lambda one: (one.group, one.id))),
    )


def _unapplied(facts: KopsFacts, stored: Manifest) -> Iterator[str]:
    """kops writes cluster-completed.spec first, so each group is checked on its own."""
    cluster, completed = cluster_in(documents(stored)), facts.completed
    if completed and not facts.updated_since_stored:
        ours, theirs = (
            str(side.get("metadata", {}).get("generation", 0)) for side in (cluster, completed)
        )
        if ours != theirs or _lacks("spec", cluster.get("spec"), completed["spec"]):
            yield f"{COMPLETED} is from before the Cluster was last stored."
    wanted, configs = Version.of(stored.spec.kubernetes_version), facts.node_configs
    if behind := [name for name, one in configs.items() if Version.of(one.version) != wanted]:
        yield f"New instances of {listed(behind)} don't get Kubernetes {wanted} yet."
    if stale := [name for name, one in configs.items() if one.in_template is False]:
        yield f"The launch template of {listed(stale)} doesn't have the stored node configuration."


def _lacks(path: str, stored: Any, completed: Any) -> bool:
    """kops adds to lists and to blocks, so only a single value that it has otherwise counts."""
    if isinstance(stored, dict):
        inner = completed if isinstance(completed, dict) else {}
        return any(_lacks(f"{path}.{key}", value, inner.get(key)) for key, value in stored.items())
    if isinstance(stored, list) or path in ("spec.dnsZone", "spec.kubernetesVersion"):
        return False
    return str(as_stored(path, stored)) != str(as_stored(path, completed))


def left_to_apply(
    approved: Plan, current: Plan, only: Container[str] | None = None
) -> tuple[str, ...]:
    """Why the approved edit isn't known to be applied, as sentences. Empty once it is.

    `current` is a fresh plan of what the state store holds. `only` limits the changes, by address.
    """
    if current.kops is None:
        return ("The account wasn't read.",)
    now = {item.address: item for item in current.resources}
    changes = [item for item in approved.changes if only is None or item.address in only]
    waiting = [item for item in changes if _waits(item, now.get(item.address))]
    in_files = any(setting.document.startswith("Cluster/") for setting in approved.settings)
    return (
        *current.kops.unapplied,
        *(current.kops.unread if in_files or approved.replaces_nodes else ()),
        *(f"{item.label} {item.name} isn't {item.action}d yet." for item in waiting),
    )


def _waits(change: Item, now: Item | None) -> bool:
    if change.action == "delete":
        return bool(now and now.id)
    if change.action != "update":
        return now.action == change.action if now else change.kind in _KNOWN_BY_NAME
    if now is None:
        return False
    differing = {field.name for field in now.fields}
    return any(
        field.name in differing
        or (field.name in _SEEN_IN_AWS and now.values.get(field.name) == field.before)
        for field in change.fields
    )
