"""The pages on which people watch a fleet and judge its changes."""

from django.urls import path

from clusters.views import (
    addresses,
    cluster,
    fleet,
    kubeconfigs,
    ownership,
    plan,
    reviews,
    run,
    search,
)

urlpatterns = [
    path("", fleet.fleet, name="fleet"),
    path("reviews/", reviews.reviews, name="reviews"),
    path("clusters/<int:pk>/", cluster.cluster, name="cluster"),
    path("clusters/<int:pk>/revisions/<int:number>.yaml", cluster.manifest, name="manifest"),
    path("clusters/<int:pk>/kubeconfig/", kubeconfigs.new, name="kubeconfig-new"),
    path("kubeconfigs/<int:pk>/", kubeconfigs.kubeconfig, name="kubeconfig"),
    path("plans/<int:pk>/", plan.plan, name="plan"),
    path("plans/<int:pk>/plan.json", plan.as_json, name="plan-json"),
    path("runs/<int:pk>/", run.run, name="run"),
    path("runs/<int:pk>/log.txt", run.log, name="run-log"),
    path("ownership/", ownership.ownership, name="ownership"),
    path("ownership/export.csv", ownership.as_csv, name="ownership-csv"),
    path("addresses/", addresses.addresses, name="addresses"),
    path("search/", search.search, name="search"),
]
