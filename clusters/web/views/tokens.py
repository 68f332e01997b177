from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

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
    form, secret = TokenForm(request.POST if request.method == "POST" else None), None
    if form.is_valid():
        # Shown in this reply and not after a redirect, which would have to store it.
        secret = tokens.create_token(current_user(request), **form.cleaned_data)
        form = TokenForm()
    context = {"form": form, "secret": secret, "tokens": _tokens(request)}
    return render(request, "tokens/index.html", context)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(_tokens(request), pk=pk)
    tokens.revoke_token(current_user(request), token)
    messages.success(request, f"Revoked “{token}”.")
    return redirect("tokens")
