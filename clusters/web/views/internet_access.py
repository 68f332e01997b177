"""What is open to the internet, across the fleet."""

from django import forms
from django.db.models import Case, Exists, OuterRef, Prefetch, Q, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.models import Account, Cluster, OpenPort
from clusters.web.views.access import current_user
from clusters.web.views.helpers import paginate, query_text

PAGE = 40
# Such a cluster may have anything open, so no filter on ports hides it.
UNCERTAIN = (
    Q(access_read_at=None)
    | Q(state=Cluster.State.PARTIAL)
    | Q(checked_at=None)
    | ~Q(check_error="")
    | ~Q(unread_security_groups=[])
)


class PortFilter(forms.Form):
    port = forms.IntegerField(required=False, min_value=0, max_value=65535)
    anywhere = forms.BooleanField(required=False)

    def matching(self) -> QuerySet[OpenPort]:
        ports, given = OpenPort.objects.all(), self.cleaned_data if self.is_valid() else {}
        if (port := given.get("port")) is not None:
            ports = ports.filter(from_port__lte=port, to_port__gte=port)
        return ports.filter(anywhere=True) if given.get("anywhere") else ports


def table(request: HttpRequest) -> HttpResponse:
    user, form = current_user(request), PortFilter(request.GET)
    built = Cluster.objects.visible_to(user).listed()
    built = built.filter(state__in=[Cluster.State.LIVE, Cluster.State.PARTIAL])
    ports = form.matching()
    own = ports.filter(cluster=OuterRef("pk"))
    shown = built.filter(name__icontains=query_text(request, "q"))
    if account := query_text(request, "account"):
        shown = shown.filter(account__alias=account)
    if narrowed := ports.query.has_filters():
        shown = shown.filter(UNCERTAIN | Exists(own))
    worst_first = Case(
        When(Exists(own.filter(anywhere=True)), then=0),
        When(Exists(own.filter(in_manifest=False)), then=1),
        When(UNCERTAIN, then=2),
        When(Exists(own), then=3),
        default=4,
    )
    rows = shown.select_related("account").prefetch_related(Prefetch("open_ports", ports, "ports"))
    context = {
        "form": form,
        "narrowed": narrowed,
        "page": paginate(request, rows.order_by(worst_first, "name", "pk"), PAGE),
        "total": built.count(),
        "open_to_all": built.filter(open_ports__anywhere=True).distinct().count(),
        "uncertain": built.filter(UNCERTAIN).count(),
        "accounts": Account.objects.visible_to(user),
    }
    return render(request, "fleet/internet_access.html", context)
