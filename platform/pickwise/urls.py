from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("api/v1/", include("pickwise.api.urls")),
    path("", include("pickwise.web.urls")),
    path("admin/login/", RedirectView.as_view(pattern_name="sign-in"), name="admin-sign-in"),
    path("admin/", admin.site.urls),
]

handler400 = "pickwise.web.errors.bad_request"
handler403 = "pickwise.web.errors.forbidden"
handler404 = "pickwise.web.errors.not_found"
handler500 = "pickwise.web.errors.server_error"
