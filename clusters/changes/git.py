"""Git as the source of a manifest: what a commit would undo, and the patch of an edit."""

import difflib
import re

from django.contrib.auth.models import User

from clusters.audit.log import record
from clusters.models import Cluster
from clusters.permissions.actions import authorized
from planner import api

SHOWN = 5


def why_it_undoes(cluster: Cluster, manifest: str) -> str:
    """Names what was changed outside Git since Git last submitted, and this manifest lacks."""
    open_plan = cluster.plans.open().first()
    wanted = api.field_values([api.Source("cluster.yaml", manifest.encode())])
    for revision in (cluster.base, open_plan and open_plan.revision):
        if not revision or revision.in_git:
            continue
        earlier = cluster.revisions.filter(number__lt=revision.number)
        applied = earlier.exclude(applied_at=None)
        known = applied.filter(in_git=True).first() or applied.last()
        if not (known := known or earlier.filter(in_git=True).first()):  # edited before its build
            continue
        was, now = api.field_values(known.sources), api.field_values(revision.sources)
        undone = [
            f"{field} of {group}" if group else field
            for group, field in sorted({*was, *now})
            if _lacks(*(set(side.get((group, field), ())) for side in (was, now, wanted)))
        ]
        if undone:
            more = f" and {len(undone) - SHOWN} more" if len(undone) > SHOWN else ""
            return (
                f"{revision}".capitalize()
                + f", by {revision.author_name}, didn't come from Git, and "
                f"this would undo its {', '.join(undone[:SHOWN])}{more}. Put that into Git too, or "
                "submit with --overwrite."
            )
    return ""


def _lacks(was: set[str], now: set[str], wanted: set[str]) -> bool:
    """Each is a field's values, so that a list may have other edits beside the one that is kept."""
    return bool(now - was - wanted or (was - now) & wanted)


def manage(user: User, cluster: Cluster, path: str, url: str) -> None:
    """An empty path hands the cluster back to the dashboard."""
    with authorized(user, "manage_in_git", cluster):
        if (cluster.git_path, cluster.git_url) == (wanted := (path, path and url)):
            return
        cluster.git_path, cluster.git_url = wanted
        cluster.save(update_fields=["git_path", "git_url"])
        where = f"in Git, as {path}" if path else "in the dashboard"
        record(user, "manage_in_git", f"marked {cluster} as managed {where}", cluster)


def patch(path: str, before: str, after: str) -> str:
    """For `git apply`, to which only a line feed ends a line."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    lines = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}")
    unended = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + unended for line in lines)
