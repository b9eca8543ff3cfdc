"""Writing a model to a folder of its own. `al_engine.exported` reads it."""

import json
import logging
import re
import shutil
import warnings
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from al_engine.cache import save_arrays
from al_engine.errors import InputError, missing_extra
from al_engine.exported import FORMAT, HEAD, MANIFEST, NETWORK, Model
from al_engine.models.encoder import as_images
from al_engine.models.pretrained import TIMM_CONFIG, config_file
from al_engine.models.sketch import Sketch

CARD, ONNX = "MODEL_CARD.md", "model.onnx"
PREPROCESSING = (
    "Turn the image upright, in sRGB. Scale it (bicubic) so that its longer side is {side} pixels. Centre it in a "
    "square of that side, filled with the median colour of its border. al_engine.inputs.preprocess does this."
)
CARD_TEXT = """# An image classifier, trained with Pickwise

{facts}

It was trained on one pool, and may do worse on images of another kind. It names one of its classes for any image.

## Use

```python
import al_engine

model = al_engine.load("this folder")
print(model.predict(["image.jpg"]))
```

Or run `pickwise predict THIS_FOLDER IMAGES`.

## Preprocessing

{preprocessing}

`{onnx}`, if it was asked for, takes `pixels` (N by {side} by {side} by 3, uint8) and `size` (N by 2, int32: each
image's own width and height). It gives `probabilities`, in the order of the classes in `{manifest}`.
"""


def write(model: Model, folder: Path, about: Mapping[str, str], *, onnx: bool) -> None:
    """`folder` may be new, empty, or an earlier export, which is replaced."""
    if onnx and not (find_spec("onnx") and find_spec("onnxscript")):
        raise missing_extra("ONNX export", "onnx")
    if folder.is_file() or (any(folder.glob("*")) and not (folder / MANIFEST).exists()):
        raise InputError(f"{folder} holds other files. Choose a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    design = model.encoder.design
    preprocessing = PREPROCESSING.format(side=design.side)
    manifest = {"format": FORMAT, "classes": model.classes, "side": design.side, "preprocessing": preprocessing}
    facts = "\n".join(
        f"- {name}: {_plain(text)}" for name, text in {**about, "Classes": ", ".join(model.classes)}.items()
    )
    card = CARD_TEXT.format(facts=facts, preprocessing=preprocessing, side=design.side, onnx=ONNX, manifest=MANIFEST)

    with TemporaryDirectory(dir=folder) as scratch:
        staged = Path(scratch)
        # The name of a local folder is of no use to the model's next owner, and none of their business.
        if config := config_file(design.model):
            shutil.copyfile(config, staged / TIMM_CONFIG)
            design = replace(design, model=f"timm:{TIMM_CONFIG}")
        replace(model.encoder, design=design, committee=[]).save(staged / NETWORK)
        save_arrays(staged / HEAD, {name: array.numpy() for name, array in vars(model.head).items()}, {})
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=2, ensure_ascii=False), "utf-8")
        (staged / CARD).write_text(card, "utf-8")
        if onnx:
            _write_onnx(model, staged / ONNX)
        for name in (MANIFEST, NETWORK, HEAD, CARD, TIMM_CONFIG, ONNX):
            if (staged / name).exists():
                (staged / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)


def _plain(text: str) -> str:
    """On one line, with nothing that Markdown would act on."""
    return re.sub(r"([\\`*_<>\[\]&])", r"\\\1", " ".join(text.split()))


class _Whole(nn.Module):
    """From pixels to probabilities, in float32."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.sketch, self.head = model.encoder.network, Sketch(), model.head

    def forward(self, pixels: Tensor, size: Tensor) -> Tensor:
        images = as_images(pixels.float())
        learnt = [F.normalize(self.network(images))] if self.network else []
        return self.head(torch.cat([*learnt, self.sketch(images, size)], 1))


def _write_onnx(model: Model, path: Path) -> None:
    side, count = model.encoder.design.side, torch.export.Dim("count")
    example = (torch.zeros(2, side, side, 3, dtype=torch.uint8), torch.ones(2, 2, dtype=torch.int32))
    # The exporter warns about its own insides, which a user can do nothing about.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Whole(model).eval(),
            example,
            path,
            input_names=["pixels", "size"],
            output_names=["probabilities"],
            dynamic_shapes=({0: count}, {0: count}),
            dynamo=True,
            external_data=False,
            verbose=False,
        )
