"""What each column of a table of samples is for. An id, a label or a column of our own is never a feature."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from al_engine.errors import InputError
from al_engine.io import limits
from al_engine.io.labels.rows import EXPORT_COLUMNS, LABEL_HEADINGS, is_export, positions
from al_engine.io.tables import Row, heading, quoted
from al_engine.io.texts import storable

# In an export, these go before a name that could be taken for another column's.
METADATA_PREFIX, VALUES_PREFIX = "metadata.", "values."
# In the export of a table that has metadata, this empty column stands between that and the features.
FEATURES_FOLLOW = "features:"
TEXT_HEADINGS = ("text", "answer", "response", "comment", "message", "review", "sentence", "content", "body", "tweet")
ID_HEADINGS = ("key", "id", "sampleid", "uuid", "index", "rowid", "unnamed0")
ID_NAME = re.compile(r"(?i:[\W_]id)$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Columns:
    """By name. None leaves the choice to the reader, and "" says that there is no such column."""

    id: str | None = None
    text: str | None = None
    label: str | None = None
    # A table's features, where a pool or a model has them already. The other columns are then metadata.
    features: Sequence[str] | None = None


@dataclass(frozen=True)
class Layout:
    """Where each part of a sample stands in a row."""

    header: list[str]
    id: int | None
    label: int | None
    text: int | None = None
    features: dict[str, int] = field(default_factory=dict)
    metadata: dict[str, int] = field(default_factory=dict)
    # In our own exports: the column that tells a model's labels from people's.
    source: int | None = None

    def name(self, place: int | None) -> str:
        return "" if place is None else own_name(self.header[place])


def own_name(name: str) -> str:
    """Without what an export put before it."""
    return name.removeprefix(METADATA_PREFIX if name.startswith(METADATA_PREFIX) else VALUES_PREFIX)


def distinct_names(header: Sequence[str]) -> list[str]:
    """Surveys repeat headings, and data frames leave the first one out."""
    names: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for place, cell in enumerate(header, 1):
        name = stem = storable(cell) or f"column {place}"
        while name in names:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        names[name] = None
    return list(names)


def lay_out(cells: list[str], top: list[Row], *, with_text: bool, chosen: Columns, usual: Columns) -> Layout:
    """`top` holds the first rows. `usual` has the columns of the pool's earlier files, which this one may lack."""
    header, ours = distinct_names(cells), is_export(cells)
    key, label = _named(header, chosen.id, "id"), _named(header, chosen.label, "label")
    text = _named(header, chosen.text, "text") if with_text else None
    if len(set(given := [place for place in (key, label, text) if place is not None])) < len(given):
        raise InputError("One column can't have two uses. Choose different columns for the id, text and label.")
    free = ["" if place in given else name for place, name in enumerate(header)]
    if chosen.id is None:
        key = 0 if ours else next(iter([*_found(free, [usual.id]), *_likely_ids(cells, free, top)]), None)
    if chosen.label is None:
        label = next(iter(_found(free, ["label"] if ours else [usual.label, "label"])), None)
    own = len(EXPORT_COLUMNS) * ours
    rest = [p for p in range(own, len(header)) if p not in (key, label) and header[p] != FEATURES_FOLLOW]
    source = EXPORT_COLUMNS.index("source") if ours and label == 1 else None
    features: dict[str, int] = {}
    if not with_text:
        features = _features(header, rest, usual.features or chosen.features, label is not None)
    elif text is None:
        text = rest[0] if ours and rest else _likely_text(header, rest, top, usual.text)
    content = {text, *features.values()}
    metadata = {own_name(header[place]): place for place in rest if place not in content}
    return Layout(header, key, label, text, features, metadata, source)


def likely_label(header: Sequence[str]) -> list[int]:
    return [place for place, name in enumerate(header) if heading(name) in LABEL_HEADINGS]


def _found(header: Sequence[str], names: Sequence[str | None]) -> list[int]:
    return positions(header, [name for name in names if name])


def _named(header: list[str], name: str | None, role: str) -> int | None:
    if name and not (found := _found(header, [name, VALUES_PREFIX + name])):
        listed = ", ".join(map(quoted, header[:30]))
        raise InputError(f"There is no column {quoted(name)} to take the {role} from. The columns are {listed}.")
    return found[0] if name else None


def _is_id(name: str) -> bool:
    return heading(name) in ID_HEADINGS or bool(ID_NAME.search(name))


def _likely_ids(cells: list[str], free: list[str], top: list[Row]) -> list[int]:
    """Columns that are named like an id, and differ in each row. One called "key" or "id" needn't differ."""
    named = [place for place, name in enumerate(free) if name and (_is_id(name) or (not place and not cells[0]))]
    distinct = [place for place in named if len({row.cells[place].strip() for row in top} - {""}) == len(top)]
    return _found(free, ["key", "id"]) or distinct


def _likely_text(header: list[str], rest: list[int], top: list[Row], usual: str | None) -> int:
    if not rest:
        raise InputError("No column is left for the text. Name the text column.")
    names = [header[place] for place in rest]
    if found := _found(names, [usual, "text"]):
        return rest[found[0]]
    words = {place: sum(len(row.cells[place][:1000].encode(errors="replace")) for row in top) for place in rest}
    wordy = [place for place in rest if any(map(str.isalpha, "".join(row.cells[place][:100] for row in top)))]
    named = [place for place in wordy if heading(header[place]) in TEXT_HEADINGS]
    return max(named or wordy or rest, key=words.__getitem__)


def _features(header: list[str], rest: list[int], known: Sequence[str] | None, has_label: bool) -> dict[str, int]:
    start = header.index(FEATURES_FOLLOW) if FEATURES_FOLLOW in header else 0
    offered = [place for place in rest if place >= start and not header[place].startswith(METADATA_PREFIX)]
    names = [own_name(header[place]) for place in offered]
    if known:
        loose = {heading(name): place for name, place in zip(names, offered, strict=True) if name not in known}
        exact = dict(zip(names, offered, strict=True))
        found = {name: exact[name] if name in exact else loose.pop(heading(name), -1) for name in known}
        if not (features := {name: place for name, place in found.items() if place >= 0}):
            raise InputError(f"It has none of the columns {', '.join(map(quoted, known[:30]))}.")
        return features
    # An export's features were chosen already.
    suspect = set() if is_export(header) else {p for p in offered if _is_id(header[p]) or header[p] == "column 1"}
    if not is_export(header):
        suspect |= set(_found(header, ["label"]) if has_label else likely_label(header))
    features = {name: place for name, place in zip(names, offered, strict=True) if place not in suspect}
    if not 0 < len(features) <= limits.MAX_FEATURES:
        raise InputError(
            f"A table needs from 1 to {limits.MAX_FEATURES:,} columns besides its id and label, not {len(features):,}."
        )
    return features
