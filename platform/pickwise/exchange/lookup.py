from collections.abc import Callable, Iterable
from functools import cached_property

from al_engine.errors import InputError
from al_engine.io.matching import KeyMatcher
from al_engine.io.tables import quoted
from pickwise import bulk
from pickwise.exchange.reports import UNSTORABLE
from pickwise.pools.models import Pool, Sample


class SampleFinder:
    """Finds the samples that a file's keys mean. The whole pool is read only if a spelling isn't exact.

    `spellings` will be asked for, `among` is as for `KeyMatcher`, and only keys that start with `prefix` are found.
    """

    def __init__(self, pool: Pool, spellings: Iterable[str], among: Iterable[str], prefix: str = "") -> None:
        samples = Sample.objects.filter(pool=pool)
        self._samples = (samples.filter(key__startswith=prefix) if prefix else samples).values_list("key", "pk")
        self._among = among
        self._ids: dict[str, int] = {}
        for keys in bulk.chunks(key for key in set(spellings) if not UNSTORABLE.search(key)):
            self._ids.update(self._samples.filter(key__in=keys))

    def find(self, text: str, otherwise: str = "", digest: Callable[[], str] | None = None) -> tuple[str, int]:
        """A sample's key and id. Raises InputError with the reason if there is none, or more than one."""
        key = text if text in self._ids else self._matcher.match(text, otherwise=otherwise)
        if digest and key != text and digest() != self._digests.get(key):
            raise InputError(f"It is named like the sample {quoted(key)}, but is a different image.")
        return key, self._ids[key]

    @cached_property
    def _digests(self) -> dict[str, str]:
        return dict(self._samples.values_list("key", "digest"))

    @cached_property
    def _matcher(self) -> KeyMatcher:
        self._ids = dict(self._samples.iterator(chunk_size=20_000))
        return KeyMatcher(self._ids, self._among)
