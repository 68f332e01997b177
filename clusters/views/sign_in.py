from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from clusters.project.context import DEMO_USERS


@login_not_required
@require_POST
def demo(request: HttpRequest) -> HttpResponse:
    name, page = request.POST.get("username"), request.POST.get("next", "")
    if not settings.SANDBOX_URL or name not in DEMO_USERS:
        raise Http404
    if not (user := User.objects.filter(username=name, is_active=True).first()):
        messages.error(request, f"The sandbox has no active person named {name}.")
        return redirect("account_login")
    login(request, user)
    safe = url_has_allowed_host_and_scheme(page, request.get_host())
    return HttpResponseRedirect(page if safe else "/")


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")
