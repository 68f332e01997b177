"""Draining nodes by eviction, which respects PodDisruptionBudgets."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import quote

from planner.operations.context import OperationContext, TimedOutError, duration, first_few
from planner.operations.kubernetes import ApiStatusError, Json, KubernetesError, UnreachableError
from planner.operations.target import Target, sanitize
from planner.operations.validation import UNFINISHED, is_ready, pod_name

TAINT = {"key": "sheerplan/scheduled-for-update", "effect": "PreferNoSchedule"}
NO_TRAFFIC = "node.kubernetes.io/exclude-from-external-load-balancers"
MIRROR = "kubernetes.io/config.mirror"
STAYS = "The node stays cordoned until you run this again, or uncordon it."


def taint_nodes(ctx: OperationContext, nodes: Iterable[Json]) -> None:
    """Keep evicted pods off the nodes that go next. It only saves moves, so it may fail."""
    for node in nodes:
        taints = node["spec"].get("taints") or []
        if not any(taint["key"] == TAINT["key"] for taint in taints):
            unchanged = {"resourceVersion": node["metadata"]["resourceVersion"]}
            patch = {"metadata": unchanged, "spec": {"taints": [*taints, TAINT]}}
            with suppress(KubernetesError):
                ctx.write_kubernetes("PATCH", _path(node), patch)


def delete_node(ctx: OperationContext, node: Json) -> None:
    """The cloud controller does this too, but later; a single control-plane node's API is gone."""
    with suppress(KubernetesError):
        ctx.write_kubernetes("DELETE", _path(node))


def drain(ctx: OperationContext, nodes: Sequence[Json]) -> None:
    refusals: list[str] = []
    cordon = {"metadata": {"labels": {NO_TRAFFIC: ""}}, "spec": {"unschedulable": True}}
    uncordoned = list(nodes)
    first_seen: dict[str, set[str]] = {}

    def staying(_: Target) -> str:
        refusals.clear()
        try:
            while uncordoned:
                with _unless_gone():
                    ctx.write_kubernetes("PATCH", _path(uncordoned[-1]), cordon)
                uncordoned.pop()
            left = [
                text
                for node in nodes
                for text in _evict_all(ctx, _pods(ctx, node, first_seen), node, refusals)
            ]
        except UnreachableError as error:
            return f"Kubernetes: {error}"
        return f"the drain: {first_few([*refusals, *left])}" if refusals or left else ""

    try:
        fix = f"Find out why the pods can't be evicted. {STAYS}"
        ctx.wait(staying, fix, ctx.timeouts.drain)
    except TimedOutError:
        if not refusals:
            raise
        raise KubernetesError(
            "DisruptionBudget",
            f"{first_few(refusals)} The drain stopped after {duration(ctx.timeouts.drain)}.",
            fix=f"Add replicas or relax the PodDisruptionBudget. {STAYS}",
        ) from None


def _pods(ctx: OperationContext, node: Json, first_seen: dict[str, set[str]]) -> list[Json]:
    """Only those that it had after the cordon: a pod that tolerates that may come back for good."""
    name = node["metadata"]["name"]
    selector = f"spec.nodeName={name},{UNFINISHED}"
    pods = list(filter(_evictable, ctx.kubernetes.items("/api/v1/pods", fieldSelector=selector)))
    uids = first_seen.setdefault(name, {pod["metadata"]["uid"] for pod in pods})
    return [pod for pod in pods if pod["metadata"]["uid"] in uids]


def _evict_all(
    ctx: OperationContext, pods: list[Json], node: Json, refusals: list[str]
) -> Iterator[str]:
    """One round of evictions. Yields what else keeps the node from being empty."""
    name = node["metadata"]["name"]
    for pod in pods:
        try:
            if not pod["metadata"].get("deletionTimestamp"):
                _evict(ctx, pod)
        except ApiStatusError as error:
            if budget := _budget(error):
                refusals.append(
                    f"PodDisruptionBudget {pod['metadata']['namespace']}/{budget} blocks the "
                    f"eviction of pod {pod_name(pod)} from {name}."
                )
            elif error.status in (409, 429) or error.status >= 500:
                yield f"Pod {pod_name(pod)} wasn't evicted: {sanitize(error.body.get('message'))}"
            else:
                raise
        else:
            if is_ready(node):  # a dead kubelet never confirms that a pod has terminated
                yield f"Pod {pod_name(pod)} is terminating."


def _evictable(pod: Json) -> bool:
    metadata = pod["metadata"]
    owners = metadata.get("ownerReferences") or []
    of_daemon_set = any(owner["kind"] == "DaemonSet" for owner in owners)
    return not of_daemon_set and MIRROR not in (metadata.get("annotations") or {})


def _evict(ctx: OperationContext, pod: Json) -> None:
    namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": namespace, "name": name},
        # A StatefulSet's next pod has the same name, on another node.
        "deleteOptions": {"preconditions": {"uid": pod["metadata"]["uid"]}},
    }
    path = f"/api/v1/namespaces/{quote(namespace)}/pods/{quote(name)}/eviction"
    with _unless_gone():
        ctx.write_kubernetes("POST", path, eviction)


def _budget(error: ApiStatusError) -> str | None:
    """A busy API server answers 429 too, but names no budget."""
    causes = (error.body.get("details") or {}).get("causes") or []
    texts = (c.get("message", "") for c in causes if c.get("reason") == "DisruptionBudget")
    match = re.search(r"disruption budget ([\w.-]+)", " ".join(texts))
    return match[1] if match else None


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiStatusError as error:
        if error.status != 404:
            raise


def _path(node: Json) -> str:
    return f"/api/v1/nodes/{quote(node['metadata']['name'])}"
