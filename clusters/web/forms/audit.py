from datetime import UTC, datetime, time

from django import forms
from django.db.models import Q, QuerySet

from clusters.audit import reading, search
from clusters.models import Event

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
        label="User", required=False, widget=forms.TextInput({"list": "usernames", "size": 8})
    )
    since = forms.DateField(label="From", required=False, widget=_DATE)
    until = forms.DateField(label="To", required=False, widget=_DATE)
    show = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Everything"),
            ("changes", "Changes"),
            ("alone", "No approval required"),
            ("problems", "Refusals and failures"),
            ("access", "Sign-ins, roles and policies"),
        ],
    )
    plan = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def matching(self, visible: QuerySet[Event]) -> QuerySet[Event]:
        """No events if a filter is invalid: a fuller list would pass for the answer."""
        if not self.is_valid():
            return visible.none()
        events = visible.filter(self._fields(), self._saved(visible))
        return search.either(events, *self._search(visible)) if self.cleaned_data["q"] else events

    def newest(self, visible: QuerySet[Event], count: int, before: int | None) -> list[Event]:
        """The first `count` of `matching` that are older than the event `before`."""
        if not self.is_valid():
            return []
        events = visible.filter(self._fields(), Q() if before is None else Q(pk__lt=before))
        saved = self._saved(visible)
        if self.cleaned_data["q"]:
            ids = search.newest_of_either(events.filter(saved), *self._search(visible), count)
        elif self.cleaned_data["show"] == "alone":
            ids = search.newest(events, saved, count)
        else:
            ids = list(events.filter(saved).values_list("pk", flat=True)[:count])
        return reading.read(Event.objects.filter(pk__in=ids).defer("terms"))

    def _search(self, visible: QuerySet[Event]) -> tuple[Q, Q]:
        """Events that mention the text, and the other events of their changes."""
        mentions = search.mentioning(self.cleaned_data["q"])
        return mentions, search.in_a_change_with(visible.filter(mentions))

    def _fields(self) -> Q:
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
        return where

    def _saved(self, visible: QuerySet[Event]) -> Q:
        return {
            "": Q(),
            "changes": Q(plan_id__isnull=False),
            "alone": search.in_a_change_with(visible.filter(action="no_second_person")),
            "problems": ~Q(result=Event.Result.OK),
            "access": Q(action__in=["sign_in", "sign_out", "role", "person", "account", "token"])
            | Q(action__in=["administer", "kubeconfig"]),
        }[self.cleaned_data["show"]]
