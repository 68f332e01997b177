"""A pull request's preview, and the patch in which an edit of a cluster in Git ends."""

import base64

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from clusters.changes import git
from clusters.models import Preview
from clusters.permissions.errors import ManagedInGit
from clusters.web.charts import changes
from clusters.web.views.access import current_user
from clusters.web.views.helpers import is_htmx_target, poll_reply, with_fragments


@require_safe
@with_fragments
def preview(request: HttpRequest, pk: int) -> HttpResponse:
    preview = get_object_or_404(Preview.objects.visible_to(current_user(request)), pk=pk)
    if is_htmx_target(request, "planning"):
        return poll_reply(preview.state == Preview.State.PLANNING)
    body = preview.body
    context = {
        "preview": preview,
        "body": body,
        "risks": changes.risk_groups(body) if body else [],
        "findings": [
            f for f in (body.findings if body else ()) if f.severity == "error" or not f.old
        ],
    }
    return render(request, "git/preview.html", context)


def patch_page(request: HttpRequest, edit: ManagedInGit) -> HttpResponse:
    """The patch is inside its link, since nothing of the edit is stored."""
    text = git.patch(edit.cluster.git_path, edit.before.manifest, edit.manifest)
    encoded = base64.b64encode(text.encode()).decode()
    context = {"cluster": edit.cluster, "edit": edit, "href": f"data:text/x-diff;base64,{encoded}"}
    return render(request, "git/patch.html", context)
