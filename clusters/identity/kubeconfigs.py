"""A kubeconfig's way from request to download. The right to it is checked at each stage."""

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Cluster, Event, Kubeconfig
from clusters.permissions.actions import authorized, why_not
from clusters.permissions.errors import Refused
from clusters.queue import enqueue
from planner import api


def request_kubeconfig(user: User, cluster: Cluster, public_key: str) -> Kubeconfig:
    with authorized(user, "kubeconfig", cluster):
        # A double click gets one certificate, for the later key: the browser keeps only that.
        waiting = cluster.kubeconfigs.filter(owner=user, finished_at=None).first()
        asked = waiting or Kubeconfig(cluster=cluster, owner=user)
        asked.public_key, asked.created_at = public_key, timezone.now()
        asked.save()
        enqueue("sign_kubeconfig", asked.pk)
        return asked


def sign_kubeconfig(pk: int) -> None:
    if not (asked := Kubeconfig.objects.filter(pk=pk, finished_at=None).first()):
        return
    cluster, user = asked.cluster, asked.owner
    if reason := why_not(user, "kubeconfig", cluster):
        finish_kubeconfig(asked, None, reason)
        return
    access = cluster.account.access(f"sheerplan-kubeconfig-{pk}")
    try:
        signed = api.credential(
            cluster.sources, access, public_key=asked.public_key, user=user.username
        )
    except Exception as error:
        retry_on_outage(finish_kubeconfig)(asked, None, error_message(error))
    else:
        retry_on_outage(finish_kubeconfig)(asked, signed)


def finish_kubeconfig(asked: Kubeconfig, signed: api.Credential | None, error: str = "") -> None:
    """The event is written here: from now on the certificate works, downloaded or not."""
    with global_lock():
        waiting = Kubeconfig.objects.filter(
            pk=asked.pk, public_key=asked.public_key, finished_at=None
        )
        data = signed.model_dump(mode="json") if signed else None
        if not waiting.update(data=data, error=error, finished_at=timezone.now()):
            return
        if signed:
            facts = signed.model_dump(mode="json", include={"user", "serial", "expires"})
            text = f"was issued {asked}, valid until {signed.expires:%Y-%m-%d %H:%M} UTC"
            record(asked.owner, "kubeconfig", text, asked.cluster, **facts)
        else:
            text, failed = f"asked for {asked}", Event.Result.FAILED
            record(asked.owner, "kubeconfig", text, asked.cluster, result=failed, why=error)


def download_kubeconfig(user: User, asked: Kubeconfig, private_key: str) -> str:
    with authorized(user, "kubeconfig", asked.cluster):
        signed = asked.credential
        if signed is None:
            raise Refused("This kubeconfig isn't ready. Wait for it, or ask for another.")
        record(user, "download", f"downloaded {asked}", asked.cluster, serial=signed.serial)
        return signed.kubeconfig(private_key)
