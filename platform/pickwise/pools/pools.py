"""Creating and finding pools."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.utils.text import slugify

from al_engine.errors import InputError
from pickwise.names import meant
from pickwise.pools.classes import add_classes
from pickwise.pools.models import Pool
from pickwise.validation import as_input_error


def slug_for(name: str) -> str:
    return slugify(name, allow_unicode=True)[:80] or "pool"


def check(pool: Pool) -> None:
    with as_input_error():
        pool.clean_fields()
    pool.config  # noqa: B018 - building it checks it


@transaction.atomic
def create_pool(*, slug: str = "", name: str = "", classes: Sequence[str] = (), **options: Any) -> Pool:
    slug, name = slug.strip(), name.strip()
    if not (slug or name):
        raise InputError("A pool needs a name or a slug.")
    pool = Pool(slug=slug or slug_for(name), name=name or slug, **options)
    check(pool)
    if taken := meant(pool.slug, _slugs()):
        raise InputError(f"There is already a pool called {taken[0]!r}. Choose another name.")
    pool.save()
    add_classes(pool=pool, names=classes)
    return pool


def pool_named(name: str) -> Pool:
    pool = find_pool(name)
    if pool is None:
        known = ", ".join(Pool.objects.order_by("slug").values_list("slug", flat=True)) or "none yet"
        raise InputError(f"There is no pool called {name!r}. Pools: {known}.")
    return pool


def ensure_pool(*, name: str, classes: Sequence[str] = (), **options: Any) -> Pool:
    """The pool of that name or slug, created if need be, with at least those classes."""
    pool = find_pool(name)
    if pool is None:
        return create_pool(name=name, classes=classes, **options)
    add_classes(pool=pool, names=classes)
    return pool


def find_pool(name: str) -> Pool | None:
    slugs = _slugs()
    found = meant(name, slugs) or meant(slug_for(name), slugs)
    if len(found) > 1:
        raise InputError(f"{name!r} could be the pool {' or '.join(map(repr, sorted(found)))}. Spell it exactly.")
    return Pool.objects.filter(slug__in=found).first()


def _slugs() -> set[str]:
    return set(Pool.objects.values_list("slug", flat=True))
