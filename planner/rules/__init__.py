"""The rules that need no account: a module for each topic, with a `check` that yields findings."""

from collections.abc import Iterator

from planner.findings import Finding
from planner.manifest.limits import MAX_ERRORS
from planner.manifest.models import Manifest
from planner.rules import (
    access,
    addons,
    cluster,
    components,
    control_plane,
    endpoints,
    iam,
    instance_groups,
    labels,
    network,
    node_config,
    pod_network,
    scaling,
    volumes,
)

_TOPICS = (
    *(cluster, network, endpoints, access, control_plane, instance_groups, scaling, volumes),
    *(iam, labels, components, node_config, pod_network, addons),
)


def check_manifest(manifest: Manifest) -> Iterator[Finding]:
    errors = 0
    for finding in (finding for topic in _TOPICS for finding in topic.check(manifest)):
        errors += finding.severity == "error"
        if errors > MAX_ERRORS:
            message = f"The manifest has more than {MAX_ERRORS:,} errors. The rest aren't listed."
            fix = "Fix these, and check it again."
            yield manifest.cluster.place.error("too-many-errors", message, fix)
            return
        yield finding
