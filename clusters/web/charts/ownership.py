"""A built cluster's Ownership tab."""

from clusters.inventory.resource_index import deleted_or_kept
from planner.api import Plan


def with_destroy(snapshot: Plan, destroy: Plan) -> Plan:
    """The resources and the answers of the destroy, with the snapshot's fields and drift."""
    checked = {item.address: item for item in snapshot.resources}
    no_change = {"action": None, "risks": ()}
    resources = tuple(
        checked[item.address].model_copy(
            update=item.model_dump(include={"id", "known_as", "deleted_by_destroy", "reason"})
        )
        if item.address in checked
        else item.model_copy(update=no_change)
        for item in deleted_or_kept(destroy)
    )
    return snapshot.model_copy(update={"resources": resources})
