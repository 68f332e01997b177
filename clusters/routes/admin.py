from allauth.account import views as allauth
from django.urls import path

from clusters.views import sign_in

urlpatterns = [
    path("healthz", sign_in.healthz, name="healthz"),
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-in/demo/", sign_in.demo, name="sandbox-sign-in"),
    path("sign-out/", allauth.logout, name="account_logout"),
]
