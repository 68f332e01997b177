"""The IAM permissions of a plan that cover a whole service, or all of them."""

import json
import re
from collections.abc import Iterator

from planner.engine.fields import Json
from planner.kinds.iam.documents import grants
from planner.plans import Item, Plan

_WHOLE_SERVICE = re.compile(r"([^:]+:)?\*+|all but .*")
_BROAD_POLICY = re.compile(
    r"arn:[\w-]+:iam::aws:policy/(.*/)?(.*Administrator.*|PowerUserAccess|.*FullAccess.*)"
)


def iam_wildcards(plan: Plan) -> tuple[str, ...]:
    """A sentence for each that a role gains. A managed policy is judged only by AWS's name."""
    gaining = (item for item in plan.changes if item.action != "delete")
    return tuple(text for item in gaining for text in _gained(item))


def _gained(item: Item) -> Iterator[str]:
    role = item.values.get("role")
    if item.kind == "PolicyAttachment" and _BROAD_POLICY.fullmatch(item.values["arn"]):
        yield f"{role} gets {item.values['arn'].rpartition('/')[2]}."
    elif item.kind == "RolePolicy":
        wanted = item.values.get("document")
        usual = None if item.action == "create" else wanted
        had = next((field.before for field in item.fields if field.name == "document"), usual)
        before, after = (grants(side and Json(json.dumps(side))) for side in (had, wanted))
        actions = {grant.action for grant in after - before}
        if wide := sorted(filter(_WHOLE_SERVICE.fullmatch, actions)):
            yield f"{role} may use {', '.join(wide)}."
