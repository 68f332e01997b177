"""Asking for a change: each of these ends in a new plan."""

import hashlib
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.models import Account, Cluster, Plan, PlanBody, Revision
from clusters.workflow.audit import record
from clusters.workflow.planning import propose
from clusters.workflow.queue import enqueue
from clusters.workflow.refusals import BadManifest, Refused, StaleBase, checked_text
from clusters.workflow.rules import attempt, require
from clusters.workflow.transitions import move
from planner import api

_CONCLUDED = ("applied", "empty", "imported", "exported")


def submit(
    user: User,
    account: Account,
    manifest: str,
    reason: str,
    *,
    cluster: Cluster | None = None,
    base: Revision | None = None,
) -> Plan:
    """A new cluster or, with `cluster`, an edit that began at `base`."""
    reading = _read(manifest)
    with attempt(user, "submit" if cluster else "design", cluster or account):
        reason = checked_text(reason, "reason")
        if cluster is None:
            cluster = _enrol(user, account, reading, manifest)
        elif base and cluster.head and cluster.head.manifest not in (base.manifest, manifest):
            raise StaleBase(base, cluster.head, manifest)
        _place(cluster, reading)
        return _open(user, _revise(user, cluster, manifest, reason, base or cluster.head), reason)


def import_cluster(user: User, account: Account, manifest: str, reason: str = "") -> Plan:
    """Importing an observed cluster again catches up with what was done through its own tool."""
    reading = _read(manifest)
    with attempt(user, "import_cluster", account):
        reason = checked_text(reason or "Imported from kops", "reason")
        cluster = _enrol(user, account, reading, manifest, importing=True)
        _place(cluster, reading)
        revision = _revise(user, cluster, manifest, reason, None)
        return _open(user, revision, reason, Plan.Purpose.IMPORT)


def restore(user: User, revision: Revision, reason: str = "") -> Plan:
    with attempt(user, "restore", cluster := revision.cluster):
        reason = checked_text(reason or f"Restore {revision}", "reason")
        _place(cluster, _read(revision.manifest))
        return _open(user, _revise(user, cluster, revision.manifest, reason, revision), reason)


def scale(
    user: User, cluster: Cluster, group: str, min_size: int, max_size: int, reason: str = ""
) -> Plan:
    with attempt(user, "scale", cluster):
        reason = checked_text(reason or f"Scale {group} to {min_size}–{max_size}", "reason")
        if not 0 <= min_size <= max_size:
            raise Refused("The minimum must be 0 or more, and no more than the maximum.")
        # An edit that was turned down or has lapsed mustn't ride along.
        settled = cluster.state == Cluster.State.LIVE and not cluster.plans.open().exists()
        base = _standing(cluster) if settled else cluster.revisions.get(pk=cluster.head_id or 0)
        document = f"InstanceGroup/{group}"
        groups = reading.groups if (reading := _read(base.manifest).manifest) else ()
        if group not in (each.name for each in groups):
            raise Refused(f"{cluster} has no group named {group} in {base}.")
        sizes = {"spec.minSize": min_size, "spec.maxSize": max_size}
        try:
            manifest = api.edit(base.manifest, [api.Edit(document, *e) for e in sizes.items()])
        except api.ManifestError as error:
            raise BadManifest(error.findings) from error
        return _open(user, _revise(user, cluster, manifest, reason, base), reason)


def plan_destroy(user: User, cluster: Cluster, reason: str) -> Plan:
    with attempt(user, "plan_destroy", cluster):
        return _open(user, _standing(cluster), checked_text(reason, "reason"), Plan.Purpose.DESTROY)


def revert_drift(user: User, cluster: Cluster, reason: str = "") -> Plan:
    with attempt(user, "revert_drift", cluster):
        reason = checked_text(reason or "Revert changes made outside Sheerplan", "reason")
        return _open(user, _standing(cluster), reason, Plan.Purpose.REVERT)


def unprotect(user: User, cluster: Cluster, reason: str) -> Plan:
    with attempt(user, "unprotect", cluster):
        reason = checked_text(reason, "reason")
        return _open(user, _standing(cluster), reason, Plan.Purpose.UNPROTECT)


