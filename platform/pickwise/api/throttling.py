import time
from typing import TYPE_CHECKING

from django.conf import settings
from django.core.cache import cache
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

if TYPE_CHECKING:
    from rest_framework.views import APIView


class RequestsAMinute(BaseThrottle):
    """A counter for each user and minute. DRF's own throttles copy a list of every recent request each time."""

    def allow_request(self, request: Request, view: "APIView") -> bool:
        key = f"requests:{request.user.pk}:{int(time.time() // 60)}"
        cache.add(key, 0, timeout=120)
        return bool(cache.incr(key) <= settings.API_REQUESTS_A_MINUTE)

    def wait(self) -> float:
        return 60 - time.time() % 60
