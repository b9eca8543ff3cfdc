from django.urls import converters, register_converter


class IdConverter(converters.IntConverter):
    regex = "[0-9]{1,18}"  # Fits a 64-bit column.


class PoolConverter(converters.StringConverter):
    regex = r"[-\w]+"  # A slug in any script.


def register() -> None:
    register_converter(IdConverter, "id")
    register_converter(PoolConverter, "pool")
