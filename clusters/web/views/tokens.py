from django.contrib import messages
from django.core.exceptions import NON_FIELD_ERRORS
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from clusters.audit.log import global_lock
from clusters.identity import tokens
from clusters.models import Token
from clusters.web.forms.users import TokenForm
from clusters.web.views.access import current_user


def _tokens(request: HttpRequest) -> QuerySet[Token]:
    user = current_user(request)
    return (Token.objects if user.is_superuser else user.tokens).select_related("owner")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def index(request: HttpRequest) -> HttpResponse:
    user, secret = current_user(request), None
    form = TokenForm(user, request.POST if request.method == "POST" else None)
    if form.is_bound:
        with global_lock():
            if form.is_valid():
                typed = form.cleaned_data
                secret = tokens.create_token(user, typed["name"], typed["days"])
    if form.has_error(NON_FIELD_ERRORS, "repeated"):
        messages.info(
            request,
            f"“{form.cleaned_data['name']}” was created already, and can't be shown again. "
            "If you didn't copy it, revoke it and create another.",
        )
        return redirect("tokens")
    if secret:  # shown in this reply and not after a redirect, which would have to store it
        form = TokenForm(user)
    context = {"form": form, "secret": secret, "tokens": _tokens(request)}
    return render(request, "tokens/index.html", context)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    if not Token.objects.filter(pk=pk).exists():
        messages.info(request, "That token is revoked already.")
        return redirect("tokens")
    token = get_object_or_404(_tokens(request), pk=pk)
    tokens.revoke_token(current_user(request), token)
    messages.success(request, f"Revoked “{token}”.")
    return redirect("tokens")
