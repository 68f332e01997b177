"""From a manifest's text to its cluster and its revision."""

from collections.abc import Iterable

from django.contrib.auth.models import User

from clusters.audit.log import Actor
from clusters.models import Account, Cluster, Revision
from clusters.permissions.actions import require
from clusters.permissions.errors import InvalidManifest, Refused
from planner import api


def read_manifest(manifest: str) -> api.Reading:
    return api.read([api.Source("cluster.yaml", manifest.encode(errors="surrogatepass"))])


def _identity(reading: api.Reading) -> tuple[str, str]:
    if not reading.manifest or not reading.manifest.name:
        raise InvalidManifest(reading.findings)
    name, region = reading.manifest.name, reading.manifest.cluster.region or ""
    if len(name) > 253 or not name.isprintable():
        raise Refused("The cluster's name must be a DNS name of at most 253 characters.")
    return name, region


def current_revision(cluster: Cluster) -> Revision:
    return cluster.revisions.get(pk=cluster.applied_id or cluster.head_id or 0)


def get_or_create_cluster(
    actor: Actor, account: Account, reading: api.Reading, manifest: str, *, importing: bool = False
) -> Cluster:
    name, _ = _identity(reading)
    cluster, new = account.clusters.listed().get_or_create(
        account=account, name=name, defaults={"protected": account.production}
    )
    if not new and cluster.head and cluster.head.manifest != manifest:
        in_use = cluster.built and not (importing and cluster.built_by_kops)
        if in_use or cluster.plans.open().exists():
            raise Refused(
                f"{account} already has a cluster named {name}. Edit that one, or change the name."
            )
    require(actor, "submit", cluster)
    return cluster


def check_name_and_region(cluster: Cluster, reading: api.Reading) -> None:
    """Under another name or region a plan would build a second cluster, and forget the first."""
    name, region = _identity(reading)
    account = cluster.account
    if name != cluster.name:
        raise Refused(
            f"The manifest is for {name}, and this cluster is {cluster}. A cluster can't be "
            "renamed: put the name back, or submit the manifest as a new cluster."
        )
    if region and region not in account.regions:
        raise Refused(
            f"The subnets are in {region}, and {account} is set up for "
            f"{', '.join(account.regions)}. Change the zones, or have an administrator add it."
        )
    if region and cluster.built and cluster.region and region != cluster.region:
        raise Refused(f"{cluster} is built in {cluster.region} and can't move. Clone it instead.")
    cluster.region = region or cluster.region
    cluster.save(update_fields=["region"])


def create_revision(
    user: User, cluster: Cluster, manifest: str, reason: str, parent: Revision | None
) -> Revision:
    if cluster.head and cluster.head.manifest == manifest:
        return cluster.head
    return cluster.revisions.create(
        number=cluster.revisions.count() + 1,
        parent=parent,
        manifest=manifest,
        reason=reason,
        author=user,
        author_name=user.username,
    )


def edited(revision: Revision, edits: Iterable[api.Edit]) -> str:
    try:
        return api.edit(revision.manifest, list(edits))
    except api.ManifestError as error:
        raise InvalidManifest(error.findings) from error
