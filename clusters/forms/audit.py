from datetime import UTC, datetime, time

from django import forms
from django.db.models import Q, QuerySet

from clusters.models import Event, event_search

_DATE = forms.DateInput({"type": "date"})


class EventFilter(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Resource ID, CIDR, or “port 22”"}),
    )
    cluster = forms.CharField(
        required=False, widget=forms.TextInput({"list": "cluster-names", "size": 16})
    )
    person = forms.CharField(
        required=False, widget=forms.TextInput({"list": "person-names", "size": 8})
    )
    since = forms.DateField(label="From", required=False, widget=_DATE)
    until = forms.DateField(label="To", required=False, widget=_DATE)
    show = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Everything"),
            ("changes", "Changes"),
            ("alone", "No second person"),
            ("problems", "Refusals and failures"),
            ("access", "Sign-ins, roles and policies"),
        ],
    )
    plan = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def matching(self, events: QuerySet[Event]) -> QuerySet[Event]:
        events, text = self._narrow(events), self.cleaned_data.get("q")
        return event_search.matching(events, text) if text else events

    def newest(self, events: QuerySet[Event], count: int) -> list[Event]:
        events = self._narrow(events)
        if text := self.cleaned_data.get("q"):
            events = event_search.newest_matching(events, text, count)
        return list(events.defer("terms")[:count])

    def _narrow(self, events: QuerySet[Event]) -> QuerySet[Event]:
        """No events if a filter is invalid: a fuller list would pass for the answer."""
        if not self.is_valid():
            return events.none()
        asked, where = self.cleaned_data, Q()
        if asked["cluster"]:
            where &= Q(cluster_name=asked["cluster"].lower())
        if asked["person"]:
            where &= Q(actor_name__iexact=asked["person"])
        if asked["since"]:
            where &= Q(at__gte=datetime.combine(asked["since"], time.min, UTC))
        if asked["until"]:
            early = Q(at__lte=datetime.combine(asked["until"], time.max, UTC))
            # An index alone finds where to begin, so that no later event has to be read.
            last = Event.objects.filter(early).values_list("pk", flat=True).first()
            where &= early & Q(pk__lte=last or 0)
        if asked["plan"] is not None:
            where &= Q(plan_id=asked["plan"])
        alone = Event.objects.filter(action="no_second_person")
        views = {
            "": Q(),
            "changes": Q(plan_id__isnull=False),
            "alone": Q(plan_id__in=alone.values("plan_id")),
            "problems": ~Q(result=Event.Result.OK),
            "access": Q(action__in=["sign_in", "sign_out", "role", "person", "account", "token"])
            | Q(action__in=["administer", "kubeconfig"]),
        }
        return events.filter(where & views[asked["show"]])
