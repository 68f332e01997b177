from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from clusters.identity.users import change_password, save_user
from clusters.models import Account, Grant, Identity, Role
from clusters.permissions.errors import Refused
from clusters.web.forms.users import UserForm
from clusters.web.views.access import administrator, current_user

MOST_WAITING = 10


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    grants = Grant.objects.filter(account__in=Account.objects.visible_to(user))
    users = User.objects.select_related("identity").order_by("-is_active", "username")
    if not user.is_superuser:
        colleagues = Q(pk__in=grants.values("user")) | Q(is_superuser=True) | Q(pk=user.pk)
        users = users.filter(colleagues)
    shown = grants.select_related("account").order_by("account__alias")
    users = users.prefetch_related(Prefetch("grants", shown))
    rows = [
        (each, [[g.account for g in each.grants.all() if g.role == role] for role in Role.values])
        for each in users
    ]
    waiting = Identity.objects.filter(user=None)[:MOST_WAITING] if user.is_superuser else ()
    return render(request, "users/index.html", {"users": rows, "waiting": waiting})


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    administrator(request, "edit users and their roles")
    subject = get_object_or_404(User, pk=pk) if pk is not None else None
    form = UserForm(request.POST if request.method == "POST" else None, instance=subject)
    if form.is_valid():
        new_password = form.cleaned_data["new_password"]
        try:
            save_user(current_user(request), form.instance, form.roles(), new_password)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            if form.instance == request.user:
                update_session_auth_hash(request, form.instance)
            messages.success(request, f"Saved {form.instance}.")
            return redirect("users")
    return render(request, "users/edit.html", {"form": form, "subject": subject})


@require_http_methods(["GET", "HEAD", "POST"])
def password(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form = PasswordChangeForm(user, request.POST if request.method == "POST" else None)
    form.fields["new_password1"].help_text = "At least 12 characters."
    if form.is_valid():
        change_password(user, form.cleaned_data["new_password1"])
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed.")
        return redirect("users")
    return render(request, "users/password.html", {"form": form})
