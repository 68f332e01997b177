"""Administrators reserve and release CIDR blocks."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from clusters.changes import reserved_cidrs
from clusters.models import ReservedCidr
from clusters.permissions.errors import Refused
from clusters.web.forms.reserved_cidrs import ReservedCidrForm
from clusters.web.views.access import administrator


def reserve(request: HttpRequest) -> HttpResponse:
    admin = administrator(request, "edit the reserved CIDR blocks")
    form = ReservedCidrForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            reserved_cidrs.reserve(admin, **form.cleaned_data)
        except Refused as refusal:
            form.add_error("cidr", str(refusal))
        else:
            messages.success(request, f"{form.cleaned_data['cidr']} is reserved.")
            return redirect("reserved-cidrs")
    context = {"form": form, "reserved": reserved_cidrs.in_order(), "editable": True}
    return render(request, "addresses/reserved.html", context)


@require_POST
def release(request: HttpRequest, pk: int) -> HttpResponse:
    admin = administrator(request, "edit the reserved CIDR blocks")
    if reserved := ReservedCidr.objects.filter(pk=pk).first():
        reserved_cidrs.release(admin, reserved)
        messages.success(request, f"{reserved.cidr} is no longer reserved for “{reserved.name}”.")
    else:
        messages.info(request, "That CIDR block was already released.")
    return redirect("reserved-cidrs")
