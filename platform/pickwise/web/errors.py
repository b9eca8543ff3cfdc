from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from pickwise.api.errors import body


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
    return _page(request, 404, "not_found", "There is nothing here", "Check the address, or ask a manager for access.")


def server_error(request: HttpRequest) -> HttpResponse:
    return _page(request, 500, "server_error", "Something went wrong", "Try again. The server's log has the cause.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _page(request, 403, "permission_denied", "That form has expired", "Go back, reload the page and try again.")
