"""Scanning a region of an account for its VPCs and tagged resources."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Min, Q
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.inventory import scan_index
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Account, Event, Scan
from clusters.permissions.actions import authorized
from clusters.permissions.errors import Refused
from clusters.queue import enqueue
from planner import api

DOUBLE_CLICK = timedelta(seconds=2)  # a later request may be about what the first scan missed


def request_scan(user: User, account: Account, region: str | None = None) -> list[Scan]:
    with authorized(user, "request_scan", account):
        if region and region not in account.regions:
            raise Refused(f"{account} is set up only for {', '.join(account.regions)}.")
        regions = [region] if region else account.regions
        text = f"asked for a scan of {account} in {', '.join(regions)}"
        pending = account.scans.filter(region__in=regions).exclude(requested_at=None)
        since = pending.aggregate(first=Min("requested_at"))["first"]
        asked = Event.objects.filter(action="scan", actor_id=user.pk, text=text)
        if since and asked.filter(at__gte=since, at__gt=timezone.now() - DOUBLE_CLICK).exists():
            return list(pending.defer("data"))
        scans = [queue_scan(account, name) for name in regions]
        record(user, "scan", text, account)
        return scans


def queue_scan(account: Account, region: str) -> Scan:
    scans = Scan.objects.defer("data")
    scan, _ = scans.update_or_create(
        account=account, region=region, defaults={"requested_at": timezone.now()}
    )
    enqueue("scan", scan.pk)
    return scan


def scan(pk: int) -> None:
    if not (row := Scan.objects.filter(pk=pk).exclude(requested_at=None).defer("data").first()):
        return
    try:
        inventory = api.scan(row.account.access("sheerplan-scan"), row.region)
        retry_on_outage(finish_scan)(row, inventory)
    except Exception as error:
        retry_on_outage(finish_scan)(row, None, error_message(error))


def finish_scan(scan: Scan, inventory: api.Inventory | None, error: str = "") -> None:
    """`scan` is the row as it was before the first read."""
    with global_lock():
        row = Scan.objects.filter(pk=scan.pk)
        not_overtaken = Q(scanned_at=scan.scanned_at) | Q(requested_at=scan.requested_at)
        if not row.filter(not_overtaken).exists():
            return  # a scan that is no older has been stored meanwhile
        if inventory:
            scan_index.store(scan, inventory)
        row.update(error=error)
        # A request made meanwhile may be about something that this scan didn't see yet.
        row.filter(requested_at=scan.requested_at).update(requested_at=None)
