"""Images: a small CNN or a pretrained backbone, joined by a sketch."""

import copy
import hashlib
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from al_engine import inputs
from al_engine.classifier import HEAD_LABELS, Classifier
from al_engine.data import Labels, Samples
from al_engine.devices.hardware import Hardware, cpu
from al_engine.encoding import Encoding, Job
from al_engine.errors import CacheError, InputError
from al_engine.inputs import Survey
from al_engine.io.ranges import Display
from al_engine.io.sources import read_file
from al_engine.kinds.base import Export, Lesson
from al_engine.models.encoder import Design, Encoder
from al_engine.models.head import Head
from al_engine.models.hub import WeightsUnavailableError
from al_engine.models.onnx import write_onnx
from al_engine.models.pretrained import TIMM_CONFIG, Backbone, config_file
from al_engine.models.space import Spread, Weights
from al_engine.shards import Rows
from al_engine.training import plan
from al_engine.training.recipe import Depth

SKETCH_ALONE: Weights = {"network": 0, "edges": 1, "colours": 0.5, "size": 0.3}
BESIDE_BACKBONE: Weights = {"network": 1, "edges": 0.15, "colours": 0.15, "size": 0.25}
# Self-training folds a class that has no label yet into one that has. The edges keep it apart, so that it is found.
BESIDE_CNN: Weights = BESIDE_BACKBONE | {"edges": 0.5}
PREPROCESSING = (
    "Turn the image upright, in sRGB. Scale it (bicubic) so that its longer side is {side} pixels. Centre it in a "
    "square of that side, filled with the median colour of its border. al_engine.inputs.preprocess does this."
)
DISPLAY_USE = "Give it al_engine.io.ranges.Display.from_json of the `display` in `pickwise-model.json`."
ONNX_USE = """

`model.onnx`, if it was asked for, takes `pixels` (N by {side} by {side} by 3, uint8) and `size` (N by 2, int32: each
image's own width and height). It gives `probabilities`, in the order of the classes in `pickwise-model.json`."""


class Images:
    noun = "image"

    def survey(self, samples: Samples) -> dict[str, int]:
        return vars(inputs.survey(samples))

    def frozen(self, job: Job, labels: Labels, kept: str | None) -> Encoding:
        """The pretrained backbone, or the sketch that comes before a CNN."""
        facts, display = (job.config, Survey(**job.survey), job.hardware), _display(job, kept)
        if (model := plan.choose_model(*facts)) != "cnn":
            try:
                return _frozen(job, replace(plan.design_backbone(model, *facts), display=display))
            except WeightsUnavailableError:
                job.notices.append(
                    f"The weights of {model} could not be downloaded, so a small CNN is trained instead. "
                    "Check the name and the network, or name a folder that holds them."
                )
        return _frozen(job, replace(plan.design_cnn(*facts), display=display))

    def pace(self, job: Job, encoder: Encoder) -> tuple[int, bool]:
        part = plan.part_size(encoder.design, Survey(**job.survey), job.hardware, encoder.operations)
        return part, plan.worth_caching(encoder.design, len(job.samples.ids), job.hardware)

    def weights(self, frozen: Encoder) -> Weights:
        return BESIDE_BACKBONE if frozen.network else SKETCH_ALONE

    def weights_after_training(self, frozen: Encoder, chosen: Weights) -> Weights:
        """What helped before the network was trained may help it still, but no longer outweighs it."""
        if frozen.network:
            return {kind: min(weight, 1) for kind, weight in chosen.items()}
        return BESIDE_CNN | {kind: 1 for kind in ("colours", "size") if chosen[kind] > SKETCH_ALONE[kind]}

    def lesson(self, frozen: Encoding, labels: Labels, spread: Spread) -> Lesson | None:
        encoder = frozen.encoder
        assert isinstance(encoder, Encoder)
        if isinstance(encoder.network, Backbone):
            return _fine_tuning(frozen, encoder, encoder.network, labels, spread)
        return _small_cnn(frozen.job, encoder.design, labels)

    def describe(self, encoder: Encoder, *, trained: bool) -> dict[str, str]:
        if encoder.model != "cnn":
            model = f"{encoder.model}, pretrained, {'fine-tuned' if trained else 'frozen'}"
        elif trained:
            model = "A small CNN"
        else:
            model = "Edges and colours, until two classes have labels to train a small CNN on"
        return {"Model": model, "Input size": f"{encoder.design.input_size} pixels", "Augmentation": "None"}

    def load(self, path: Path, hardware: Hardware) -> Encoder:
        own_layout = f"timm:{path.parent.resolve()}" if path.with_name(TIMM_CONFIG).is_file() else None
        return Encoder.load(path, hardware, model=own_layout)

    def export(self, encoder: Encoder, head: Head, path: Path, onnx: Path | None) -> Export:
        design, side = encoder.design, encoder.design.side
        if onnx:
            write_onnx(encoder, head, onnx)
        # The name of a local folder is of no use to the model's next owner, and none of their business.
        if config := config_file(design.model):
            shutil.copyfile(config, path.with_name(TIMM_CONFIG))
            design = replace(design, model=f"timm:{TIMM_CONFIG}")
        replace(encoder, design=design, committee=[]).save(path)
        steps = PREPROCESSING.format(side=side)
        manifest: dict[str, Any] = {"side": side, "preprocessing": steps}
        if design.display.ranges:
            steps = f"{design.display.describe()} {steps} {DISPLAY_USE}"
            manifest |= {"preprocessing": steps, "display": asdict(design.display)}
        weights = encoder.network.credit() if isinstance(encoder.network, Backbone) else ""
        use = steps + ONNX_USE.format(side=side)
        return Export("An image classifier", '"image.jpg"', "IMAGES", use, manifest, weights)

    def content(self, item: str | Path | Mapping[str, Any]) -> bytes:
        if isinstance(item, Mapping):
            raise InputError("This model classifies images. Give it paths, or the bytes of files.")
        return read_file(item)


