"""Sheerplan only reads: the approved manifest is handed over, and a user applies it with kops."""

from collections.abc import Iterator

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import record
from clusters.backends.base import Backend, Review
from clusters.models import AppliedBy, Plan, Revision
from clusters.models.transitions import transition
from planner import api


class Kops(Backend):
    apply_label = "Hand over to kops"
    instructions_template = "plan/_kops_commands.html"

    @classmethod
    def blocking_findings(cls, body: api.Plan) -> list[api.Finding]:
        """Only what kops would fail on too, unless the read failed before it saw the cluster."""
        if not body.observed:
            return list(body.errors)
        return [error for error in body.errors if error.concern in ("design", "identity")]

    def imports(self, body: api.Plan) -> bool:
        first_seen = self.plan.purpose == Plan.Purpose.IMPORT or not self.cluster.built
        return body.observed and first_seen

    def review(self, body: api.Plan) -> Review | None:
        """kops applies settings that change no resource which Sheerplan compares."""
        edited = self.plan.revision_id != self.cluster.applied_id
        return super().review(body) or (Review(self.plan.summary, []) if edited else None)

    def blockers(self) -> Iterator[str]:
        if self.cluster.applied_by != AppliedBy.KOPS:
            yield "kops no longer manages this cluster. Plan again."

    def apply(self, user: User, approvers: list[str]) -> Plan:
        plan, cluster, now = self.plan, self.cluster, timezone.now()
        transition(plan, Plan.State.EXPORTED)
        cluster.applied, cluster.changed_at, cluster.checked_at = plan.revision, now, None
        cluster.save()
        Revision.objects.filter(pk=plan.revision_id, applied_at=None).update(applied_at=now)
        text = f"handed over the approved {plan.revision} of {cluster}, to apply it with kops"
        record(user, "hand_over", text, plan, commands=self.commands, approvers=approvers)
        return plan

    @property
    def commands(self) -> str:
        base = self.plan.base
        return api.kops_commands(self.plan.revision.manifest, base.manifest if base else None)
