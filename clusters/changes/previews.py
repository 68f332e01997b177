"""Previews: what a pull request would do. They replace no plan, and reserve no CIDR block."""

from clusters import backends
from clusters.audit.log import Actor, record, user_of
from clusters.changes.git import why_it_undoes
from clusters.changes.plan_job import prices_for
from clusters.changes.revisions import check_region, identity, read_manifest
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Account, Preview
from clusters.permissions.actions import authorized
from clusters.permissions.errors import checked_text
from clusters.queue import enqueue
from planner import api


def request_preview(
    actor: Actor, account: Account, manifest: str, reason: str, git: dict[str, str] | None
) -> Preview:
    reading = read_manifest(manifest)
    with authorized(actor, "preview", account):
        name, region = identity(reading)
        check_region(account, region)
        cluster = account.clusters.listed().filter(name=name).first()
        preview = account.previews.create(
            cluster=cluster,
            base=cluster.base if cluster else None,
            name=name,
            manifest=manifest,
            reason=checked_text(reason, "reason"),
            requester_name=user_of(actor).username,
            git=git,
            undoes=why_it_undoes(cluster, manifest) if cluster and git is not None else "",
        )
        record(actor, "preview", f"asked for {preview} of {name}", cluster or account)
        enqueue("make_preview", preview.pk)
        return preview


def make_preview(pk: int) -> None:
    """With the read role alone, so a pull request never makes kops run."""
    waiting = Preview.objects.filter(pk=pk, state=Preview.State.PLANNING)
    if not (preview := waiting.first()):
        return
    try:
        result = _computed(preview)
    except Exception as error:
        result = {"state": Preview.State.ERROR, "error": error_message(error)}
    retry_on_outage(waiting.update)(**result)


def _computed(preview: Preview) -> dict[str, object]:
    access, cluster = preview.account.access(f"sheerplan-preview-{preview.pk}"), preview.cluster
    body = api.plan(preview.sources, access)
    if cluster:
        body = api.explain(body, cluster.baseline, cluster.latest_snapshot)
    if preview.base:
        body = api.with_settings(body, api.diff(preview.base.sources, preview.sources))
    errors = backends.for_cluster(cluster).blocking_findings(body) if cluster else body.errors
    findings = tuple(one for one in body.findings if one.severity != "error" or one in errors)
    return {
        "state": Preview.State.BLOCKED if errors else Preview.State.PREVIEWED,
        "body_data": body.model_copy(update={"findings": findings}).model_dump(mode="json"),
        "estimate_data": api.estimate(body, prices_for(access, body)).model_dump(mode="json"),
    }
