"""The training loop. All data stays on the device, and the step is the same code on each kind of device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from al_engine.models.cnn import Cnn
from al_engine.models.encoder import Network, as_images, batch_size
from al_engine.models.sketch import Sketch
from al_engine.training.augment import Augmentation
from al_engine.training.devices import Hardware
from al_engine.training.graphs import Graphed
from al_engine.training.self_training import most_trusted, spread_labels

WARM_UP = 0.15
# Pseudo-labels are made afresh at these shares of the run. Their weight rises to 1 at `FULL_WEIGHT`.
RELABELLINGS = (0.12, 0.22, 0.32, 0.43, 0.54, 0.66, 0.8)
FULL_WEIGHT = 0.4
# Pseudo-labelled samples are warped this much harder than labelled ones.
STRONGER = 1.3
LOSS_POINTS = 100


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    rate: float
    augmentation: Augmentation
    # Self-training draws `unlabelled_batch` samples a step from this many.
    unlabelled: int = 0
    unlabelled_batch: int = 0
    weight_decay: float = 0.05

    def with_batch(self, batch: int) -> "Recipe":
        return replace(self, batch=batch, unlabelled_batch=self.unlabelled_batch * batch // self.batch)


@dataclass(frozen=True)
class TrainingSet:
    """The labelled samples come first, and `targets` number their classes from 0."""

    pixels: Tensor
    targets: Tensor


class Trainer:
    def __init__(
        self, network: Network, head: nn.Module, data: TrainingSet, recipe: Recipe, hardware: Hardware
    ) -> None:
        device = hardware.device
        self.network, self.head = hardware.place(network), head.to(device)
        self.recipe, self.hardware = recipe, hardware
        grey = isinstance(network, Cnn) and network.channels == 1
        self.pixels = (data.pixels[..., 1:2] if grey else data.pixels).contiguous().to(device)
        self.known = len(data.targets)
        self.targets = F.pad(data.targets, (0, len(data.pixels) - self.known)).to(device)
        # Rare classes are drawn more often than their share, but less often than an equal one.
        odds = torch.bincount(data.targets)[data.targets].float().rsqrt()
        self.labelled_draws = torch.multinomial(odds, 64 * self.known, replacement=True).to(device)
        self.unlabelled_draws = torch.zeros(2**16, dtype=torch.int64, device=device)
        self.unlabelled_weight, self.loss = torch.zeros((), device=device), torch.zeros((), device=device)
        self.rate = torch.tensor(recipe.rate, device=device if device.type == "cuda" else "cpu")
        self.optimiser = torch.optim.AdamW(
            [*network.parameters(), *head.parameters()],
            lr=self.rate,
            weight_decay=recipe.weight_decay,
            fused=device.type != "mps",
            capturable=device.type == "cuda",
        )

    def run(self, report: Callable[[float], None]) -> list[float]:
        """Train, leave the network on the CPU, and return the loss on labelled samples at even intervals."""
        steps = self.recipe.steps
        self_training = self.recipe.unlabelled_batch and len(self.pixels) > self.known
        relabellings = {int(steps * share) for share in RELABELLINGS} if self_training else set()
        step, step_with_unlabelled = self._stepper(0), self._stepper(self.recipe.unlabelled_batch)
        losses = torch.zeros(steps, device=self.hardware.device)
        self.network.train()
        for number in range(steps):
            report(done := number / steps)
            if number in relabellings:
                self._relabel(trusted_share=min(0.9, 0.3 + 0.9 * done))
                step = step_with_unlabelled
            self.rate.fill_(self.recipe.rate * min((done + 1 / steps) / WARM_UP, (1 - done) / (1 - WARM_UP)))
            self.unlabelled_weight.fill_(min(1, done / FULL_WEIGHT))
            step()
            losses[number] = self.loss
        self.optimiser.zero_grad()
        self.network.cpu().eval()
        return [part.mean().item() for part in losses.cpu().tensor_split(min(steps, LOSS_POINTS))]

    def _stepper(self, unlabelled: int) -> Callable[[], None]:
        batch, weak = self.recipe.batch, self.recipe.augmentation
        strong = replace(weak, strength=weak.strength * STRONGER)

        def draw(draws: Tensor, count: int, augmentation: Augmentation) -> tuple[Tensor, Tensor]:
            rows = draws[torch.randint(len(draws), (count,), device=draws.device)]
            return augmentation(as_images(self.pixels.index_select(0, rows))), self.targets[rows]

        def step() -> None:
            parts = [draw(self.labelled_draws, batch, weak)]
            if unlabelled:
                parts.append(draw(self.unlabelled_draws, unlabelled, strong))
            images, targets = (torch.cat(part) for part in zip(*parts, strict=True))
            self.optimiser.zero_grad()
            losses = F.cross_entropy(self.head(self._features(images)), targets, reduction="none")
            loss = losses[:batch].mean()
            self.loss.copy_(loss.detach())
            if unlabelled:
                loss = loss + self.unlabelled_weight * losses[batch:].mean()
            loss.backward()  # type: ignore[no-untyped-call]
            self.optimiser.step()

        return Graphed(step) if self.hardware.device.type == "cuda" else step

    def _features(self, images: Tensor) -> Tensor:
        with self.hardware.autocast():
            features: Tensor = self.network(images.clone(memory_format=self.hardware.layout))
        return features.float()

    def _over_all(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        chunks = torch.split(self.pixels, min(16 * self.recipe.batch, batch_size(self.pixels.shape[1], self.hardware)))
        return torch.cat([function(as_images(chunk)) for chunk in chunks])

    @cached_property
    def _edges(self) -> Tensor:
        return self._over_all(Sketch().to(self.hardware.device).edges)

    @torch.no_grad()
    def _relabel(self, trusted_share: float) -> None:
        self.network.eval()
        features = self._over_all(self._features)
        self.network.train()
        beliefs = spread_labels(features, self._edges, self.head(features).softmax(1), self.targets[: self.known])
        confidences, classes = beliefs.max(1)
        self.targets[self.known :] = classes
        trusted = self.known + most_trusted(confidences, classes, trusted_share)
        self.unlabelled_draws.copy_(trusted[torch.randint_like(self.unlabelled_draws, len(trusted))])
