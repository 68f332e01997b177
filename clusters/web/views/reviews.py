"""Plans: those that wait for me, the other open ones, and those that have ended."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.models import Emergency, Plan
from clusters.web.views.access import current_user
from clusters.web.views.helpers import paginate

PAGE = 15


def reviews(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    plans = Plan.objects.visible_to(user).select_related("cluster__account")
    mine = plans.to_review_by(user).order_by("expires_at", "pk")
    context = {
        "emergencies": Emergency.objects.unreviewed_for(user).select_related("plan__cluster"),
        "mine": paginate(request, mine, PAGE, "mine"),
        "others": paginate(request, plans.open().exclude(pk__in=mine.values("pk")), PAGE, "open"),
        "page": paginate(request, plans.exclude(Plan.IS_OPEN), PAGE),
    }
    return render(request, "reviews/page.html", context)
