"""How people's, pools' and classes' names are compared."""

import unicodedata
from collections.abc import Collection


def folded(name: str) -> str:
    """The same for names that differ only in letter case, stray spaces or how an accent is encoded."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def meant(name: str, among: Collection[str]) -> list[str]:
    """The names that someone who typed this one may mean. Of twins such as `A` and `a`, an exact match wins."""
    if name.strip() in among:
        return [name.strip()]
    wanted = folded(name)
    return [known for known in among if folded(known) == wanted]
