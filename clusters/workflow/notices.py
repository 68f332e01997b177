"""When a notice is tried. The sweep enqueues those that are due."""

from datetime import timedelta

from django.utils import timezone

from clusters.models import Account, Event, Notice
from clusters.workflow.audit import exclusively, record
from clusters.workflow.queue import enqueue

PAUSES = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60)]
TRIES = len(PAUSES) + 1
SENDING_TIME = timedelta(minutes=5)  # after that, its worker is taken for dead


def queue_notice(event: Event) -> None:
    Notice.objects.create(event_id=event.pk)
    enqueue("send_notice", event.pk)


def claim_notice(event_id: int) -> Notice | None:
    with exclusively():
        # A job that was queued before an upgrade may have no row.
        notice, _ = Notice.objects.get_or_create(event_id=event_id)
        if not notice.due_at or notice.due_at > timezone.now():
            return None
        notice.tries += 1
        notice.due_at = timezone.now() + SENDING_TIME if notice.tries < TRIES else None
        notice.save()
    return notice


def finish_notice(notice: Notice, account: Account | None, failures: dict[str, str]) -> None:
    """`failures` says why each channel that didn't take it failed."""
    again = bool(failures) and notice.tries < TRIES
    with exclusively():
        notice.due_at = timezone.now() + PAUSES[notice.tries - 1] if again else None
        notice.save()
        if again and notice.tries > 1:
            return  # the history tells of the first failure and of the last
        about = Event.objects.get(pk=notice.event_id).cluster_name
        sequel = "and will try again" if again else f"and gave up after {notice.tries} tries"
        for channel, why in failures.items():
            text = f"couldn't send the {channel} notice about {about}, {sequel}"
            record(None, "notice", text, account, result=Event.Result.FAILED, why=why)
