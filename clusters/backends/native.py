"""Sheerplan writes to AWS itself, in a run."""

from collections.abc import Iterator
from typing import Any

from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.backends.base import Backend, write_blockers
from clusters.models import Cluster, Plan, Run
from clusters.models.transitions import transition
from clusters.queue import enqueue
from planner import api


class Native(Backend):
    def blockers(self) -> Iterator[str]:
        yield from write_blockers(self.cluster)
        if self.plan.change_count and not self.cluster.account.write_role:
            yield f"{self.cluster.account} has no IAM role for writes. An administrator can add it."

    def apply(self, user: User, approvers: list[str]) -> Run:
        plan, resuming = self.plan, self.plan.state == Plan.State.FAILED
        transition(plan, Plan.State.APPLYING)
        run = plan.runs.create(
            cluster=self.cluster, resume=resuming, starter=user, starter_name=user.username
        )
        text = f"started {run}, to apply {'the rest of ' if resuming else ''}{plan}"
        record(user, "apply", text, run, digest=plan.digest, approvers=approvers)
        enqueue("apply_run", run.pk)
        return run

    def already_applied(self, user: User) -> Run | None:
        return self.plan.runs.filter(starter=user, state__in=[*Run.ACTIVE, Run.State.DONE]).first()

    def execute(self, run: Run, **options: Any) -> api.Outcome:
        """Called by the run's job. The options are the approved plan and the callbacks."""
        sources, access = self.plan.revision.sources, self._access(run)
        return api.apply(sources, access, destroy=self.plan.destroy, resume=run.resume, **options)

    def _access(self, run: Run) -> api.Access:
        return self.cluster.account.access(run.session_name, write=bool(self.plan.change_count))


class Revert(Native):
    @classmethod
    def request_blockers(cls, cluster: Cluster) -> Iterator[str]:
        yield from write_blockers(cluster)
        if not cluster.applied_id:
            yield "No revision has been applied, so there is nothing to go back to."


class Destroy(Native):
    editable = False
    goal_text = "the cluster is destroyed"

    @classmethod
    def request_blockers(cls, cluster: Cluster) -> Iterator[str]:
        yield from write_blockers(cluster)
        if not cluster.built:
            yield "Nothing of this cluster is built."
        if cluster.protected:
            yield "Deletion protection is on. Lifting it is an approved change of its own."

    def blockers(self) -> Iterator[str]:
        yield from super().blockers()
        yield from self.request_blockers(self.cluster)
