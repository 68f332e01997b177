from django.urls import path

from clusters.views import sign_in

urlpatterns = [
    path("healthz", sign_in.healthz, name="healthz"),
]
