"""The images that a cluster's instance groups launch, against the newest that its scan found."""

from clusters.models import Cluster, Scan
from planner import api


def newer_images(cluster: Cluster) -> dict[str, api.SeenImage]:
    """By instance group. Only Canonical's Ubuntu 24.04 is known to have a newer build."""
    scans = Scan.objects.filter(account=cluster.account_id, region=cluster.region)
    seen = scans.values_list("data__newest_images", flat=True).first() or ()
    newest = [api.SeenImage.model_validate(image) for image in seen]
    return {
        group.name: image
        for group in (cluster.latest_snapshot.groups if cluster.latest_snapshot else ())
        for image in newest
        if group.image and image.is_newer_build_of(group.image)
    }


def edits_to_newest(cluster: Cluster) -> list[api.Edit]:
    return [
        api.Edit(f"InstanceGroup/{group}", "spec.image", f"{image.owner}/{image.name}")
        for group, image in newer_images(cluster).items()
    ]
