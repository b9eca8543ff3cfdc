"""What `auto` decides, from the images, the labels and the class of hardware. No rule needs validation labels."""

from al_engine.config import Config
from al_engine.inputs import Pixels, Survey
from al_engine.models.encoder import Design
from al_engine.models.pretrained import DINOV2_BASE, DINOV2_SMALL
from al_engine.training.augment import Augmentation
from al_engine.training.devices import Hardware
from al_engine.training.recipe import Recipe
from al_engine.training.schedule import Schedule

# Grey images up to this side are glyphs and icons, far from the photos that backbones were trained on.
GLYPH_SIDE = 40
# Bounds on the estimated time of each kind of work.
PART_SECONDS = 2.5
CPU_FINE_TUNING_SECONDS = 120
GPU_FINE_TUNING_SECONDS = 300
READING_SECONDS = 30
# Bounds on the bytes of images that training holds, and that the cache keeps on disk.
CPU_TRAINING_BYTES = 2**28
GPU_TRAINING_BYTES = 2**30
ROOMY_TRAINING_BYTES = 2**32
CACHED_BYTES = 2**33
FINE_TUNING_LABELS = 100
MOST_UNLABELLED_FOR_BACKBONE = 1_000
LEAST_NEW_LABELS = 10


def choose_model(config: Config, survey: Survey, hardware: Hardware) -> str:
    if config.model != "auto":
        return config.model
    if survey.side <= GLYPH_SIDE and not survey.coloured:
        return "cnn"
    return DINOV2_BASE if hardware.roomy else DINOV2_SMALL


def design_cnn(config: Config, survey: Survey, hardware: Hardware) -> Design:
    """With no filters yet: see `grow_cnn`."""
    side = config.input_size or min(96 if hardware.gpu else 48, max(16, _round_up(survey.side, 4)))
    return Design("cnn", side, side)


def grow_cnn(design: Design, config: Config, hardware: Hardware, *, coloured: bool) -> Design:
    dropout = (0.25 if hardware.gpu else 0.1) if config.dropout is None else config.dropout
    filters, activation = 64 if hardware.gpu else 32, config.recipe.activation or "relu"
    return Design("cnn", design.side, design.side, 3 if coloured else 1, filters, dropout, activation)


def design_backbone(model: str, config: Config, survey: Survey, hardware: Hardware) -> Design:
    small = survey.side <= 48
    if config.input_size:
        size = config.input_size
    elif hardware.gpu:
        size = 224
    elif hardware.bfloat16:
        size = 140 if small else 196
    else:
        size = 126 if small else 168
    # Small images are cached as they are, and enlarged on the device.
    return Design(model, min(size, _round_up(survey.side, 16)) if small else size, size)


def cnn_schedule(design: Design, config: Config, survey: Survey, hardware: Hardware, labels: int) -> Schedule:
    unlabelled = min(30_000 if hardware.gpu else 6_000, int(READING_SECONDS / _reading_seconds(survey)))
    steps = min(6_000, 2_000 + labels) if hardware.gpu else min(3_000, 300 + 4 * labels, 1_100 + labels // 2)
    return Schedule(
        config.steps or steps,
        batch=64 if hardware.gpu else 48,
        rate=7e-3,
        weight_decay=0.4,
        augmentation=_augmentation(config),
        unlabelled=min(unlabelled, images_that_fit(design, hardware) // 2),
        unlabelled_batch=256 if hardware.gpu else 48,
        recipe=config.recipe.over(Recipe(self_training=True)),
    )


def fine_tuning_schedule(
    config: Config, hardware: Hardware, *, labels: int, pool: int, operations: int, rate: float
) -> Schedule | None:
    """None while the backbone is better left frozen: with few labels, or where it would take too long."""
    batch = 64 if hardware.gpu else 32
    steps = config.steps or (min(1_000, 300 + labels // 5) if hardware.gpu else 300)
    seconds = (3 * steps * batch + pool) * operations / hardware.speed
    affordable = GPU_FINE_TUNING_SECONDS if hardware.gpu else CPU_FINE_TUNING_SECONDS
    if not config.steps and (labels < FINE_TUNING_LABELS or seconds > affordable):
        return None
    # Self-training passes over its unlabelled samples seven times, which is to cost less than the steps do.
    unlabelled = min(steps * batch // 8, MOST_UNLABELLED_FOR_BACKBONE)
    return Schedule(steps, batch, rate, _augmentation(config), unlabelled, batch, recipe=config.recipe)


def part_size(design: Design, survey: Survey, hardware: Hardware, operations: int) -> int:
    """How many samples to encode in one go."""
    seconds = operations / hardware.speed + _reading_seconds(survey)
    return max(32, min(int(PART_SECONDS / seconds), Pixels(design.side).per_shard))


def images_that_fit(design: Design, hardware: Hardware) -> int:
    room = ROOMY_TRAINING_BYTES if hardware.roomy else GPU_TRAINING_BYTES if hardware.gpu else CPU_TRAINING_BYTES
    return room // (3 * design.side**2)


def worth_caching(design: Design, pool: int, hardware: Hardware) -> bool:
    """Each newly trained network reads the whole pool again. On a CPU, a backbone reads it once, as a rule."""
    return (design.model == "cnn" or hardware.gpu) and pool * 3 * design.side**2 <= CACHED_BYTES


def labels_between_retrainings(trained_on: int) -> int:
    """The labels double at first. Later, when each one teaches less, they grow by a quarter."""
    return max(LEAST_NEW_LABELS, min(trained_on, max(250, trained_on // 4)))


def _augmentation(config: Config) -> Augmentation:
    return Augmentation("none", 0) if config.augmentation == "off" else Augmentation(config.symmetry, 1)


def _reading_seconds(survey: Survey) -> float:
    return 1.5e-4 + survey.side**2 * 4e-9


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
