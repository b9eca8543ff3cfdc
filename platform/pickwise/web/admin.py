"""Django's admin site, for looking only: a change there would get round the services' rules."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.http import HttpRequest

from pickwise.jobs.models import Job
from pickwise.labeling.models import Event
from pickwise.pools.models import LabelClass, Pool, Sample

COLUMNS: dict[Any, list[str]] = {
    Pool: ["slug", "name", "sample_count", "sequence", "archived"],
    LabelClass: ["name", "pool", "retired"],
    Sample: ["key", "pool", "status", "source"],
    Event: ["sequence", "pool", "action", "sample_id", "source", "via", "created_at"],
    Job: ["name", "pool_id", "state", "attempt", "created_at", "error"],
}


class ReadOnly(admin.ModelAdmin):  # type: ignore[type-arg]
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


admin.site.site_header = "Pickwise database (read-only)"
admin.site.unregister(Group)
for model, columns in COLUMNS.items():
    admin.site.register(model, ReadOnly, list_display=columns, exclude=["sample"] if model is Event else None)
