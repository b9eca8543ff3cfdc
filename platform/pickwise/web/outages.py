"""A plain answer while the disk is full, or the database or the storage is out of reach."""

import logging

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from pickwise.api.errors import body
from pickwise.jobs.running import will_pass

logger = logging.getLogger(__name__)


class Outages(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return unavailable(str(request.method), request.path, error) if will_pass(error) else None


def unavailable(method: str, path: str, error: Exception) -> HttpResponse:
    logger.error("%s %r failed: %s", method, path, error)
    # The error's own words may name hosts and paths.
    is_full = any(sign in str(error) for sign in ("disk is full", "No space left", "quota exceeded"))
    source = "storage" if isinstance(error, OSError) else "database"
    title = "The server's disk is full" if is_full else f"The server can't use its {source}"
    advice = "Try again in a moment. If it goes on, tell an admin: the server's log has the cause."
    if path.startswith("/api/"):
        response: HttpResponse = JsonResponse(body("unavailable", f"{title}. {advice}"))
    else:
        # Without the request, whose user is in the database.
        response = HttpResponse(render_to_string("error.html", {"title": title, "advice": advice}))
    response.status_code, response["Retry-After"] = 503, "2"
    vars(response)["_has_been_logged"] = True
    return response
