"""The device to compute on, and what can be expected of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

from al_engine.errors import InputError

Result = TypeVar("Result")
Module = TypeVar("Module", bound=torch.nn.Module)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @property
    def gpu(self) -> bool:
        return self.device.type != "cpu"

    @property
    def roomy(self) -> bool:
        return self.gpu and self.bfloat16 and torch.cuda.get_device_properties(self.device).total_memory > 15e9

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bfloat16 else torch.float32

    @property
    def speed(self) -> float:
        """Operations a second, roughly, for this class of machine. No clock is read, so that a seed repeats."""
        if self.roomy:
            return 80e12
        if self.gpu:
            return 20e12 if self.bfloat16 else 4e12 if self.device.type == "cuda" else 2e12
        return 400e9 if self.bfloat16 else 150e9

    @property
    def layout(self) -> torch.memory_format:
        """Convolutions are fastest with the colour last in memory, but on MPS batch norm's gradient fails on that."""
        return torch.contiguous_format if self.device.type == "mps" else torch.channels_last

    def place(self, module: Module) -> Module:
        return module.to(self.device, memory_format=self.layout)  # type: ignore[call-overload,no-any-return]

    def autocast(self) -> torch.autocast:
        # Cached casts can't be captured in a CUDA graph.
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def describe(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type.upper()
        return f"{name}, mixed precision" if self.bfloat16 else name

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Seed torch, and afterwards give the caller their own random state back."""
        cuda = [self.device] if self.device.type == "cuda" else []
        with torch.random.fork_rng(cuda), torch.cuda.device(self.device if cuda else -1):
            torch.manual_seed(seed)
            yield


def find_hardware(name: str) -> Hardware:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cpu":
        # Once glibc has freed a block this large, it stops returning each step's memory to the system, and so
        # stops faulting it in again.
        torch.empty(31 * 2**20, dtype=torch.uint8)
        # Without instructions for it, bfloat16 is emulated, and slower than float32.
        return Hardware(device, bfloat16=torch.cpu._is_avx512_bf16_supported())
    if device.type == "mps" and torch.backends.mps.is_available():
        return Hardware(device, bfloat16=False)
    if device.type == "cuda" and (device.index or 0) < torch.cuda.device_count():
        return Hardware(device, bfloat16=torch.cuda.get_device_capability(device) >= (8, 0))
    raise InputError(f"This machine has no device {name!r}. Use auto or cpu.")


def use_threads(count: int) -> None:
    """Limit the cores that this process computes on."""
    torch.set_num_threads(max(1, count))


def halving_on_overflow(work: Callable[[int], Result], batch: int) -> Result:
    """`work(batch)`, tried again with half the batch for as long as memory runs out."""
    while True:
        try:
            return work(batch)
        except RuntimeError as error:
            # Only CUDA has an exception type for it.
            overflow = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
            if batch <= 2 or not overflow:
                raise
        torch.cuda.empty_cache()
        if torch.backends.mps.is_available():
            torch.mps.empty_cache()
        batch //= 2
