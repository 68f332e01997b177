"""A cluster's health. What couldn't be asked is "not checked", never healthy or unhealthy."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta

from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.boot.node.records import Status
from planner.manifest.reader import ManifestError, Source
from planner.operations import etcd, machines
from planner.operations.kubernetes import Kubernetes
from planner.operations.machines import Fleet, Machine
from planner.operations.model import Backup, Health, Node
from planner.operations.target import Target, findings_of, untrusted
from planner.operations.validation import View, problems, why_stuck
from planner.planning import Request

OLD_BACKUP = timedelta(hours=2)  # one is due every 15 minutes
NEAR_EXPIRY = timedelta(days=180)
MOST_UPKEEP_PROBLEMS = 10  # of one instance


def health(sources: Sequence[Source], access: Access | None = None) -> Health:
    request = Request.of(sources)
    try:
        return _examine(Target.of(request, access))
    except (AwsError, ManifestError) as error:
        findings = findings_of(error)
        return Health(cluster=request.blank.cluster, reason=findings[0].message, findings=findings)


def backups(sources: Sequence[Source], access: Access | None = None) -> tuple[Backup, ...]:
    """Newest first. Raises AwsError or ManifestError."""
    return Target.of(Request.of(sources), access).backups()


def look(target: Target) -> View | AwsError:
    with closing(Kubernetes(target)) as kubernetes:
        try:
            return View.of(kubernetes)
        except AwsError as error:
            return error


def _examine(target: Target) -> Health:
    from planner.operations.certificates import first_expiry

    fleets, seen = machines.fleets(target), look(target)
    view = seen if isinstance(seen, View) else None
    running = [(fleet, m) for fleet in fleets for m in fleet.machines if not m.warm]
    statuses = target.statuses({machine.id for _, machine in running})
    version, saved, expiry = target.applied_version(), target.backups(), first_expiry(target)
    found = tuple(problem.text for problem in problems(fleets, view)) if view else ()
    answers = view if view and not view.unready else None
    return Health(
        cluster=target.name,
        state="not checked" if view is None else "unhealthy" if found else "healthy",
        reason="" if view else str(seen),
        problems=found,
        warnings=tuple(_warnings(target, statuses, saved, expiry)),
        nodes=tuple(_node(f, m, answers, statuses.get(m.id), version) for f, m in running),
        backups=saved,
        authorities_expire=expiry,
    )


def _node(
    fleet: Fleet, machine: Machine, view: View | None, status: Status | None, applied: str | None
) -> Node:
    node = view.nodes.get(machine.id) if view else None
    version = view.version(machine.id) if view else None
    if fleet.role == "bastion":
        state, report = "running", ""
    elif view is None:
        state, report = "not checked", why_stuck(None, status) if status else ""
    elif view.serves(machine.id):
        state, report = "ready", ""
    else:
        state, report = "not ready" if node else "missing", why_stuck(node, status)
    return Node(
        instance=machine.id,
        group=fleet.name,
        role=fleet.role,
        zone=machine.zone,
        state=state,
        version=version,
        outdated=machine.outdated or bool(version and applied and version != applied),
        cordoned=bool(node and node["spec"].get("unschedulable")),
        detached=machine.detached,
        report=report,
    )


def _warnings(
    target: Target, statuses: dict[str, Status], saved: tuple[Backup, ...], expiry: datetime | None
) -> Iterator[str]:
    now = datetime.now(UTC)
    if restoring := etcd.unfinished_restore(target):
        yield f"{restoring} It replaces etcd's data as soon as every member has unpacked it."
    if expiry and expiry - now < NEAR_EXPIRY:
        yield f"A certificate authority ends on {expiry:%Y-%m-%d}, and the cluster with it."
    if saved and now - saved[0].taken > OLD_BACKUP:
        yield f"The last backup is from {saved[0].taken:%Y-%m-%d %H:%M} UTC."
    for instance, status in statuses.items():
        for job, error in sorted(status.problems.items())[:MOST_UPKEEP_PROBLEMS]:
            yield f"{instance} reports: {untrusted(f'{job}: {error}')}"
