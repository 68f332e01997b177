"""An administrator's pages for single sign-on: what groups give, and who an identity is."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from clusters.identity import single_sign_on
from clusters.models import GroupRole, Identity
from clusters.permissions.errors import Refused
from clusters.web.auth.single_sign_on import callback_url
from clusters.web.forms.users import GroupRoleForm
from clusters.web.views.access import administrator


@require_http_methods(["GET", "HEAD", "POST"])
def groups(request: HttpRequest) -> HttpResponse:
    admin = administrator(request, "edit the roles of groups")
    form = GroupRoleForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        single_sign_on.add_group_roles(admin, **form.cleaned_data)
        messages.success(request, "Saved. Members get the role at their next sign-in.")
        return redirect("groups")
    seen = Identity.objects.values_list("groups", flat=True)
    context = {
        "form": form,
        "given": GroupRole.objects.select_related("account"),
        "seen": sorted({group for names in seen for group in names}),
        "issuer": settings.OIDC_ISSUER,
        "callback": callback_url(),
        "claim": settings.OIDC_GROUPS_CLAIM,
        "administrators": settings.OIDC_ADMIN_GROUP,
    }
    return render(request, "users/groups.html", context)


@require_POST
def remove_group_role(request: HttpRequest, pk: int) -> HttpResponse:
    admin = administrator(request, "edit the roles of groups")
    if not (given := GroupRole.objects.filter(pk=pk).select_related("account").first()):
        messages.info(request, "The group no longer gives that role.")
        return redirect("groups")
    single_sign_on.remove_group_role(admin, given)
    messages.success(request, f"“{given.group}” no longer gives {given.role} in {given.account}.")
    return redirect("groups")


@require_POST
def decide(request: HttpRequest, pk: int) -> HttpResponse:
    admin = administrator(request, "confirm an identity")
    identity, choice = Identity.objects.filter(pk=pk).first(), request.POST.get("person")
    if not identity:
        messages.info(request, "That identity was dismissed. It is back at its next sign-in.")
        return redirect("users")
    users = {"new": None} | {str(each.pk): each for each in identity.similar_users()}
    if choice == "dismiss":
        single_sign_on.dismiss(admin, identity)
    elif choice in users:
        user = single_sign_on.confirm(admin, identity, users[choice], _links_seen(request))
        messages.success(request, f"{identity} can now sign in as {user}.")
    else:
        raise Refused(f"Choose who {identity} is.")
    return redirect("users")


@require_POST
def unlink(request: HttpRequest, pk: int) -> HttpResponse:
    admin = administrator(request, "end a user's single sign-on")
    single_sign_on.unlink(admin, user := get_object_or_404(User, pk=pk), _links_seen(request))
    messages.success(request, f"{user} no longer signs in through the provider.")
    return redirect("user", pk)


def _links_seen(request: HttpRequest) -> list[str] | None:
    return request.POST.getlist("link") or None
