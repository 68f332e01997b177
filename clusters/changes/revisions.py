"""From a manifest's text to its cluster and its revision."""

from collections.abc import Iterable

from django.contrib.auth.models import User

from clusters.audit.log import Actor
from clusters.inventory import field_index
from clusters.models import Account, Cluster, Revision
from clusters.permissions.actions import require
from clusters.permissions.errors import InvalidManifest, ManagedInGit, Refused
from planner import api


def read_manifest(manifest: str) -> api.Reading:
    return api.read([api.Source("cluster.yaml", manifest.encode(errors="surrogatepass"))])


def identity(reading: api.Reading) -> tuple[str, str]:
    if not reading.manifest or not reading.manifest.name:
        raise InvalidManifest(reading.findings)
    name, region = reading.manifest.name, reading.manifest.cluster.region or ""
    if len(name) > 253 or not name.isprintable():
        raise Refused("The cluster's name must be a DNS name of at most 253 characters.")
    return name, region


def current_revision(cluster: Cluster) -> Revision:
    """What work starts from: the applied revision, or the latest if there is none."""
    revisions = cluster.revisions
    if cluster.state == Cluster.State.DESTROYED:
        return revisions.exclude(applied_at=None).first() or revisions.get(pk=cluster.head_id or 0)
    return revisions.get(pk=cluster.stored_id or cluster.applied_id or cluster.head_id or 0)


def unapplied_revision(cluster: Cluster) -> Revision | None:
    """A later revision that a user may choose instead, such as one that is pending or sent back."""
    head = cluster.head
    return head if head and head.number > current_revision(cluster).number else None


def name_conflict(existing: Cluster, imported: str | None) -> str | None:
    """Why a new cluster can't have this one's name. `imported` is an import's manifest."""
    if imported is not None and (existing.built_by_kops or _is_latest(existing, imported)):
        return None
    built = "" if existing.built else f" ({existing.get_state_display().lower()})"
    return f"{existing.account} already has a cluster named {existing}{built}."


def _is_latest(cluster: Cluster, manifest: str) -> bool:
    return cluster.head is not None and cluster.head.manifest == manifest


def get_or_create_cluster(
    actor: Actor, account: Account, reading: api.Reading, manifest: str, *, importing: bool = False
) -> Cluster:
    name, _ = identity(reading)
    cluster, new = account.clusters.listed().get_or_create(
        account=account, name=name, defaults={"protected": account.production}
    )
    why = name_conflict(cluster, manifest if importing else None)
    if why and not new and not _is_latest(cluster, manifest):
        raise Refused(f"{why} Edit that one, or change the name.")
    require(actor, "submit", cluster)
    return cluster


def check_region(account: Account, region: str) -> None:
    if region and region not in account.regions:
        raise Refused(
            f"The subnets are in {region}, and {account} is set up for "
            f"{', '.join(account.regions)}. Change the zones, or have an administrator add it."
        )


def check_name_and_region(cluster: Cluster, reading: api.Reading) -> None:
    """Under another name or region a plan would build a second cluster, and forget the first."""
    name, region = identity(reading)
    if name != cluster.name:
        raise Refused(
            f"The manifest is for {name}, and this cluster is {cluster}. A cluster can't be "
            "renamed: put the name back, or submit the manifest as a new cluster."
        )
    check_region(cluster.account, region)
    if region and cluster.built and cluster.region and region != cluster.region:
        raise Refused(f"{cluster} is built in {cluster.region} and can't move. Clone it instead.")
    cluster.region = region or cluster.region
    cluster.save(update_fields=["region"])


def create_revision(
    user: User,
    cluster: Cluster,
    manifest: str,
    reason: str,
    parent: Revision | None,
    *,
    edited_here: bool = True,
) -> Revision:
    """`edited_here` is false for what a pipeline sends, and for what a state store holds."""
    if cluster.git_path and edited_here and (now := current_revision(cluster)).manifest != manifest:
        raise ManagedInGit(cluster, now, manifest)
    if cluster.head and cluster.head.manifest == manifest:
        return cluster.head
    revision = cluster.revisions.create(
        number=cluster.revisions.count() + 1,
        parent=parent,
        manifest=manifest,
        reason=reason,
        author=user,
        author_name=user.username,
    )
    field_index.index(revision)
    return revision


def edited(revision: Revision, edits: Iterable[api.Edit]) -> str:
    try:
        return api.edit(revision.manifest, list(edits))
    except api.ManifestError as error:
        raise InvalidManifest(error.findings) from error
