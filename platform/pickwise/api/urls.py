from django.urls import URLPattern, URLResolver, include, path

from pickwise.api import exchange, jobs

in_pool = [
    path("jobs/", jobs.Jobs.as_view(), name="jobs"),
    path("jobs/<id:id>/", jobs.OneJob.as_view(), name="job"),
    path("jobs/<id:id>/cancel/", jobs.CancelJob.as_view(), name="cancel-job"),
    path("retrain/", jobs.Retrain.as_view(), name="retrain"),
    *exchange.urlpatterns,
]

app_name = "api"
urlpatterns: list[URLPattern | URLResolver] = [
    path("pools/<pool:slug>/", include(in_pool)),
]
