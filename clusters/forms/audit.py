from datetime import UTC, datetime, time

from django import forms
from django.db.models import Q, QuerySet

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

    def apply(self, events: QuerySet[Event]) -> QuerySet[Event]:
        """No events if a filter is invalid: a fuller list would pass for the answer."""
        if not self.is_valid():
            return events.none()
        asked, where = self.cleaned_data, Q()
        if text := asked["q"]:
            match = Q(terms__contains=f" {text.lower()} ")
            for field in ("text", "details__reason", "details__risks"):
                match |= Q(**{f"{field}__icontains": text})
            where &= match | Q(plan_id__in=events.filter(match).values("plan_id"))
        if asked["cluster"]:
            where &= Q(cluster_name=asked["cluster"].lower())
        if asked["person"]:
            where &= Q(actor_name__iexact=asked["person"])
        if asked["since"]:
            where &= Q(at__gte=datetime.combine(asked["since"], time.min, UTC))
        if asked["until"]:
            where &= Q(at__lte=datetime.combine(asked["until"], time.max, UTC))
        if asked["plan"] is not None:
            where &= Q(plan_id=asked["plan"])
        views = {
            "": Q(),
            "changes": Q(plan_id__isnull=False),
            "alone": Q(plan_id__in=events.filter(action="no_second_person").values("plan_id")),
            "problems": ~Q(result=Event.Result.OK),
            "access": Q(action__in=["sign_in", "sign_out", "role", "person", "account", "token"])
            | Q(action__in=["administer", "kubeconfig"]),
        }
        return events.filter(where & views[asked["show"]])
