from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.common import CommonMiddleware
from django.shortcuts import render
from django.urls import is_valid_path

from pickwise.api.errors import body


class SlashRedirects(CommonMiddleware):
    """Only a read is redirected to its address with a slash. A client would repeat a change without its body."""

    def should_redirect_with_slash(self, request: HttpRequest) -> bool:
        return request.method in ("GET", "HEAD") and super().should_redirect_with_slash(request)


def _page(request: HttpRequest, status: int, code: str, title: str, advice: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(body(code, f"{title}. {advice}"), status=status)
    return render(request, "error.html", {"title": title, "advice": advice}, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    advice = "If you reach Pickwise by a new host name, add that name to PICKWISE_ALLOWED_HOSTS."
    return _page(request, 400, "invalid", "That request can't be read", advice)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _page(request, 403, "permission_denied", "You can't open this", str(exception) or "Ask an admin for access.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    lacks_slash = is_valid_path(f"{request.path_info}/") and not is_valid_path(request.path_info)
    advice = "End the address with a slash." if lacks_slash else "Check the address, or ask a manager for access."
    return _page(request, 404, "not_found", "There is nothing here", advice)


def server_error(request: HttpRequest) -> HttpResponse:
    return _page(request, 500, "server_error", "Something went wrong", "Try again. The server's log has the cause.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _page(request, 403, "permission_denied", "That form has expired", "Go back, reload the page and try again.")
