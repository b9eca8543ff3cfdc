"""Kinds of sample. Each says how its samples are read and encoded, and the rest of the engine is the same for all."""

from al_engine.kinds.base import Kind
from al_engine.kinds.image import Images
from al_engine.kinds.table import Tables
from al_engine.kinds.text import Texts

REGISTRY: dict[str, Kind] = {"image": Images(), "text": Texts(), "table": Tables()}