def roll(
    user: User,
    cluster: Cluster,
    reason: str,
    *,
    groups: Iterable[str] = (),
    force: bool = False,
    cloud_only: bool = False,
) -> Plan:
    with attempt(user, "roll", cluster):
        options = {"groups": list(groups), "force": force, "cloud_only": cloud_only}
        reason = checked_text(reason, "reason")
        return _open(user, _standing(cluster), reason, Plan.Purpose.ROLL, options=options)


def upgrade(user: User, cluster: Cluster, version: str, reason: str) -> Plan:
    """From the applied revision, so that no other edit rides along."""
    with attempt(user, "upgrade", cluster):
        reason, base = checked_text(reason, "reason"), _standing(cluster)
        edit = api.Edit(f"Cluster/{cluster.name}", "spec.kubernetesVersion", version)
        try:
            manifest = api.edit(base.manifest, [edit])
        except api.ManifestError as error:
            raise BadManifest(error.findings) from error
        if manifest == base.manifest:
            raise Refused(f"{base} has {version} already. A rolling update brings nodes up to it.")
        revision = _revise(user, cluster, manifest, reason, base)
        return _open(user, revision, reason, Plan.Purpose.UPGRADE)


def restore_backup(
    user: User, cluster: Cluster, backup: str, reason: str, *, cloud_only: bool = False
) -> Plan:
    with attempt(user, "restore_backup", cluster):
        options = {"backup": backup, "cloud_only": cloud_only}
        reason = checked_text(reason, "reason")
        return _open(user, _standing(cluster), reason, Plan.Purpose.RESTORE, options=options)


def plan_again(user: User, plan: Plan) -> Plan:
    with attempt(user, "plan_again", plan):
        return renew(user, plan)


def renew(user: User, plan: Plan) -> Plan:
    authors = () if plan.state in _CONCLUDED else plan.authors.values_list("pk", flat=True)
    return _open(
        user,
        plan.revision,
        plan.reason,
        plan.purpose,
        options=plan.options,
        authors=authors,
        afresh=True,
    )


def _read(manifest: str) -> api.Reading:
    return api.read([api.Source("cluster.yaml", manifest.encode(errors="surrogatepass"))])


def _identity(reading: api.Reading) -> tuple[str, str]:
    if not reading.manifest or not reading.manifest.name:
        raise BadManifest(reading.findings)
    name, region = reading.manifest.name, reading.manifest.cluster.region or ""
    if len(name) > 253 or not name.isprintable():
        raise Refused("The cluster's name must be a DNS name of at most 253 characters.")
    return name, region


def name_in(manifest: str) -> str | None:
    reading = _read(manifest)
    return reading.manifest.name if reading.manifest else None


def _standing(cluster: Cluster) -> Revision:
    return cluster.revisions.get(pk=cluster.applied_id or cluster.head_id or 0)


def _enrol(
    user: User, account: Account, reading: api.Reading, manifest: str, *, importing: bool = False
) -> Cluster:
    name, _ = _identity(reading)
    cluster, new = account.clusters.listed().get_or_create(
        account=account, name=name, defaults={"protected": account.production}
    )
    if not new and cluster.head and cluster.head.manifest != manifest:
        in_use = cluster.built and not (importing and cluster.observed)
        if in_use or cluster.plans.open().exists():
            raise Refused(
                f"{account} already has a cluster named {name}. Edit that one, or change the name."
            )
    require(user, "submit", cluster)
    return cluster


def _place(cluster: Cluster, reading: api.Reading) -> None:
    """Under another name or region a plan would build a second cluster, and forget the first."""
    name, region = _identity(reading)
    account = cluster.account
    if name != cluster.name:
        raise Refused(
            f"The manifest is for {name}, and this cluster is {cluster}. A cluster can't be "
            "renamed: put the name back, or submit the manifest as a new cluster."
        )
    if region and region not in account.regions:
        raise Refused(
            f"The subnets are in {region}, and {account} is set up for "
            f"{', '.join(account.regions)}. Change the zones, or have an administrator add it."
        )
    if region and cluster.built and cluster.region and region != cluster.region:
        raise Refused(f"{cluster} is built in {cluster.region} and can't move. Clone it instead.")
    cluster.region = region or cluster.region
    cluster.save(update_fields=["region"])


