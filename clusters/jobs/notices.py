"""Telling people of a review request, a failure or new drift. A job of its own, so that a dead
mail server or webhook never touches a run."""

import html
import re
from dataclasses import dataclass

import requests
from django.conf import settings
from django.core.mail import send_mail
from django.urls import reverse

from clusters.models import Account, Event, Plan
from clusters.workflow.notices import claim_notice, finish_notice

TOPICS = {"plan": "review", "run": "failure", "drift": "drift"}
HEADLINES = {"review": "Review requested", "failure": "Apply didn't finish", "drift": "New drift"}
MAX_LINES = 20


@dataclass(frozen=True)
class Message:
    topic: str
    cluster: str
    subject: str
    lines: list[str]
    link: str


def send_notice(pk: int) -> None:
    if not (notice := claim_notice(pk)):
        return
    event, failures = Event.objects.get(pk=pk), {}
    if account := Account.objects.filter(pk=event.account_id or 0).first():
        message = _message(account, event)
        for channel, send in {"email": _email, "webhook": _webhook}.items():
            if channel in notice.delivered:
                continue
            try:
                send(account, message)
            except requests.HTTPError as error:
                failures[channel] = str(error)
            except (OSError, ValueError) as error:
                # Only the class: the message holds the address, which is often a secret.
                failures[channel] = type(error).__name__
            else:
                notice.delivered.append(channel)
    finish_notice(notice, account, failures)


def _email(account: Account, message: Message) -> None:
    if account.notice_emails:
        body = "\n".join([*message.lines, "", message.link])
        send_mail(message.subject, body, None, account.notice_emails)


def _webhook(account: Account, message: Message) -> None:
    if not account.webhook_url:
        return
    payload = {
        "version": 1,
        "topic": message.topic,
        "account": account.alias,
        "cluster": message.cluster,
        "lines": message.lines,
        "url": message.link,
        "text": "\n".join([*map(_for_chat, [message.subject, *message.lines]), message.link]),
    }
    # Streamed, so that the reply's body is never read.
    with requests.post(
        account.webhook_url, json=payload, timeout=10, allow_redirects=False, stream=True
    ) as reply:
        if reply.status_code >= 300:
            raise requests.HTTPError(f"It answered {reply.status_code}.", response=reply)


def _for_chat(line: str) -> str:
    """Chat services read <...>, @name and [words](address) as mentions and links."""
    return re.sub(r"@|\](?=\()", "\\g<0>\N{ZERO WIDTH SPACE}", html.escape(line, quote=False))


def _message(account: Account, event: Event) -> Message:
    topic = TOPICS[event.action]
    subject = f"{HEADLINES[topic]}: {event.cluster_name} in {account} ({account.environment})"
    # One line each, so that nobody's text can pass for a line of Sheerplan's.
    subject, *lines = (" ".join(text.split()) for text in [subject, *_lines(event)])
    return Message(topic, event.cluster_name, subject, lines, settings.SITE_URL + _path(event))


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
