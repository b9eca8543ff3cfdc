"""Every error of the API has one shape: {"error": {"code", "message", "fields"}}."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import PermissionDenied, SuspiciousOperation
from django.http import Http404
from rest_framework import exceptions, serializers
from rest_framework.response import Response

from al_engine.errors import InputError


class ErrorDetailSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()

    def get_fields(self) -> dict[str, Any]:
        # A serializer can't have an attribute called `fields`.
        return {**super().get_fields(), "fields": serializers.DictField(child=serializers.CharField())}


class ErrorSerializer(serializers.Serializer[Any]):
    error = ErrorDetailSerializer()


def body(code: str, message: str, fields: dict[str, str] | None = None) -> dict[str, Any]:
    def encodable(text: str) -> str:
        return text.encode(errors="replace").decode()

    fields = {encodable(name): encodable(said) for name, said in (fields or {}).items()}
    return {"error": {"code": code, "message": encodable(message), "fields": fields}}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    # This module is read while DRF's views load their settings.
    from rest_framework.views import exception_handler

    if isinstance(error, InputError | SuspiciousOperation):
        error = exceptions.ParseError(str(error), code="invalid")
    elif isinstance(error, Http404):
        error = exceptions.NotFound(str(error) or None)
    elif isinstance(error, PermissionDenied):
        error = exceptions.PermissionDenied(str(error) or None)
    response = exception_handler(error, context)
    if response is None or not isinstance(error, exceptions.APIException):
        return None
    if isinstance(error, exceptions.ValidationError):
        fields = dict(_flatten(error.detail))
        message = " ".join(f"{name}: {said}" if name else said for name, said in list(fields.items())[:5])
        response.data = body("invalid", message, fields)
    else:
        response.data = body(str(error.get_codes()), str(error.detail))
    return response


def _flatten(detail: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _flatten(inner, path if name == "non_field_errors" else (*path, str(name)))
    elif isinstance(detail, list) and not all(isinstance(inner, str) for inner in detail):
        yield from _flatten(dict(enumerate(detail)), path)
    elif detail:
        yield ".".join(path), detail if isinstance(detail, str) else " ".join(detail)
