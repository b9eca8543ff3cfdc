"""Database work on many rows at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from django.db import connection, models
from numpy.typing import NDArray

T = TypeVar("T")


def chunks(items: Iterable[T], size: int = 10_000) -> Iterator[list[T]]:
    """Pieces that fit an `__in` lookup: Django doesn't split those, and SQLite takes 32,766 parameters."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def insert(model: type[models.Model], fields: Sequence[str], rows: Iterable[Sequence[Any]], **shared: Any) -> None:
    """Insert rows of plain numbers and strings, several times as fast as `bulk_create`.

    `shared` holds values for every row. Other fields take their defaults.
    """
    by_name = {field.attname: field for field in model._meta.concrete_fields if not field.primary_key}
    constant = [name for name in by_name if name not in fields]
    tail = tuple(
        by_name[name].get_db_prep_save(shared.get(name, by_name[name].get_default()), connection) for name in constant
    )
    quote = connection.ops.quote_name
    columns = [quote(str(by_name[name].column)) for name in (*fields, *constant)]
    sql = (
        f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))})"
    )
    with connection.cursor() as cursor:
        cursor.executemany(sql, [(*row, *tail) for row in rows])


def integer_columns(queryset: models.QuerySet[Any], *columns: Any) -> NDArray[np.int64]:
    """A query's integer columns as an array with one row a column."""
    rows = queryset.values_list(*columns).iterator(chunk_size=20_000)
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, len(columns)).T.copy()


def tally(values: NDArray[np.int64]) -> dict[int, int]:
    distinct, counts = np.unique(values, return_counts=True)
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))
