"""What each cluster has open to the internet, as rows, so that the fleet's table loads no plans."""

from collections import defaultdict
from collections.abc import Iterable

from django.utils import timezone

from clusters.models import Cluster, OpenPort
from planner import api

EVERY_PORT = (0, 65535)


def by_source(paths: Iterable[api.AccessPath]) -> dict[api.AccessPath, list[str]]:
    """The paths that differ only in where they lead, each with its targets."""
    targets: dict[api.AccessPath, list[str]] = defaultdict(list)
    for path in paths:
        alike = targets[path.model_copy(update={"target": "", "load_balancer": None})]
        alike += [] if path.target in alike else [path.target]
    return dict(targets)


def update(cluster: Cluster, body: api.Plan) -> None:
    """To what AWS had when `body` was planned. The caller saves the cluster."""
    known = cluster.built and body.access is not None
    cluster.access_read_at = timezone.now() if known else None
    cluster.unread_security_groups = list(body.unread_security_groups) if known else []
    cluster.open_ports.all().delete()
    if known:
        opened = set(body.opened)
        wanted = [path for path in body.access or () if path not in opened]
        OpenPort.objects.bulk_create(
            _row(cluster, path, targets, in_manifest)
            for in_manifest, paths in ((True, wanted), (False, body.closed))
            for path, targets in by_source(paths).items()
            if path.internet
        )


def _row(cluster: Cluster, path: api.AccessPath, targets: list[str], in_manifest: bool) -> OpenPort:
    ports = (path.from_port, path.to_port)
    low, high = {"all": EVERY_PORT, "tcp": ports, "udp": ports}.get(path.protocol, (None, None))
    return OpenPort(
        cluster=cluster,
        source=path.source,
        anywhere=path.source.endswith("/0"),
        traffic=path.traffic,
        from_port=low,
        to_port=high,
        targets=" ".join(targets),
        in_manifest=in_manifest,
    )
