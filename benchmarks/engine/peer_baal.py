"""baal's side of qbdc_round.py. It runs in baal's own environment, and is spared augmentation.

"plain" has baal's own means of speed: MCCachingModule, no replication and no loader processes. "tuned" also
rewrites the network for bfloat16 and channels-last memory, and caches its unmasked layers as one block.
"""

import json
import sys
import time
import warnings

import numpy as np
import torch
from baal.active.heuristics import BALD
from baal.bayesian.caching_utils import LRUCacheModule, MCCachingModule
from baal.bayesian.dropout import Dropout2d
from baal.modelwrapper import ModelWrapper, TrainingArgs
from torch import nn
from torch.utils.data import Dataset

CUDA = torch.cuda.is_available()
DEVICE = "cuda" if CUDA else "cpu"


class Batches(Dataset):
    """Hands the loader whole batches, which spares it collating them."""

    def __init__(self, images, targets, length):
        self.images, self.targets, self.length = images, targets, length

    def __len__(self):
        return self.length

    def __getitems__(self, indices):
        rows = torch.tensor(indices) % len(self.images)
        return self.images[rows], self.targets[rows]


class MixedPrecision(nn.Sequential):
    def forward(self, images):
        with torch.autocast(DEVICE, torch.bfloat16):
            return super().forward(images.to(memory_format=torch.channels_last)).float()


def layer(inputs, outputs, kernel=3, stride=1, pooled=False):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [conv, nn.BatchNorm2d(outputs), *[nn.MaxPool2d(2, ceil_mode=True)] * pooled, nn.ReLU(inplace=True)]


def build(manner, filters, dropout, weights):
    lower = nn.Sequential(
        *layer(1, filters, 5, 2),
        *layer(filters, filters, pooled=True),
        *layer(filters, 2 * filters),
        *layer(2 * filters, 2 * filters, pooled=True),
    )
    upper = nn.Sequential(Dropout2d(dropout), *layer(2 * filters, 4 * filters), Dropout2d(dropout))
    assert sum(parameter.numel() for parameter in (*lower.parameters(), *upper.parameters())) == weights
    rest = (upper, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * filters, 10))
    if manner == "plain":
        return MCCachingModule(nn.Sequential(lower, *rest)).to(DEVICE)
    return MixedPrecision(LRUCacheModule(lower), *rest).to(DEVICE, memory_format=torch.channels_last)


def one_round(model, images, targets, steps, batch, members):
    optimiser = torch.optim.AdamW(model.parameters(), 4e-3, weight_decay=0.05, fused=True)
    settings = TrainingArgs(
        optimiser, batch, 1, CUDA, 0, lambda whole: whole, criterion=nn.CrossEntropyLoss(), replicate_in_memory=False
    )
    wrapper, pool = ModelWrapper(model, settings), images[len(targets) :]
    started = time.perf_counter()
    wrapper.train_on_dataset(Batches(images[: len(targets)], targets, steps * batch))
    trained = time.perf_counter()
    settings.batch_size = 8192 if CUDA else 256
    BALD()(wrapper.predict_on_dataset(Batches(pool, torch.zeros(len(pool)), len(pool)), members, verbose=False))
    return {"train": trained - started, "rank": time.perf_counter() - trained}


def main():
    warnings.simplefilter("ignore")
    path, manner, *numbers = sys.argv[1:]
    filters, dropout, weights, steps, batch, members = map(json.loads, numbers)
    if manner == "tuned":
        torch.empty(31 * 2**20, dtype=torch.uint8)  # As the engine does, to keep glibc from returning memory.
    data = np.load(path)
    images, targets = torch.from_numpy(data["pixels"])[:, None] / 255, torch.from_numpy(data["targets"])
    one_round(build(manner, filters, dropout, weights), images[:2000], targets, 10, batch, members)
    print(json.dumps(one_round(build(manner, filters, dropout, weights), images, targets, steps, batch, members)))


if __name__ == "__main__":
    main()
