"""What a change set does to one cluster's manifest, or why it can't."""

from dataclasses import dataclass, replace
from typing import Literal

from django.contrib.auth.models import User
from django.utils import timezone
from pydantic import BaseModel

from clusters import backends
from clusters.changes.revisions import current_revision, edited, read_manifest
from clusters.inventory import images
from clusters.models import Cluster, Member, Plan, Revision
from clusters.models.guardrails import PlanFacts, Violation
from clusters.permissions.actions import why_not
from clusters.permissions.errors import InvalidManifest, Refused
from planner import api


class FleetEdit(BaseModel):
    """A change set stores it, so that a cluster can be planned again from a later revision."""

    kind: Literal["field", "upgrade", "image", "reverse"]
    field: api.FieldEdit | None = None
    version: str = ""
    reverses: int | None = None  # a change set's ID
    roll: bool = False  # whether each plan of an edit includes its rolling update

    def __str__(self) -> str:
        return {
            "field": str(self.field),
            "upgrade": f"Upgrade to Kubernetes {self.version}",
            "image": "Move to the newest image",
            "reverse": f"Reverse change set {self.reverses}",
        }[self.kind]

    @property
    def purpose(self) -> str:
        if self.kind == "upgrade":
            return Plan.Purpose.UPGRADE
        rolls = self.roll or self.kind == "image"
        return Plan.Purpose.CHANGE_AND_ROLL if rolls else Plan.Purpose.CHANGE


@dataclass(frozen=True)
class Outcome:
    cluster: Cluster
    base: Revision
    manifest: str = ""  # empty unless it changes
    blocked: str = ""
    note: str = ""  # why it needs no change
    settings: tuple[str, ...] = ()
    violations: tuple[Violation, ...] = ()


def outcome_of(user: User, cluster: Cluster, edit: FleetEdit, own: Plan | None = None) -> Outcome:
    """`own` is a plan of the same change set, which this one may replace."""
    outcome = Outcome(cluster, current_revision(cluster))
    try:
        if cluster.state != Cluster.State.LIVE:
            raise Refused("It isn't fully built.")
        manifest, note = _edited(cluster, outcome.base, edit)
        if manifest == outcome.base.manifest:
            return replace(outcome, note=note)
        _require_free(user, cluster, edit, own)
    except InvalidManifest as refusal:
        return replace(outcome, blocked=" ".join(one.message for one in refusal.findings[:1]))
    except Refused as refusal:
        return replace(outcome, blocked=str(refusal))
    return replace(outcome, manifest=manifest)


def checked(outcome: Outcome) -> Outcome:
    """With what the manifests alone tell. Planning finds whatever takes the account."""
    if not outcome.manifest:
        return outcome
    cluster, new = outcome.cluster, [api.Source("cluster.yaml", outcome.manifest.encode())]
    step = (api.kops_diff if cluster.built_by_kops else api.diff)(outcome.base.sources, new)
    errors = (one for one in step.errors if not one.old)
    if error := next(
        (e for e in errors if e.concern == "design" or not cluster.built_by_kops), None
    ):
        return replace(outcome, manifest="", blocked=f"{error.message} {error.fix}")
    facts = PlanFacts.of(step, api.estimate(step), outcome.manifest, timezone.localdate())
    violations = cluster.account.guardrails.violations(facts, None)
    if forbidden := " ".join(violation.text for violation in violations if violation.forbids):
        return replace(outcome, manifest="", blocked=f"A guardrail forbids it. {forbidden}")
    return replace(outcome, settings=facts.settings, violations=tuple(violations))


def _require_free(user: User, cluster: Cluster, edit: FleetEdit, own: Plan | None) -> None:
    if why := why_not(user, "submit", cluster):
        raise Refused(why)
    if cluster.git_path:
        raise Refused("It is managed in Git. Make the change there.")
    if why := next(backends.for_cluster(cluster, edit.purpose).request_blockers(cluster), None):
        raise Refused(why)
    if (plan := cluster.latest_plan) and plan.is_pending and plan != own:
        raise Refused(f"Plan {plan.pk}, by {plan.requester_name}, is open. Finish that first.")


def _edited(cluster: Cluster, base: Revision, edit: FleetEdit) -> tuple[str, str]:
    """The manifest, and what to say if that is as it was."""
    if edit.kind == "reverse":
        return _reversed(cluster, base, edit), "It is as it was before."
    if edit.kind == "image":
        note = "The last scan found no newer build of its images."
        return edited(base, images.edits_to_newest(cluster)), note
    field = edit.field or api.FieldEdit(action="set", field="kubernetesVersion", value=edit.version)
    if not (manifest := read_manifest(base.manifest).manifest):
        raise Refused("Its manifest can't be read.")
    edits = field.edits(manifest)
    note = "It has no such instance group." if edits is None else "It matches already."
    return edited(base, edits or ()), note


def _reversed(cluster: Cluster, base: Revision, edit: FleetEdit) -> str:
    member = Member.objects.filter(change_set=edit.reverses or 0, cluster=cluster).first()
    if not (member and member.is_applied and (before := member.plan.base)):
        return base.manifest
    if base.manifest not in (member.plan.revision.manifest, before.manifest):
        raise Refused(f"It has changed again since, in {base}. Edit it on its own.")
    return before.manifest
