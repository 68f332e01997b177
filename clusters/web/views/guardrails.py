"""An account's guardrails. Its users read them, and administrators edit them."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from clusters.identity import guardrails
from clusters.models import Account
from clusters.models.guardrails import Guardrails
from clusters.permissions.errors import Refused
from clusters.web.forms.guardrails import FreezeForm, RulesForm, WindowForm
from clusters.web.views.access import administrator, current_user


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(Account.objects.visible_to(current_user(request)), pk=pk)
    now, act = account.guardrails, request.POST.get("act")
    posted = {act: request.POST}
    rules = RulesForm(now, posted.get("rules"))
    window, freeze = WindowForm(posted.get("window")), FreezeForm(now.zone, posted.get("freeze"))
    if request.method == "POST":
        user = administrator(request, f"edit the guardrails of {account}", account)
        if "remove" in request.POST:
            guardrails.remove(user, account, request.POST["remove"])
            return redirect("guardrails", pk)
        for form in (window, freeze):
            if form.is_valid():
                guardrails.add(user, account, form.entry())
                return redirect("guardrails", pk)
        if rules.is_valid() and _save(user, account, rules):
            messages.success(request, "The guardrails are saved. They hold for open plans too.")
            return redirect("guardrails", pk)
    now = account.guardrails
    context = {
        "account": account,
        "now": now,
        "in_words": {
            label: text
            for label, text in guardrails.in_words(now).items()
            if label not in ("Change windows", "Freezes", "Time zone")
        },
        "freezes": [(one, now.local(one.starts), now.local(one.ends)) for one in now.freezes],
        "editable": current_user(request).is_superuser and not account.archived_at,
        "rules": rules,
        "window": window,
        "freeze": freeze,
    }
    return render(request, "guardrails/page.html", context)


def _save(user: User, account: Account, form: RulesForm) -> bool:
    def fields(now: Guardrails) -> dict[str, Any]:
        wanted = Guardrails.model_validate(form.as_fields())
        if form.fingerprint(now) not in (
            form.cleaned_data["opened_with"],
            form.fingerprint(wanted),
        ):
            form.data = {**form.data.dict(), "opened_with": form.fingerprint(now)}  # type: ignore[attr-defined]
            raise Refused(
                "Someone changed the rules after you opened this page, so nothing was saved. "
                "Compare yours with those in force, and save again to replace them."
            )
        return form.as_fields()

    try:
        guardrails.update(user, account, fields)
    except Refused as refusal:
        form.add_error(None, str(refusal))
    return not form.errors
