"""Listing the clusters in a kops state store, for an import."""

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import record
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Account, StateStoreLookup
from clusters.permissions.actions import authorized
from clusters.permissions.errors import Refused
from clusters.queue import enqueue
from planner import api


def list_state_store(user: User, account: Account, url: str) -> StateStoreLookup:
    with authorized(user, "look_in_store", account):
        url = url.strip()
        if len(url) > 1024 or not url.isprintable():
            raise Refused("That isn't a state store's address. Write it as s3://BUCKET/PREFIX.")
        lookup = account.lookups.create(owner=user, url=url)
        record(user, "look_in_store", f"listed the state store {url}", account)
        enqueue("read_store", lookup.pk)
        return lookup


def read_store(pk: int) -> None:
    if not (lookup := StateStoreLookup.objects.filter(pk=pk, finished_at=None).first()):
        return
    access = lookup.account.access("sheerplan-import")
    try:
        for name in api.stored_clusters(access, lookup.url):
            try:
                lookup.manifests[name] = api.as_text(api.read_stored(access, lookup.url, name))
            except (api.AwsError, api.ManifestError) as error:
                lookup.unreadable[name] = error_message(error)
    except Exception as error:
        lookup.error = error_message(error)
    lookup.finished_at = timezone.now()
    retry_on_outage(lookup.save)()
