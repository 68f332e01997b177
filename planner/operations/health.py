"""A cluster's health. What couldn't be asked is "not checked", never healthy or unhealthy."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta

from planner.aws.access import Access
from planner.boot.node.records import Status
from planner.manifest.reader import ManifestError, Source
from planner.operations import etcd
from planner.operations.instances import GroupState, Instance, read_groups
from planner.operations.kubernetes import Kubernetes
from planner.operations.models import Backup, Health, Node
from planner.operations.target import Target, findings_of, sanitize
from planner.operations.validation import ClusterView, launch_failure, problems, why_not_ready
from planner.planning import Request
from planner.plans import PlannerError

OLD_BACKUP = timedelta(hours=2)  # one is due every 15 minutes
NEAR_EXPIRY = timedelta(days=180)
MAX_PROBLEMS = 10  # of one instance


def health(sources: Sequence[Source], access: Access | None = None) -> Health:
    request = Request.of(sources)
    try:
        return _check(Target.of(request, access))
    except (PlannerError, ManifestError) as error:
        findings = findings_of(error)
        return Health(
            cluster=request.base_plan.cluster, reason=findings[0].message, findings=findings
        )


def backups(sources: Sequence[Source], access: Access | None = None) -> tuple[Backup, ...]:
    """Newest first. Raises AwsError or ManifestError."""
    return Target.of(Request.of(sources), access).backups()


def read_cluster(target: Target) -> ClusterView | PlannerError:
    with closing(Kubernetes(target)) as kubernetes:
        try:
            return ClusterView.of(kubernetes)
        except PlannerError as error:
            return error


def _check(target: Target) -> Health:
    from planner.operations.certificates import first_expiry

    groups, seen = read_groups(target), read_cluster(target)
    view = seen if isinstance(seen, ClusterView) else None
    running = [(group, i) for group in groups for i in group.instances if not i.warm]
    statuses = target.statuses({instance.id for _, instance in running})
    version, saved, expiry = target.applied_version(), target.backups(), first_expiry(target)
    found = tuple(problem.text for problem in problems(groups, view)) if view else ()
    answers = view if view and not view.unready else None
    if answers is None:  # AWS may know why the API is down
        found += tuple(filter(None, map(launch_failure, groups)))
    unread = [" ".join(g.launches.not_checked) for g in groups if g.launches and g.launches.unread]
    return Health(
        cluster=target.name,
        state="unhealthy" if found else "not checked" if view is None else "healthy",
        reason="" if view else str(seen),
        problems=found,
        warnings=(*unread, *_warnings(target, statuses, saved, expiry)),
        nodes=tuple(_node(g, i, answers, statuses.get(i.id), version) for g, i in running),
        backups=saved,
        authorities_expire=expiry,
    )


def _node(
    group: GroupState,
    instance: Instance,
    view: ClusterView | None,
    status: Status | None,
    applied: str | None,
) -> Node:
    node = view.nodes.get(instance.id) if view else None
    version = view.version(instance.id) if view else None
    if group.role == "bastion":
        state, report = "running", ""
    elif view is None:
        state, report = "not checked", why_not_ready(None, status) if status else ""
    elif view.serves(instance.id):
        state, report = "ready", ""
    else:
        state, report = "not ready" if node else "missing", why_not_ready(node, status)
    behind = ["Kubernetes version"] if version and applied and version != applied else []
    because = (*behind, *instance.outdated_because)
    return Node(
        instance=instance.id,
        group=group.name,
        role=group.role,
        zone=instance.zone,
        state=state,
        version=version,
        outdated=bool(because),
        outdated_because=because,
        cordoned=bool(node and node["spec"].get("unschedulable")),
        detached=instance.detached,
        report=report,
    )


def _warnings(
    target: Target, statuses: dict[str, Status], saved: tuple[Backup, ...], expiry: datetime | None
) -> Iterator[str]:
    now = datetime.now(UTC)
    if restoring := etcd.unfinished_restore(target):
        yield f"{restoring} It replaces etcd's data as soon as every etcd member has unpacked it."
    if expiry and expiry - now < NEAR_EXPIRY:
        yield f"A CA certificate expires on {expiry:%Y-%m-%d}. The cluster will then stop working."
    if saved and now - saved[0].taken > OLD_BACKUP:
        yield f"The last backup is from {saved[0].taken:%Y-%m-%d %H:%M} UTC."
    for instance_id, status in statuses.items():
        for job, error in sorted(status.problems.items())[:MAX_PROBLEMS]:
            yield f"{instance_id} reports: {sanitize(f'{job}: {error}')}"
