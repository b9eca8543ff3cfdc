from collections.abc import Callable, Iterable
from functools import cached_property

from django.db.models import Count, Min

from al_engine.errors import InputError
from al_engine.io.matching import KeyMatcher
from al_engine.io.records import text_digest
from al_engine.io.tables import quoted
from al_engine.io.texts import UNSTORABLE
from pickwise import bulk
from pickwise.pools.models import Pool, Sample


class SampleFinder:
    """Finds the samples that a file's keys mean. The whole pool is read only if a spelling isn't exact.

    `among` is as for `KeyMatcher`, and only keys that start with `prefix` are found.
    """

    def __init__(self, pool: Pool, among: Iterable[str], prefix: str = "") -> None:
        samples = Sample.objects.filter(pool=pool)
        self._samples = (samples.filter(key__startswith=prefix) if prefix else samples).values_list("key", "pk")
        self._pool, self._among = pool, among
        self._expected: dict[str, int] = {}
        self._by_digest: dict[str, tuple[int, str, int]] = {}

    def expect(self, spellings: Iterable[str]) -> None:
        """Look up those that will be asked for next, in place of the last."""
        self._expected = {}
        for keys in bulk.chunks(key for key in dict.fromkeys(spellings) if not UNSTORABLE.search(key)):
            self._expected.update(self._samples.filter(key__in=keys))

    def expect_texts(self, texts: Iterable[tuple[str, str]]) -> None:
        """The same for pairs of a key and a text, after `expect`."""
        digests = {text_digest(text) for key, text in texts if key not in self._expected}
        # Grouped by the pool too, or SQLite may scan its index and not that of the digests.
        found = Sample.objects.filter(digest__in=digests).values_list("digest", "pool")
        groups = found.annotate(Count("pk"), Min("key"), Min("pk"))
        self._by_digest = {digest: (n, key, pk) for digest, pool, n, key, pk in groups if pool == self._pool.pk}

    def find(
        self, key: str, otherwise: str = "", digest: Callable[[], str] | None = None, text: str | None = None
    ) -> tuple[str, int]:
        """A sample's key and id. Raises InputError with the reason if there is none, or more than one."""
        if key in self._expected:
            return key, self._expected[key]
        if text is not None:
            count, own, sample_id = self._by_digest.get(text_digest(text), (0, "", 0))
            if count == 1:
                return own, sample_id
            if not key.strip():
                raise InputError(
                    f"{count:,} samples have this text. Give its key." if count else "No sample has this text."
                )
        own = self._matcher.match(key, otherwise=otherwise)
        if digest and own != key and digest() != self._digests.get(own):
            raise InputError(f"It is named like the sample {quoted(own)}, but is a different {self._pool.kind}.")
        return own, self._ids[own]

    @cached_property
    def _digests(self) -> dict[str, str]:
        return dict(self._samples.values_list("key", "digest"))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return dict(self._samples.iterator(chunk_size=20_000))

    @cached_property
    def _matcher(self) -> KeyMatcher:
        return KeyMatcher(self._ids, self._among)
