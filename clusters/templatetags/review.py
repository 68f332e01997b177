"""Template tags for what an edit means: its settings, and the access that opens and closes."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django import template
from django.utils import timezone

from clusters.inventory.open_ports import by_source
from clusters.models import Account, Cluster
from clusters.models.guardrails import PlanFacts
from clusters.web.charts import settings
from planner import api

register = template.Library()
register.filter("setting_rows", settings.rows)
register.filter("split_hashes", settings.split_hashes)


@register.filter
def by_wording(findings: Iterable[api.Finding]) -> list[list[api.Finding]]:
    """One mistake in thirty instance groups reads as one finding, with thirty places."""
    alike: dict[tuple[str, str, str], list[api.Finding]] = defaultdict(list)
    for finding in findings:
        alike[finding.severity, finding.message, finding.fix].append(finding)
    return list(alike.values())


@register.inclusion_tag("plan/_paths.html")
def access_paths(paths: tuple[api.AccessPath, ...]) -> dict[str, Any]:
    return {"paths": list(by_source(paths).items())}


@register.inclusion_tag("design/_settings.html")
def settings_of_draft(cluster: Cluster, manifest: str) -> dict[str, Any]:
    """Against the applied revision, as its plan will be, whichever one the draft began with."""
    if not cluster.base or cluster.base.manifest == manifest:
        return {}
    step = _step(cluster, manifest)
    return {
        "applied": cluster.base,
        "is_stored": bool(cluster.stored_id),
        "step": step,
        "errors": [error for error in step.errors if error.code.startswith("version-")],
    }


@register.inclusion_tag("design/_guardrails.html")
def guardrails_of_draft(account: Account, cluster: Cluster | None, manifest: str) -> dict[str, Any]:
    """As far as the manifest tells. Its plan is checked again."""
    if not (account.guardrails_data and manifest):
        return {}
    step = _step(cluster, manifest)
    facts = PlanFacts.of(step, api.estimate(step), manifest, timezone.localdate())
    known = step.access is not None
    return {
        "account": account,
        "violations": account.guardrails.violations(facts, None) if known else [],
    }


def _step(cluster: Cluster | None, manifest: str) -> api.Plan:
    sources = [api.Source("cluster.yaml", manifest.encode())]
    if not (cluster and cluster.base):
        return api.check(sources)
    return (api.kops_diff if cluster.built_by_kops else api.diff)(cluster.base.sources, sources)
