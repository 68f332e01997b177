"""Clusters that kops built: someone else runs kops, or a job of Sheerplan's does."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.backends.base import Backend, Review
from clusters.backends.native import Native
from clusters.job_errors import retry_on_outage
from clusters.models import Account, Cluster, Plan, Rollout, Run, RunOutput
from clusters.models.transitions import transition
from planner import api

CHANGED_WITH_KOPS = "The cluster was changed with kops, without an approval. Catch up first."


def why_not_run_kops(account: Account) -> str | None:
    if not settings.KOPS_BINARIES:
        return "No kops is installed for Sheerplan. An administrator names it in SHEERPLAN_KOPS."
    if not account.kops_role:
        return f"{account} has no IAM role for kops. An administrator can add it."
    return None


class _OfKops(Backend):
    @classmethod
    def request_blockers(cls, cluster: Cluster) -> Iterator[str]:
        if cluster.unapproved_since:
            yield CHANGED_WITH_KOPS

    @classmethod
    def blocking_findings(cls, body: api.Plan) -> list[api.Finding]:
        """Only what kops would fail on too, unless the read failed before it saw the cluster."""
        if not body.observed:
            return list(body.errors)
        return [error for error in body.errors if error.concern in ("design", "identity")]

    def _outdated(self) -> Iterator[str]:
        if self.cluster.applied_by != self.plan.applied_by:
            yield "The cluster's edits are now applied in another way. Plan again."
        if self.cluster.unapproved_since:
            yield CHANGED_WITH_KOPS
        if self.plan.body and not self.plan.body.kops:
            yield "This plan wasn't compared with kops' state store. Plan again."


class HandOver(_OfKops):
    """Sheerplan only reads. The plan's page gets a script, and drift checks follow what it does."""

    apply_label = "Hand over to kops"

    def imports(self, body: api.Plan) -> bool:
        first_seen = self.plan.purpose == Plan.Purpose.IMPORT or not self.cluster.built
        return body.observed and first_seen

    def review(self, body: api.Plan) -> Review | None:
        """kops applies settings that change no resource which Sheerplan compares."""
        waiting = (
            body.setting_changes or self.cluster.stored_id or (body.kops and body.kops.unapplied)
        )
        return super().review(body) or (Review(self.plan.summary, []) if waiting else None)

    def blockers(self) -> Iterator[str]:
        return self._outdated()

    def apply(self, user: User | None, approvers: list[str]) -> Plan:
        """Without a user, a pipeline has begun to apply the approved manifest."""
        plan = self.plan
        transition(plan, Plan.State.EXPORTED, expires_at=None)
        Rollout.objects.create(plan=plan)
        what = f"the approved {plan.revision} of {self.cluster}"
        text = (
            f"handed over {what}, to apply it with kops" if user else f"found kops applying {what}"
        )
        record(user, "hand_over", text, plan, approvers=approvers)
        return plan


class KopsJob(_OfKops, Native):
    goal_text = "nothing of {plan.revision} is left for kops to apply"

    @classmethod
    def request_blockers(cls, cluster: Cluster) -> Iterator[str]:
        yield from super().request_blockers(cluster)
        yield from filter(None, [why_not_run_kops(cluster.account)])

    def make_plan(self, access: api.Access) -> api.Plan:
        if reason := why_not_run_kops(self.cluster.account):
            error = api.Place().error("no-fitting-kops", reason, "Plan again after that.")
            return api.Plan(cluster=self.cluster.name, findings=(error,))
        kops = self._kops(access.session_name)
        return api.plan_with_kops(self.plan.revision.sources, kops, access, rolling=self._rolling)

    def counts(self, body: api.Plan) -> Counter[str]:
        previewed = body.preview.changes if body.preview else ()
        return Counter(change.action for change in previewed)

    def review(self, body: api.Plan) -> Review | None:
        risks = list(dict.fromkeys(risk.text for risk in body.risks))
        return Review(self.plan.summary, risks) if body.steps else None

    def blockers(self) -> Iterator[str]:
        yield from self._outdated()
        yield from filter(None, [why_not_run_kops(self.cluster.account)])

    def apply(self, user: User, approvers: list[str]) -> Run:
        if self.applies_revision:
            Rollout.objects.update_or_create(plan=self.plan, defaults={"followed": True})
        return super().apply(user, approvers)

    def execute(self, run: Run, **options: Any) -> api.Outcome:
        return api.apply_with_kops(
            self.plan.revision.sources,
            self._kops(run.session_name),
            self.cluster.account.access(run.session_name),
            rolling=self._rolling,
            resume=run.resume,
            on_output=partial(retry_on_outage(_save_output), run),
            **options,
        )

    @property
    def _rolling(self) -> api.Operation | None:
        return None

    def _kops(self, session_name: str) -> api.Kops:
        return api.Kops(
            binaries=settings.KOPS_BINARIES,
            access=self.cluster.account.access(session_name, kops=True),
            allowed_locations=settings.KOPS_ALLOWED_LOCATIONS,
            environment=settings.KOPS_ENVIRONMENT,
        )


def _save_output(run: Run, lines: list[str]) -> None:
    if (room := RunOutput.MAX_ROWS - run.output.count()) > 0:
        run.output.create(text="\n".join(lines) if room > 1 else "(The rest is left out.)")


class KopsRollingUpdate(KopsJob):
    applies_revision = editable = False
    goal_text = "the selected instance groups are up to date"

    def counts(self, body: api.Plan) -> Counter[str]:
        instances = body.kops.instances if body.kops and body.preview else ()
        chosen = (one for one in instances if one.group in body.replaces_nodes)
        return Counter("replace" for one in chosen if one.old or self._rolling.force)

    @property
    def _rolling(self) -> api.Operation:
        return api.Operation.model_validate({**self.plan.options, "kind": self.plan.purpose})
