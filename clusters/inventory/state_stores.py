"""Listing the clusters in a kops state store, for an import."""

from dataclasses import replace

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
                lookup.manifests[name] = _importable(
                    api.read_stored(access, lookup.url, name), name
                )
            except (api.AwsError, api.ManifestError) as error:
                lookup.unreadable[name] = error_message(error)
    except Exception as error:
        lookup.error = error_message(error)
    lookup.finished_at = timezone.now()
    retry_on_outage(lookup.save)()


def _importable(sources: list[api.Source], folder: str) -> str:
    """Raises ManifestError unless the files describe the one cluster that the folder is for."""
    reading = api.read(sources)
    errors = [finding for finding in reading.findings if finding.severity == "error"]
    if reading.manifest:  # the plan reports its other errors
        errors = [error for error in errors if error.code == "several-clusters"]
    if errors:
        raise api.ManifestError(*map(_with_place, errors[:3]))
    if reading.manifest and (name := reading.manifest.name) != folder:
        message = f"It describes {name or 'a cluster without a name'}, not {folder}."
        fix = "Correct metadata.name, or move the folder."
        raise api.ManifestError(api.Place(f"{folder}/config").error("invalid-store", message, fix))
    return api.as_text(sources)


def _with_place(finding: api.Finding) -> api.Finding:
    line = f"line {finding.line}" if finding.line else ""
    where = ", ".join(filter(None, [finding.file, line])) or "The manifest"
    return replace(finding, message=f"{where}: {finding.message}")
