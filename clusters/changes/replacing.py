"""A cluster has one open plan, and nothing voids it without saying so first.

A page says so with `plan/_replaces.html`, which posts `seen_plan`: the ID of the cluster's latest
plan as that page knew it, or 0 if it had none.
"""

from clusters.audit.log import Actor
from clusters.models import Cluster, Token
from clusters.permissions.errors import Refused


def require_announced(actor: Actor, cluster: Cluster, seen_plan: int | None) -> None:
    """A pipeline has no page to be warned on. It guards itself with `base_revision`."""
    plan = cluster.latest_plan
    if plan and plan.is_pending and plan.pk != seen_plan and not isinstance(actor, Token):
        raise Refused(
            f"Plan {plan.pk} of {cluster}, by {plan.requester_name}, is open, and this would close "
            "it. Nothing was changed. Look at that plan before you try again."
        )
