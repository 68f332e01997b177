from django.urls import path

from clusters.views import design, imports, sandbox

urlpatterns = [
    path("design/", design.new, name="design-new"),
    path("design/<int:pk>/", design.resume, name="design"),
    path("clusters/<int:pk>/edit/", design.edit, name="cluster-edit"),
    path("clusters/<int:pk>/clone/", design.clone, name="cluster-clone"),
    path("clusters/<int:pk>/keep-drift/", design.keep, name="cluster-keep"),
    path("clusters/<int:pk>/cause-drift/", sandbox.drift, name="sandbox-drift"),
    path("import/", imports.start, name="import"),
    path("import/<int:pk>/", imports.store, name="import-store"),
]
