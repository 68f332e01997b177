from contextlib import nullcontext
from datetime import timedelta

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.models import User
from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from clusters.audit.log import global_lock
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


@never_cache  # a refused form holds the typed password
@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    administrator(request, "edit users and their roles")
    posted = request.POST if request.method == "POST" else None
    with nullcontext() if posted is None else global_lock():
        subject = get_object_or_404(User, pk=pk) if pk is not None else None
        form = UserForm(posted, instance=subject)
        saved = _save(current_user(request), form) if form.is_valid() else _just_added(form)
    if not saved:
        return render(request, "users/edit.html", {"form": form, "subject": subject})
    if saved == request.user and saved.password != current_user(request).password:
        update_session_auth_hash(request, saved)
    messages.success(request, f"Saved {saved}.")
    return redirect("users")


def _save(admin: User, form: UserForm) -> User | None:
    user: User = form.instance
    try:
        save_user(admin, user, form.roles(), form.cleaned_data["new_password"])
    except Refused as refusal:
        form.add_error(None, str(refusal))
        return None
    return user


def _just_added(form: UserForm) -> User | None:
    """The user whom the first click of a double click added."""
    if list(form.errors) != ["username"] or not form.has_error("username", "unique"):
        return None
    recent = User.objects.filter(date_joined__gt=timezone.now() - timedelta(minutes=1))
    user = recent.filter(username=form.data.get("username", "").strip()).first()
    same = user and user.check_password(form.cleaned_data["new_password"]) and form.describes(user)
    return user if same else None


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
    if list(form.errors) == ["old_password"] and user.check_password(form.data["new_password1"]):
        messages.info(request, "That is your password already.")  # as after a double click
        return redirect("users")
    return render(request, "users/password.html", {"form": form})
