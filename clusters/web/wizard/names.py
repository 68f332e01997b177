"""A new cluster's name must be free in its account."""

from clusters.changes.revisions import name_conflict
from clusters.models import Account, Cluster, Draft
from planner import api


def _cluster_named(account: Account | None, name: str) -> Cluster | None:
    if account is None or not name.isprintable():
        return None
    return account.clusters.listed().filter(name=name).first()


def reimported(draft: Draft) -> Cluster | None:
    """The cluster that this draft would import again."""
    existing = _cluster_named(draft.account, draft.name) if draft.form.get("imported") else None
    return existing if existing and not name_conflict(existing, draft.manifest) else None


def findings(
    account: Account | None, name: str, imported: str | None = None
) -> tuple[api.Finding, ...]:
    """`imported` is the manifest, for an import."""
    existing = _cluster_named(account, name)
    if not (why := existing and name_conflict(existing, imported)):
        return ()
    finding = api.Finding(
        severity="error",
        code="invalid-choice",
        message=why,
        fix="Choose another name, or edit that cluster.",
        document=f"Cluster/{name}",
        path="metadata.name",
    )
    return (finding,)
