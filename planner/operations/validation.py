"""Cluster validation, as in `kops validate cluster`: the API, nodes and critical pods."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from planner.boot.node.records import Status
from planner.operations.instances import GroupState, Instance
from planner.operations.kubernetes import Json, Kubernetes
from planner.operations.target import sanitize

CRITICAL = ("system-cluster-critical", "system-node-critical")
STATIC_PODS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


@dataclass(frozen=True)
class Problem:
    text: str
    group: GroupState | None = None
    instance_id: str | None = None


@dataclass(frozen=True)
class ClusterView:
    """What Kubernetes says."""

    unready: str
    nodes: dict[str, Json]  # by instance ID
    critical: list[Json]

    @classmethod
    def of(cls, kubernetes: Kubernetes) -> "ClusterView":
        if unready := kubernetes.unready():
            return cls(unready, {}, [])
        pods = kubernetes.items("/api/v1/pods", fieldSelector=UNFINISHED)
        critical = [pod for pod in pods if pod["spec"].get("priorityClassName") in CRITICAL]
        return cls("", nodes_of(kubernetes), critical)

    def serves(self, instance_id: str) -> bool:
        return instance_id in self.nodes and is_ready(self.nodes[instance_id])

    def version(self, instance_id: str) -> str | None:
        info = self.nodes.get(instance_id, {}).get("status", {}).get("nodeInfo", {})
        return sanitize(info.get("kubeletVersion", "")).removeprefix("v") or None


def nodes_of(kubernetes: Kubernetes) -> dict[str, Json]:
    nodes = kubernetes.items("/api/v1/nodes")
    return {node.get("spec", {}).get("providerID", "").rpartition("/")[2]: node for node in nodes}


def is_ready(subject: Json) -> bool:
    """For a node or a pod."""
    return _readiness(subject).get("status") == "True"


def pod_name(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def why_not_ready(node: Json | None, status: Status | None) -> str:
    if status and status.step != "running":
        return sanitize(f"{status.step}: {status.error}" if status.error else status.step)
    if node:
        return sanitize(_readiness(node).get("message", ""))
    return "" if status else "It has reported no status. Check its console output in EC2."


def problems(
    groups: list[GroupState], view: ClusterView | None, removed: Set[str] = frozenset()
) -> Iterator[Problem]:
    """`removed`: instances that are out of their groups, though AWS may still list them there.

    Without a view, only the groups' sizes are checked.
    """
    if view and view.unready:
        yield Problem(f"The API is not ready ({view.unready}).")
        return
    for group in groups:
        if group.built is None:
            yield Problem(f"Instance group {group.name} has no autoscaling group.", group)
            continue
        present = [i for i in group.instances if not (i.warm or i.detached or i.id in removed)]
        if failure := launch_failure(group):
            yield Problem(failure, group)
        elif len(present) < group.built.desired:
            count = f"{len(present)} of {group.built.desired} instances"
            yield Problem(f"Instance group {group.name} has {count}.", group)
        for instance in present:
            for text in _of_instance(group, instance, view):
                yield Problem(text, group, instance.id)
    for pod in view.critical if view else ():
        if not pod["spec"].get("nodeName"):
            yield Problem(f"Critical pod {pod_name(pod)} is not scheduled on any node.")


def launch_failure(group: GroupState) -> str:
    if not (group.launches and group.launches.reason):
        return ""
    error = group.launches.as_error()
    return f"{error} {error.fix}"


def _of_instance(group: GroupState, instance: Instance, view: ClusterView | None) -> Iterator[str]:
    name = f"{instance.id} of {group.name}"
    if view is None or group.role == "bastion":
        if instance.lifecycle != "InService":
            yield f"Instance {name} is not in service."
    elif (node := view.nodes.get(instance.id)) is None:
        yield f"Instance {name} has not joined the cluster."
    elif not is_ready(node):
        yield f"Node {name} is not ready."
    else:
        pods = [p for p in view.critical if p["spec"].get("nodeName") == node["metadata"]["name"]]
        components = {pod["metadata"].get("labels", {}).get("component") for pod in pods}
        for component in STATIC_PODS if group.role == "control-plane" else ():
            if component not in components:
                yield f"Node {name} has no {component} pod."
        for pod in pods:
            if not is_ready(pod):
                yield f"Critical pod {pod_name(pod)} on {name} is not ready."


def _readiness(subject: Json) -> Json:
    conditions = subject.get("status", {}).get("conditions") or []
    return next((condition for condition in conditions if condition["type"] == "Ready"), {})