def _display(job: Job, kept: str | None) -> Display:
    """The caller's, or else one that is measured along with each survey."""
    if job.config.display:
        return job.config.display
    with suppress(CacheError):
        if kept and isinstance(last := job.encoder(kept), Encoder) and last.design.display.all_channels:
            return last.design.display
    return inputs.measure_display(job.samples)


def _frozen(job: Job, design: Design) -> Encoding:
    """Its key follows from its design, so that its features are computed once."""

    def make() -> Encoder:
        with cpu().seeded(0):
            return Encoder.of(design, design.build(pretrained=True, progress=job.progress), job.hardware)

    return job.encoding(hashlib.sha256(repr(design).encode()).hexdigest()[:16] + design.display.key, make)


def _small_cnn(job: Job, design: Design, labels: Labels) -> Lesson:
    def grown(*, coloured: bool) -> Design:
        return plan.grow_cnn(design, job.config, job.hardware, coloured=coloured)

    def start(pixels: Tensor) -> tuple[nn.Module, nn.Module]:
        network = grown(coloured=inputs.has_colour(pixels.numpy())).build(pretrained=False)
        assert network
        return network, nn.Linear(network.width, labels.count_classes())

    return Lesson(
        plan.cnn_schedule(design, job.config, Survey(**job.survey), job.hardware, len(labels.ids)),
        Depth.FROM_SCRATCH,
        plan.images_that_fit(design, job.hardware),
        _pixels,
        start,
        lambda cnn, members: Encoder.of(grown(coloured=cnn.channels > 1), cnn, job.hardware, members=members),
    )


def _fine_tuning(
    frozen: Encoding, encoder: Encoder, backbone: Backbone, labels: Labels, spread: Spread
) -> Lesson | None:
    job = frozen.job
    schedule = plan.fine_tuning_schedule(
        job.config,
        job.hardware,
        labels=len(labels.ids),
        pool=len(job.samples.ids),
        operations=encoder.operations,
        rate=backbone.fine_tuning_rate(),
    )
    if schedule is None:
        return None

    def start(pixels: Tensor) -> tuple[nn.Module, nn.Module]:
        # A random head's first gradients would wreck the pretrained features.
        alone, some = spread.space(dict.fromkeys(spread.blocks, 0.0) | {"network": 1}), labels.thinned(HEAD_LABELS)
        head = Classifier.fit(frozen.features.take(some.ids), some.classes, alone).head
        return copy.deepcopy(backbone), _FittedHead(head, backbone.width)

    room = plan.images_that_fit(encoder.design, job.hardware)
    return Lesson(
        schedule,
        Depth.FINE_TUNED,
        room,
        _pixels,
        start,
        lambda tuned, _: Encoder.of(encoder.design, tuned, job.hardware),
    )


def _pixels(rows: Rows) -> Tensor:
    return torch.from_numpy(rows["pixels"])


class _FittedHead(nn.Linear):
    """A head that was fitted on cached features, as a layer to follow the network."""

    def __init__(self, head: Head, width: int) -> None:
        super().__init__(width, len(head.bias))
        self.load_state_dict({"weight": head.weight[:width].T, "bias": head.bias})

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(F.normalize(features))
