"""The optimisers. Each reads its step size from a tensor, so that a CUDA graph sees it change."""

import torch
from torch import Tensor, nn

from al_engine.devices.backends import Backend
from al_engine.training.recipe import Recipe

# AdamW decays weights apart from the gradient. The others get a plain L2 penalty, which is on another scale.
SGD_DECAY = 5e-4
RMSPROP_DECAY = 1e-5


def make_optimiser(
    weights: list[nn.Parameter], rate: Tensor, recipe: Recipe, decay: float, backend: Backend
) -> torch.optim.Optimizer:
    fused, capturable = backend.fused_optimisers, backend.has_graphs
    decays = recipe.l2 is None
    if recipe.optimiser == "sgd":
        sgd = torch.optim.SGD(weights, rate, momentum=0.9, weight_decay=SGD_DECAY * decays, fused=fused)
        # If loss scaling skipped the first step, the fused kernel would leave these uninitialised.
        sgd.state.update({weight: {"momentum_buffer": torch.zeros_like(weight)} for weight in weights})
        return sgd
    if recipe.optimiser == "rmsprop":
        return torch.optim.RMSprop(weights, rate, 0.9, weight_decay=RMSPROP_DECAY * decays, capturable=capturable)
    return torch.optim.AdamW(weights, rate, weight_decay=decay * decays, fused=fused, capturable=capturable)


@torch.no_grad()
def regularise(weights: list[nn.Parameter], recipe: Recipe) -> None:
    """Add the penalties to the gradients, and clip those. Biases and norms, of one dimension, aren't penalised."""
    if recipe.l1 or recipe.l2:
        for weight in weights:
            if weight.dim() > 1 and weight.grad is not None:
                weight.grad.add_(weight.sign(), alpha=recipe.l1 or 0).add_(weight, alpha=recipe.l2 or 0)
    if recipe.clipping:
        nn.utils.clip_grad_norm_(weights, recipe.clipping)
