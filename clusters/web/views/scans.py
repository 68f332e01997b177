"""The stored scans behind the ownership, address space and search pages."""

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.inventory.scans import request_scan
from clusters.models import Account, Scan, ScanSummary
from clusters.web.views.access import current_user
from clusters.web.views.helpers import is_htmx_target, poll_reply


def scans_for(user: User) -> list[Scan]:
    accounts = Account.objects.visible_to(user).active()
    scans = Scan.objects.filter(account__in=accounts).defer("data")
    return list(scans.select_related("account", "summary"))


def summaries_of(scans: list[Scan]) -> list[ScanSummary]:
    return [scan.summary for scan in scans if hasattr(scan, "summary")]


def rescan(request: HttpRequest) -> HttpResponse | None:
    """Answers the "Scan again" button and the poll that follows it; None for any other request."""
    user = current_user(request)
    accounts = Account.objects.visible_to(user).active()
    if request.method == "POST":
        for account in accounts:
            request_scan(user, account)
        return redirect(request.get_full_path())
    if is_htmx_target(request, "scanning"):
        waiting = Scan.objects.filter(account__in=accounts).exclude(requested_at=None).exists()
        return poll_reply(waiting)
    return None


def freshness(user: User, scans: list[Scan]) -> dict[str, object]:
    accounts = list(Account.objects.visible_to(user).active())
    read = {(scan.account_id, scan.region) for scan in scans if scan.scanned_at or scan.error}
    partly = {summary.pk for summary in summaries_of(scans) if summary.unread}
    return {
        "accounts": accounts,
        "scanning": any(scan.requested_at for scan in scans),
        "oldest": min((scan.scanned_at for scan in scans if scan.scanned_at), default=None),
        "troubled": [scan for scan in scans if scan.error or scan.pk in partly],
        "unscanned": [
            f"{account} {region}"
            for account in accounts
            for region in account.regions
            if (account.pk, region) not in read
        ],
    }
