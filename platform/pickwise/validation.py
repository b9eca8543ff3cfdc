from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from al_engine.errors import InputError


@contextmanager
def as_input_error() -> Iterator[None]:
    """Services raise one kind of error, which commands, pages and the API all know how to show."""
    try:
        yield
    except ValidationError as error:
        by_field = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        parts = [
            ("" if field == NON_FIELD_ERRORS else f"{field}: ") + " ".join(said) for field, said in by_field.items()
        ]
        raise InputError(" ".join(parts)) from None
