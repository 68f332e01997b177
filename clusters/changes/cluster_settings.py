"""Changes to a cluster's row that need no plan."""

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import record
from clusters.changes.replacing import require_announced
from clusters.models import Cluster, Plan
from clusters.models.transitions import transition
from clusters.permissions.actions import audited_action, require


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
        cluster.drift_count = 0
        cluster.save()
        cluster.drift.all().delete()
        text = f"removed {cluster} from Sheerplan, and left AWS as it was"
        record(user, "remove", text, cluster)
