"""Lifting deletion protection: an approved change to the cluster's row, and none to AWS."""

from collections.abc import Iterator

from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.backends.base import Backend, Review, write_blockers
from clusters.models import Cluster, Plan
from clusters.models.transitions import transition
from planner import api


class LiftProtection(Backend):
    applies_revision = editable = reads_aws = False
    summary_template = "plan/_protection_summary.html"

    @classmethod
    def request_blockers(cls, cluster: Cluster) -> Iterator[str]:
        yield from write_blockers(cluster)
        if not cluster.protected:
            yield "Deletion protection is already off."

    def make_plan(self, access: api.Access) -> api.Plan:
        return api.Plan(
            cluster=self.cluster.name, account=access.account, region=self.cluster.region
        )

    def review(self, body: api.Plan) -> Review:
        return Review("lifts deletion protection", ["The cluster can then be destroyed."])

    def blockers(self) -> Iterator[str]:
        return self.request_blockers(self.cluster)

    def apply(self, user: User, approvers: list[str]) -> Plan:
        transition(self.plan, Plan.State.APPLIED)
        self.cluster.protected = False
        self.cluster.save(update_fields=["protected"])
        text = f"lifted the deletion protection of {self.cluster}"
        record(user, "unprotect", text, self.plan, approvers=approvers)
        return self.plan
