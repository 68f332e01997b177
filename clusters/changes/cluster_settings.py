"""Changes to a cluster's row that need no plan."""

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import record
from clusters.backends.kops import why_not_run_kops
from clusters.changes.replacing import require_announced
from clusters.models import AppliedBy, Cluster, Plan
from clusters.models.transitions import transition
from clusters.permissions.actions import as_administrator, audited_action, require
from clusters.permissions.errors import Refused


def protect(user: User, cluster: Cluster) -> None:
    with audited_action(user, "protect", cluster):
        if cluster.protected:
            return  # a double click
        require(user, "protect", cluster)
        cluster.protected = True
        cluster.save(update_fields=["protected"])
        record(user, "protect", f"turned on deletion protection for {cluster}", cluster)


def protect_in_production(cluster: Cluster) -> None:
    """For a cluster that is about to be built. Its last destroy needed the protection lifted."""
    if cluster.account.production and not cluster.protected:
        cluster.protected = True
        cluster.save(update_fields=["protected"])
        text = f"turned on deletion protection for {cluster}, as for any new production cluster"
        record(None, "protect", text, cluster)


def choose_who_runs_kops(user: User, cluster: Cluster, *, in_a_job: bool) -> None:
    wanted = AppliedBy.KOPS_JOB if in_a_job else AppliedBy.KOPS
    with as_administrator(user, f"choose who runs kops for {cluster}", cluster.account):
        cluster.refresh_from_db()
        if cluster.applied_by == wanted:
            return  # a double click
        if not (cluster.built_by_kops and cluster.built) or cluster.removed_at:
            raise Refused(f"{cluster} is no cluster in the fleet that kops has built.")
        if plan := cluster.plans.open().first():
            raise Refused(f"Plan {plan.pk} is open. Finish or withdraw it first.")
        if in_a_job and (reason := why_not_run_kops(cluster.account)):
            raise Refused(reason)
        cluster.applied_by = wanted
        cluster.save(update_fields=["applied_by"])
        who = "Sheerplan" if in_a_job else "someone else"
        record(user, "account", f"chose that {who} runs kops for {cluster}", cluster)


def remove(user: User, cluster: Cluster, *, seen_plan: int | None = None) -> None:
    """Nothing changes in AWS, and the audit log stays."""
    with audited_action(user, "remove", cluster):
        if cluster.removed_at:
            return  # a double click
        require(user, "remove", cluster)
        require_announced(user, cluster, seen_plan)
        for plan in cluster.plans.open():
            transition(plan, Plan.State.WITHDRAWN)
            record(user, "withdraw", f"withdrew {plan}", plan)
        cluster.removed_at, cluster.check_requested_at = timezone.now(), None
        cluster.drift_count, cluster.unapproved_since = 0, None
        cluster.save()
        cluster.drift.all().delete()
        text = f"removed {cluster} from Sheerplan, and left AWS as it was"
        record(user, "remove", text, cluster)
