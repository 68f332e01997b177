"""Email and webhook notifications of a review request, a failed run, new drift and the like.

They are sent by a job of their own, so that a dead mail server or webhook never affects a run.
"""

import html
import re
from dataclasses import dataclass
from datetime import timedelta

import requests
from django.conf import settings
from django.core.mail import send_mail
from django.urls import reverse
from django.utils import timezone

from clusters.audit.log import global_lock, record
from clusters.models import Account, Event, Notification, Plan, Role
from clusters.queue import enqueue

PAUSES = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60)]
TRIES = len(PAUSES) + 1
SENDING_TIME = timedelta(minutes=5)  # after that, its worker is taken for dead

# By an event's action, unless its details name the topic.
TOPICS = {
    "plan": "review",
    "run": "failure",
    "drift": "drift",
    "approve": "approval",
    "applied": "success",
    "emergency": "emergency",
    "unschedule": "failure",
}
HEADLINES = {
    "review": "Review requested",
    "failure": "Apply didn't finish",
    "drift": "New drift",
    "approval": "Approved",
    "success": "Applied",
    "emergency": "Emergency apply",
    "waiting": "Waits for a person",
}
MAX_LINES = 20


@dataclass(frozen=True)
class Message:
    topic: str
    cluster: str
    subject: str
    lines: list[str]
    link: str


def queue_notification(event: Event) -> None:
    Notification.objects.create(event_id=event.pk)
    enqueue("send_notice", event.pk)


def queue_progress(event: Event) -> None:
    """Of an approval or a success, which only some accounts want."""
    if Account.objects.filter(pk=event.account_id or 0, notify_progress=True).exists():
        queue_notification(event)


def send_notification(pk: int) -> None:
    if not (notification := claim_notification(pk)):
        return
    event, failures = Event.objects.get(pk=pk), {}
    if account := Account.objects.filter(pk=event.account_id or 0).first():
        message = _message(account, event)
        for channel, send in {"email": _email, "webhook": _webhook}.items():
            if channel in notification.delivered:
                continue
            try:
                send(account, message)
            except requests.HTTPError as error:
                failures[channel] = str(error)
            except (OSError, ValueError) as error:
                # Only the class: the message holds the address, which is often a secret.
                failures[channel] = type(error).__name__
            else:
                notification.delivered.append(channel)
    finish_notification(notification, account, failures)


def claim_notification(event_id: int) -> Notification | None:
    with global_lock():
        # A job that was queued before an upgrade may have no row.
        notification, _ = Notification.objects.get_or_create(event_id=event_id)
        if not notification.due_at or notification.due_at > timezone.now():
            return None
        notification.tries += 1
        notification.due_at = timezone.now() + SENDING_TIME if notification.tries < TRIES else None
        notification.save()
    return notification


def finish_notification(
    notification: Notification, account: Account | None, failures: dict[str, str]
) -> None:
    """`failures` says why each channel that didn't take it failed."""
    again = bool(failures) and notification.tries < TRIES
    with global_lock():
        notification.due_at = timezone.now() + PAUSES[notification.tries - 1] if again else None
        notification.save()
        if again and notification.tries > 1:
            return  # the audit log records only the first failure and the last
        about = _about(Event.objects.get(pk=notification.event_id))
        sequel = "and will try again" if again else f"and gave up after {notification.tries} tries"
        for channel, why in failures.items():
            text = f"couldn't send the {channel} notification about {about}, {sequel}"
            record(None, "notice", text, account, result=Event.Result.FAILED, why=why)


def _email(account: Account, message: Message) -> None:
    addresses = list(account.notice_emails)
    if message.topic == "emergency":
        approvers = account.grants.filter(role=Role.APPROVER, user__is_active=True)
        addresses += filter(None, approvers.values_list("user__email", flat=True))
    if addresses:
        body = "\n".join([*message.lines, "", message.link])
        send_mail(message.subject, body, None, list(dict.fromkeys(addresses)))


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
    topic = event.details.get("topic") or TOPICS[event.action]
    topic = "success" if event.action == "run" and event.result == Event.Result.OK else topic
    subject = f"{HEADLINES[topic]}: {_about(event)} in {account} ({account.environment})"
    # One line each, so that nobody's text can pass for a line of Sheerplan's.
    subject, *lines = (" ".join(text.split()) for text in [subject, *_lines(event)])
    return Message(topic, event.cluster_name, subject, lines, settings.SITE_URL + _path(event))


def _about(event: Event) -> str:
    number = event.details.get("change_set") if event.action == "change_set" else None
    return f"change set {number}" if number else event.cluster_name


def _lines(event: Event) -> list[str]:
    lines = [f"{event}."]
    if plan := Plan.objects.filter(pk=event.plan_id or 0).first():
        lines.append(f"Asked for by {plan.requester_name}: {plan.reason}")
    points = [*event.details.get("guardrails", ()), *event.details.get("risks", ())]
    points += [*event.details.get("resources", ())]
    # Each list has its own limit, so that many settings never push a risk out.
    for mark, texts in (("Setting:", event.details.get("settings", ())), ("-", points)):
        lines += [f"{mark} {text}" for text in texts[:MAX_LINES]]
        if len(texts) > MAX_LINES:
            lines.append(f"{mark} and {len(texts) - MAX_LINES} more")
    return lines + ([why] if (why := event.details.get("why")) else [])


def _path(event: Event) -> str:
    if event.action == "change_set":
        return reverse("change-set", args=[event.details["change_set"]])
    if event.run_id:
        return reverse("run", args=[event.run_id])
    if event.plan_id:
        return reverse("plan", args=[event.plan_id])
    return reverse("cluster", args=[event.cluster_id])