def _revise(
    user: User, cluster: Cluster, manifest: str, reason: str, parent: Revision | None
) -> Revision:
    if cluster.head and cluster.head.manifest == manifest:
        return cluster.head
    return cluster.revisions.create(
        number=cluster.revisions.count() + 1,
        parent=parent,
        manifest=manifest,
        reason=reason,
        author=user,
        author_name=user.username,
    )


def _authors(revision: Revision) -> set[int]:
    """Whoever wrote this revision or one that it builds on, back to the last one applied."""
    rows = revision.cluster.revisions.filter(applied_at=None).values_list("pk", "parent", "author")
    unapplied = {pk: (parent, author) for pk, parent, author in rows}
    authors, pk = set(), revision.pk
    while pk in unapplied:
        pk, author = unapplied[pk]
        authors.add(author)
    return authors - {None}


def _open(
    user: User,
    revision: Revision,
    reason: str,
    purpose: str = Plan.Purpose.CHANGE,
    *,
    options: dict[str, Any] | None = None,
    authors: Iterable[int] = (),
    afresh: bool = False,
) -> Plan:
    cluster = Cluster.objects.get(pk=revision.cluster_id)
    last = cluster.latest_plan
    waiting = last and last.state in ("planning", "proposed", "approved") and not last.overdue
    asked = (revision, purpose, options or {})
    if last and waiting and not afresh and (last.revision, last.purpose, last.options) == asked:
        return last  # a double click, or a CI job that ran twice
    plan = cluster.plans.create(
        revision=revision,
        base=cluster.applied,
        purpose=purpose,
        options=options or {},
        reason=reason,
        requester=user,
        requester_name=user.username,
        approvals_needed=cluster.account.approvals_for(destroy=purpose == Plan.Purpose.DESTROY),
        previous=last if last and last.state not in _CONCLUDED else None,
    )
    plan.authors.set({user.pk, *authors, *_authors(revision)})
    cluster.head, cluster.latest_plan = revision, plan
    cluster.save(update_fields=["head", "latest_plan"])
    words = {
        "change": f"submitted {revision} of {cluster}",
        "import": f"imported {cluster} as {revision}",
        "revert": f"asked to revert the drift of {cluster}",
        "destroy": f"asked to destroy {cluster}",
        "unprotect": f"asked to lift the deletion protection of {cluster}",
        "rolling-update": f"asked for a rolling update of {cluster}",
        "upgrade": f"asked to upgrade {cluster} with {revision}",
        "restore": f"asked to restore etcd in {cluster}",
    }[purpose]
    sha256 = hashlib.sha256(revision.manifest.encode()).hexdigest()
    text = (
        f"planned {revision} of {cluster} again"
        if afresh and not (plan.destroy or plan.operation)
        else words
    )
    record(user, "request", text, plan, reason=reason, manifest_sha256=sha256)
    if last and last.is_open:
        move(last, Plan.State.SUPERSEDED)
        record(user, "supersede", f"replaced {last} with {plan}", last)
    if purpose == Plan.Purpose.UNPROTECT:
        _propose_unprotect(plan)
    else:
        enqueue("make_plan", plan.pk)
    return plan


def _propose_unprotect(plan: Plan) -> None:
    """It changes nothing in AWS, so there is nothing for a job to work out."""
    cluster = plan.cluster
    body = api.Plan(cluster=cluster.name, account=cluster.account.aws_id, region=cluster.region)
    PlanBody.objects.create(plan=plan, data=body.model_dump(mode="json"))
    plan.digest = hashlib.sha256(f"unprotect {plan.pk} {body.digest}".encode()).hexdigest()
    plan.planned_at = timezone.now()
    plan.save()
    propose(plan, "lifts deletion protection", ["The cluster can then be destroyed."])
