from allauth.account import views as allauth
from django.urls import path

from clusters.api import api
from clusters.views import accounts, audit, evidence, identities, people, sign_in, tokens

urlpatterns = [
    path("sign-in/", sign_in.page, name="account_login"),
    path("sign-in/demo/", sign_in.demo, name="sandbox-sign-in"),
    path("sign-in/sso/", sign_in.to_provider, name="sso"),
    path("sign-in/sso/callback/", sign_in.from_provider, name="sso-callback"),
    path("sign-out/", allauth.logout, name="account_logout"),
    path("accounts/", accounts.index, name="accounts"),
    path("accounts/new/", accounts.edit, name="account-new"),
    path("accounts/<int:pk>/", accounts.detail, name="account"),
    path("accounts/<int:pk>/edit/", accounts.edit, name="account-edit"),
    path("accounts/<int:pk>/test/", accounts.try_connection, name="account-test"),
    path("accounts/<int:pk>/scan/", accounts.scan, name="account-scan"),
    path("accounts/<int:pk>/disconnect/", accounts.disconnect, name="account-disconnect"),
    path("people/", people.index, name="people"),
    path("people/new/", people.edit, name="person-new"),
    path("people/<int:pk>/", people.edit, name="person"),
    path("people/<int:pk>/unlink/", identities.unlink, name="person-unlink"),
    path("people/waiting/<int:pk>/", identities.decide, name="identity-decide"),
    path("people/groups/", identities.groups, name="groups"),
    path("people/groups/<int:pk>/remove/", identities.remove_group_role, name="group-remove"),
    path("password/", people.password, name="password"),
    path("tokens/", tokens.index, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="token-revoke"),
    path("audit/", audit.index, name="audit"),
    path("audit/verify/", audit.verify, name="audit-verify"),
    path("audit/export.csv", audit.export_csv, name="audit-csv"),
    path("audit/export.json", audit.export_json, name="audit-json"),
    path("plans/<int:pk>/evidence/", evidence.page, name="evidence"),
    path("plans/<int:pk>/evidence.json", evidence.export, name="evidence-json"),
    path("api/v1/", api.urls),
]
