"""Telling people of a review request, a failure or new drift. A job of its own, so that a dead
mail server or webhook never touches a run."""

from smtplib import SMTPException

import requests
from django.conf import settings
from django.core.mail import send_mail
from django.urls import reverse

from clusters.models import Account, Event, Plan
from clusters.workflow.audit import record

TOPICS = {"plan": "review", "run": "failure", "drift": "drift"}
HEADLINES = {"review": "Review requested", "failure": "Apply didn't finish", "drift": "New drift"}
MAX_LINES = 20


def send_notice(pk: int) -> None:
    event = Event.objects.get(pk=pk)
    if not (account := Account.objects.filter(pk=event.account_id or 0).first()):
        return
    topic, lines, link = TOPICS[event.action], _lines(event), settings.SITE_URL + _path(event)
    subject = f"{HEADLINES[topic]}: {event.cluster_name} in {account} ({account.environment})"
    if account.notice_emails:
        try:
            send_mail(subject, "\n".join([*lines, "", link]), None, account.notice_emails)
        except (SMTPException, OSError) as error:
            _failed(account, event, "email", type(error).__name__)
    if account.webhook_url:
        text = "\n".join([subject, *lines, link])
        payload = {
            "version": 1,
            "topic": topic,
            "account": account.alias,
            "cluster": event.cluster_name,
            "lines": lines,
            "url": link,
            # Chat services show this key, and would read <...> in it as a link or a mention.
            "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
        }
        _post(account, event, payload)


def _post(account: Account, event: Event, payload: dict[str, object]) -> None:
    try:
        reply = requests.post(account.webhook_url, json=payload, timeout=10, allow_redirects=False)
    except requests.RequestException as error:
        # Only the class: the message holds the address, which is often a secret.
        _failed(account, event, "webhook", type(error).__name__)
    else:
        if reply.status_code >= 300:
            _failed(account, event, "webhook", f"It answered {reply.status_code}.")


def _lines(event: Event) -> list[str]:
    lines = [f"{event}."]
    if plan := Plan.objects.filter(pk=event.plan_id or 0).first():
        lines.append(f"Asked for by {plan.requester_name}: {plan.reason}")
    points = [*event.details.get("risks", ()), *event.details.get("resources", ())]
    lines += [f"- {point}" for point in points[:MAX_LINES]]
    if len(points) > MAX_LINES:
        lines.append(f"- and {len(points) - MAX_LINES} more")
    return lines + ([why] if (why := event.details.get("why")) else [])


def _path(event: Event) -> str:
    if event.run_id:
        return reverse("run", args=[event.run_id])
    if event.plan_id:
        return reverse("plan", args=[event.plan_id])
    return reverse("cluster", args=[event.cluster_id])


def _failed(account: Account, event: Event, channel: str, why: str) -> None:
    text = f"couldn't send the {channel} notice about {event.cluster_name}"
    record(None, "notice", text, account, result=Event.Result.FAILED, why=why)
