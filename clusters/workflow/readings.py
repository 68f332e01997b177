"""Asking a job to read AWS, and keeping what it found. None of this writes there."""

from collections import defaultdict
from operator import attrgetter

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from clusters.models import Account, Cluster, Run, Scan, StoreLookup
from clusters.models.clusters import ClusterQuerySet
from clusters.workflow import listings, pictures
from clusters.workflow.audit import exclusively, record
from clusters.workflow.planning import blocking
from clusters.workflow.queue import enqueue
from clusters.workflow.refusals import Refused
from clusters.workflow.rules import attempt
from planner import api

BATCH = 50  # clusters in one job: it has 15 minutes, and its listings shouldn't grow old
_STANDING = attrgetter("applied_id", "changed_at", "checked_at")


def request_scan(user: User, account: Account, region: str | None = None) -> list[Scan]:
    with attempt(user, "request_scan", account):
        if region and region not in account.regions:
            raise Refused(f"{account} is set up only for {', '.join(account.regions)}.")
        return [queue_scan(account, name) for name in ([region] if region else account.regions)]


def queue_scan(account: Account, region: str) -> Scan:
    scans = Scan.objects.defer("data")
    scan, _ = scans.update_or_create(
        account=account, region=region, defaults={"requested_at": timezone.now()}
    )
    enqueue("scan", scan.pk)
    return scan


def finish_scan(scan: Scan, inventory: api.Inventory | None, error: str = "") -> None:
    """`scan` is the row as it was before the first read."""
    with exclusively():
        row = Scan.objects.filter(pk=scan.pk)
        if not row.filter(
            Q(scanned_at=scan.scanned_at) | Q(requested_at=scan.requested_at)
        ).exists():
            return  # a scan that is no older has been stored meanwhile
        if inventory:
            listings.store(scan, inventory)
        row.update(error=error)
        # A request made meanwhile may be about something that this scan didn't see yet.
        row.filter(requested_at=scan.requested_at).update(requested_at=None)


def look_in_store(user: User, account: Account, url: str) -> StoreLookup:
    with attempt(user, "look_in_store", account):
        url = url.strip()
        if len(url) > 1024 or not url.isprintable():
            raise Refused("That isn't a state store's address. Write it as s3://BUCKET/PREFIX.")
        lookup = account.lookups.create(owner=user, url=url)
        record(user, "look_in_store", f"listed the state store {url}", account)
        enqueue("read_store", lookup.pk)
        return lookup


def check_drift(user: User, cluster: Cluster) -> None:
    with attempt(user, "check_drift", cluster):
        queue_check(cluster)


def check_all(user: User) -> int:
    """Every cluster that the user may check. Returns how many those are."""
    with exclusively():
        return queue_checks(Cluster.objects.visible_to(user))


def queue_check(cluster: Cluster) -> None:
    cluster.check_requested_at = timezone.now()
    cluster.save(update_fields=["check_requested_at"])
    enqueue("check_drift", cluster.pk)


def queue_checks(clusters: ClusterQuerySet) -> int:
    """Leaves out those that can't be checked now, and doesn't ask twice."""
    ready = clusters.listed().filter(state=Cluster.State.LIVE).exclude(runs__state__in=Run.LIVE)
    count, idle = ready.count(), ready.filter(check_requested_at=None)
    batches = in_batches(idle)
    idle.update(check_requested_at=timezone.now())
    for batch in batches:
        enqueue("check_drift", *batch, scheduled=True)
    return count


def in_batches(clusters: QuerySet[Cluster]) -> list[list[int]]:
    """A batch is in one account and region, so that its checks share their listings."""
    places = defaultdict(list)
    for pk, account, region in clusters.order_by("pk").values_list("pk", "account", "region"):
        places[account, region].append(pk)
    return [pks[at : at + BATCH] for pks in places.values() for at in range(0, len(pks), BATCH)]


def finish_check(checked: Cluster, found: api.Plan | None, error: str = "") -> None:
    """`checked` is the cluster as it was before the first read."""
    with exclusively():
        cluster = Cluster.objects.get(pk=checked.pk)
        if cluster.check_requested_at != checked.check_requested_at:
            return  # another job has answered, or will answer a later request
        cluster.check_requested_at = None
        cluster.save(update_fields=["check_requested_at"])
        if _STANDING(cluster) != _STANDING(checked) or cluster.runs.live().exists():
            return  # it may have seen a run at work, which is no drift
        if found:
            pictures.note_drift(cluster, found, blocking(found, cluster))
        elif error:
            cluster.check_error = error
            cluster.save(update_fields=["check_error"])
