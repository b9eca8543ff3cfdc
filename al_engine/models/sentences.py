"""Sentence embeddings, through sentence-transformers."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from al_engine.cache import Floats
from al_engine.errors import InputError
from al_engine.models.pretrained import WeightsUnavailableError, check_hub
from al_engine.training.devices import Hardware

ENGLISH = "sentence:sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Where an exported model keeps its copy.
OWN_FOLDER = "sentence-model"
# Only the start of a longer text is embedded. TF-IDF reads the rest.
TOKENS = 128
CHARACTERS = 12 * TOKENS
REPORTED = 1024


def installed() -> bool:
    return find_spec("sentence_transformers") is not None


class Sentences:
    def __init__(self, model: str, hardware: Hardware) -> None:
        self._hardware, self._body = hardware, _create(model.removeprefix("sentence:"))
        self._body.max_seq_length = min(self._body.max_seq_length or TOKENS, TOKENS)
        self._body.to(hardware.device, hardware.dtype)
        weights = sum(weight.numel() for name, weight in self._body.named_parameters() if "embed" not in name)
        self.operations_a_token: int = 2 * weights
        self.width = self.embed([""], lambda done: None).shape[1]

    def embed(self, texts: Sequence[str], report: Callable[[float], None]) -> Floats:
        """Texts of like length go together, so that little of a batch is padding. Copies are embedded once."""
        starts = [text[:CHARACTERS] for text in texts]
        distinct, parts = sorted(dict.fromkeys(starts), key=len), []
        for start in range(0, len(distinct), REPORTED):
            report(start / len(distinct))
            some, batch = distinct[start : start + REPORTED], 256 if self._hardware.gpu else 32
            found = self._body.encode(some, batch_size=batch, convert_to_tensor=True, show_progress_bar=False)
            parts.append(found.float().nan_to_num().cpu().numpy())
        places = {text: place for place, text in enumerate(distinct)}
        return np.concatenate(parts)[[places[text] for text in starts]]

    def save(self, folder: Path) -> None:
        self._body.save(str(folder), create_model_card=False)


open_model = lru_cache(2)(Sentences)


def _create(name: str) -> Any:
    local = Path(name).is_absolute() or name.startswith(".") or Path(name, "modules.json").is_file()
    if local and not Path(name).is_dir():
        raise InputError(f"There is no folder {name!r} to read a sentence model from.")
    if not local:
        name = name if "/" in name else f"sentence-transformers/{name}"
        check_hub(name)
    # It takes seconds to import, which a pool without it needn't spend.
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging as bars

    bars.disable_progress_bar()  # type: ignore[no-untyped-call]
    # It warns of bfloat16 on any CPU, even one on which that is the faster.
    logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
    try:
        try:
            return SentenceTransformer(name, device="cpu", local_files_only=True)
        except Exception:
            if local:
                raise
            return SentenceTransformer(name, device="cpu")
    except Exception as error:  # The hub's client and each kind of model raise their own types.
        if not local:
            raise WeightsUnavailableError(name) from error
        cause = str(error).partition("\n")[0]
        raise InputError(f"sentence-transformers can't load the model {name!r}: {cause}") from error
