"""Two clusters, setting by setting."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from clusters.changes.revisions import current_revision
from clusters.web.views.access import selected_clusters
from planner import api


@require_safe
def compare(request: HttpRequest) -> HttpResponse:
    if len(clusters := list(selected_clusters(request)[:3])) != 2:
        messages.info(request, "Select two clusters to compare.")
        return redirect("fleet")
    revisions = [current_revision(cluster) for cluster in clusters]
    left, right = sides = [api.field_values(revision.sources) for revision in revisions]
    groups = [{group for group, _ in side} for side in sides]
    rows = [
        {"group": group, "field": field, "sides": values, "same": _same(*values)}
        for group, field in sorted({*left, *right})
        if all(group in own for own in groups) and not field.endswith("].name")
        for values in [[side.get((group, field), ()) for side in sides]]
    ]
    context = {
        "sides": list(zip(clusters, revisions, strict=True)),
        "rows": rows if "all" in request.GET else [row for row in rows if not row["same"]],
        "alike": sum(bool(row["same"]) for row in rows),
        "total": len(rows),
        "own_groups": [
            [(name, _in_brief(side, name)) for name in sorted(own - other) if name]
            for side, own, other in zip(sides, groups, reversed(groups), strict=True)
        ],
    }
    return render(request, "fleet/comparison.html", context)


def _same(left: tuple[str, ...], right: tuple[str, ...]) -> bool:
    return sorted(left) == sorted(right)


def _in_brief(side: dict[tuple[str, str], tuple[str, ...]], name: str) -> list[str]:
    return [
        f"{field}: {', '.join(values)}" for (group, field), values in side.items() if group == name
    ]
