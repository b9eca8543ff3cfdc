"""One pool's derived files. Imports no torch.

inputs/SIDE/*.npy                 preprocessed images
encoders/KEY/network.safetensors  a network, with its design
encoders/KEY/features/*.npy       what that network makes of each sample
encoders/KEY/unreadable/*.npy     the samples that it was never shown
versions/VERSION.safetensors      an encoder's key, and how to weigh its features
"""

import json
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from al_engine.errors import CacheError
from al_engine.shards import TEMPORARY, Shards, writing

Floats = NDArray[np.float32]
STALE_SECONDS = 3600


@dataclass(frozen=True)
class Space:
    """Features are centred on `mean`, and multiplied by `scale`, before they are classified or compared."""

    mean: Floats
    scale: Floats


@dataclass(frozen=True)
class Version:
    encoder: str
    # The side of the cached inputs that the encoder reads.
    side: int
    # The encoder that fine-tuning starts from, or else `encoder` again.
    base: str
    survey: dict[str, int]
    space: Space
    # Probabilities that people see are raised to this power, which calibrates them.
    sharpness: float = 1


def save_arrays(path: Path, arrays: dict[str, NDArray[Any]], facts: dict[str, Any]) -> None:
    with writing(path) as temporary:
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        save_file(contiguous, temporary, metadata={"facts": json.dumps(facts)})


def load_arrays(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, json.loads(file.metadata()["facts"])
    except (OSError, SafetensorError) as error:
        raise CacheError(f"{path} is missing or damaged: {error}") from error


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shards: dict[Path, Shards] = {}

    def inputs(self, side: int) -> Shards:
        return self._open(self.folder / "inputs" / str(side))

    def features(self, encoder: str) -> Shards:
        return self._open(self.folder / "encoders" / encoder / "features")

    def unreadable(self, encoder: str) -> Shards:
        return self._open(self.folder / "encoders" / encoder / "unreadable")

    def network_path(self, encoder: str) -> Path:
        return self.folder / "encoders" / encoder / "network.safetensors"

    def all_shards(self) -> Iterator[Shards]:
        """Every store of rows, each rid of damaged files."""
        for folder in (*self.folder.glob("inputs/*/"), *self.folder.glob("encoders/*/*/")):
            shards = self._open(folder)
            shards.repair()
            yield shards

    def save(self, name: str, version: Version) -> None:
        facts = {field: value for field, value in vars(version).items() if field != "space"}
        save_arrays(self._version_path(name), vars(version.space), facts)

    def load(self, name: str) -> Version:
        arrays, facts = load_arrays(self._version_path(name))
        return Version(**facts, space=Space(**arrays))

    def prune(self, keep: Collection[str]) -> None:
        """Delete all versions but those, and whatever only the deleted ones needed."""
        kept = []
        for path in self.folder.glob("versions/*.safetensors"):
            if path.stem in keep:
                with suppress(CacheError):
                    kept.append(self.load(path.stem))
            else:
                path.unlink(missing_ok=True)
        self.keep_only(kept)

    def keep_only(self, versions: Collection[Version]) -> None:
        """Delete the inputs and encoders that none of those needs, and the files that killed writers left."""
        needed = {self.inputs(version.side).folder for version in versions}
        needed |= {self.network_path(key).parent for version in versions for key in (version.encoder, version.base)}
        for folder in {*self.folder.glob("inputs/*"), *self.folder.glob("encoders/*")} - needed:
            shutil.rmtree(folder, ignore_errors=True)
        for path in self.folder.rglob(f"*{TEMPORARY}"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - STALE_SECONDS:
                    path.unlink()

    def _version_path(self, name: str) -> Path:
        return self.folder / "versions" / f"{name}.safetensors"

    def _open(self, folder: Path) -> Shards:
        """Shards remember which file holds which ids, so those still on disk are kept for the next call."""
        known = self._shards
        if folder not in known:
            # A new dictionary, since a web server's threads share this one.
            self._shards = known = {path: known[path] for path in known if path.exists()} | {folder: Shards(folder)}
        return known[folder]
