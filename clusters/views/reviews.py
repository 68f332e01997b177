"""Plans: those that wait for me, the other open ones, and those that have ended."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.models import Plan
from clusters.views.access import person


def reviews(request: HttpRequest) -> HttpResponse:
    user = person(request)
    plans = Plan.objects.visible_to(user).select_related("cluster__account")
    mine = plans.to_review_by(user).order_by("expires_at")
    ended = plans.exclude(state__in=Plan.OPEN)
    context = {
        "mine": list(mine),
        "others": list(plans.open().exclude(pk__in=mine.values("pk"))),
        "page": Paginator(ended, 20).get_page(request.GET.get("page")),
    }
    return render(request, "reviews/page.html", context)
