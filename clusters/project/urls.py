from django.urls import include, path

urlpatterns = [
    path("", include("clusters.routes.probes")),
    path("", include("clusters.routes.admin")),
    path("", include("clusters.routes.review")),
    path("", include("clusters.routes.design")),
]
