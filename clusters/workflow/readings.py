"""Asking a job to read AWS, and keeping what it found. None of this writes there."""

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.models import Account, Cluster, Scan, StoreLookup
from clusters.workflow import pictures
from clusters.workflow.audit import exclusively, record
from clusters.workflow.planning import blocking
from clusters.workflow.queue import enqueue
from clusters.workflow.refusals import Refused
from clusters.workflow.rules import attempt
from planner import api


def request_scan(user: User, account: Account, region: str | None = None) -> list[Scan]:
    with attempt(user, "request_scan", account):
        if region and region not in account.regions:
            raise Refused(f"{account} is set up only for {', '.join(account.regions)}.")
        return [queue_scan(account, name) for name in ([region] if region else account.regions)]


def queue_scan(account: Account, region: str) -> Scan:
    scan, _ = account.scans.update_or_create(
        region=region, defaults={"requested_at": timezone.now()}
    )
    enqueue("scan", scan.pk)
    return scan


def finish_scan(scan: Scan, inventory: api.Inventory | None, error: str = "") -> None:
    row = Scan.objects.filter(pk=scan.pk)
    if inventory:
        row.update(data=inventory.model_dump(mode="json"), scanned_at=timezone.now())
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


def queue_check(cluster: Cluster) -> None:
    cluster.check_requested_at = timezone.now()
    cluster.save(update_fields=["check_requested_at"])
    enqueue("check_drift", cluster.pk)


def finish_check(checked: Cluster, found: api.Plan | None, error: str = "") -> None:
    """`checked` is the cluster as it was when the check began."""
    with exclusively():
        row = Cluster.objects.filter(pk=checked.pk)
        row.filter(check_requested_at=checked.check_requested_at).update(check_requested_at=None)
        cluster = row.get()
        same = (cluster.applied_id, cluster.changed_at) == (checked.applied_id, checked.changed_at)
        if not same or cluster.runs.live().exists():
            return  # it saw an apply at work, which is no drift
        if found:
            pictures.note_drift(cluster, found, blocking(found, cluster))
        else:
            row.update(check_error=error)
