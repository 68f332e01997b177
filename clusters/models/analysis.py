"""What a plan means, under the same keys in the JSON API and in evidence."""

from pydantic import BaseModel

from planner import api


class Analysis(BaseModel):
    """None is unknown, as in a plan that isn't computed, or that an earlier release stored."""

    settings: tuple[api.Setting, ...] | None = None
    risks: tuple[api.Risk, ...] | None = None
    replaces_nodes: tuple[str, ...] | None = None
    access: tuple[api.AccessPath, ...] | None = None
    opened: tuple[api.AccessPath, ...] | None = None
    closed: tuple[api.AccessPath, ...] | None = None


def analysis_of(body: api.Plan | None) -> Analysis:
    if body is None:
        return Analysis()
    known = Analysis(
        settings=None if body.setting_changes is None else body.settings, risks=body.risks
    )
    if body.account and body.access is not None:
        known.replaces_nodes, known.access = body.replaces_nodes, body.access
        known.opened, known.closed = body.opened, body.closed
    return known
