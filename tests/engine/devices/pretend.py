"""A second torch device, whose tensors are really the CPU's. It runs the engine's GPU branches, and no GPU code.

It keeps a GPU's rules: tensors don't mix with the host's, memory runs out, and a replayed step can't run Python.
Importing this module changes torch for the whole process, so only a process of its own may.
"""

import os
import sys
import weakref
from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from al_engine.devices.backends import Cuda, Mps
from al_engine.devices.graphs import WARM_UP_STEPS

_setup_privateuseone_for_python_backend("pretend")
torch.pretend.get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
torch.pretend.get_rng_state = lambda device: None
torch.pretend.set_rng_state = lambda state, device: None
DEVICE, HOST = torch.device("pretend", 0), torch.device("cpu")
COPIES = {"copy_", "_to_copy", "_copy_from"}
TAKE_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
WAIT_FOR_THE_DEVICE = {"_local_scalar_dense", "nonzero", "bincount", "_unique2"}


@dataclass(eq=False)
class Pretend:
    """What the two kinds of backend share. The one that was last used sets the device's rules."""

    capacity: int = 2**33
    # What `memory` reports as free, if that is more than the truth: another program may take the rest.
    claimed: int = 0
    # One of: driver, kernels, numbers, crash, float16.
    fault: str = ""
    calls: Counter = field(default_factory=Counter)
    in_use = None

    def devices(self):
        if self.fault == "driver":
            raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).\nPlease update it.")
        return [DEVICE]

    def title(self, device):
        return "Pretend GPU"

    def memory(self, device):
        return max(self.claimed, self.capacity) - sum(_allocated.values()), self.capacity

    def release(self):
        self.calls["release"] += 1

    def selected(self, device, *, fixed_shapes):
        Pretend.in_use = self
        return nullcontext()

    def send(self, tensor, device):
        return tensor.to(device)

    def check(self, name, tensors):
        self.calls[name] += 1
        if self.fault == "crash":
            os._exit(139)
        if self.fault == "kernels" and name.startswith("convolution"):
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging")

    def spoil(self, name, result):
        half = self.fault == "float16" and getattr(result, "dtype", None) == torch.float16
        return result.flip(0) if name == "addmm" and (half or self.fault == "numbers") else result


@dataclass(eq=False)
class PretendCuda(Pretend, Cuda):
    mixed: torch.dtype = torch.bfloat16

    def precisions(self, device):
        return [self.mixed, torch.float32]

    def graphed(self, step):
        return Replayed(step, self.calls)


class PretendMps(Pretend, Mps):
    def check(self, name, tensors):
        super().check(name, tensors)
        if any(each.dtype == torch.float64 for each in tensors if isinstance(each, OnDevice)):
            raise TypeError("Cannot convert a MPS Tensor to float64")
        if name == "native_batch_norm_backward" and not all(each.is_contiguous() for each in tensors[:2]):
            raise RuntimeError("view size is not compatible with input tensor's size and stride")


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        _allocate(values.untyped_storage())
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, values.shape, dtype=values.dtype, device=DEVICE, **layout)
        tensor.values_on_host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        result = _run(operation, *arguments, **options or {})
        if any(isinstance(each, cls) for each in tree_leaves(result)):
            return return_and_correct_aliasing(operation, arguments, options or {}, result)
        return result

    def tolist(self):
        return self.cpu().tolist()


_allocated = {}


def _allocate(storage):
    if (address := storage._cdata) not in _allocated:
        if sum(_allocated.values()) + storage.nbytes() > Pretend.in_use.capacity:
            Pretend.in_use.calls["out of memory"] += 1
            raise torch.OutOfMemoryError("CUDA out of memory.")
        _allocated[address] = storage.nbytes()
        weakref.finalize(storage, _allocated.pop, address)


def _run(operation, *arguments, **options):
    name, backend = operation.overloadpacket.__name__, Pretend.in_use
    tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, torch.Tensor)]
    from_host = any(each.dim() and not isinstance(each, OnDevice) for each in tensors)
    if from_host and name not in COPIES and not (name in TAKE_HOST_INDICES and isinstance(arguments[0], OnDevice)):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")
    to_host = options.get("device") == HOST or (name == "copy_" and not isinstance(arguments[0], OnDevice))
    if Replayed.recording is not None and (from_host or to_host or name in WAIT_FOR_THE_DEVICE):
        raise AssertionError(f"{name} can't be captured in a graph")
    backend.check(name, tensors)
    arguments, options = tree_map_only(OnDevice, lambda each: each.values_on_host, (arguments, options))
    if options.get("device"):
        options = options | {"device": HOST}
    result = backend.spoil(name, operation(*arguments, **options))
    if Replayed.recording is not None and not operation.is_view:
        Replayed.recording.append((operation, arguments, options, result))
    return result if to_host else tree_map_only(torch.Tensor, OnDevice, result)


class Replayed:
    """Like a CUDA graph, it repeats one call's operations, with whatever numbers Python gave them that time."""

    recording = None

    def __init__(self, step, calls):
        self._step, self._calls, self._eager_calls, self._recorded = step, calls, 0, []

    def __call__(self):
        if self._recorded:
            return self._replay()
        self._eager_calls += 1
        Replayed.recording = self._recorded if self._eager_calls > WARM_UP_STEPS else None
        try:
            return self._step()
        finally:
            Replayed.recording = None

    @torch.no_grad()
    def _replay(self):
        self._calls["replay"] += 1
        for operation, arguments, options, recorded in self._recorded:
            for kept, fresh in zip(tree_leaves(recorded), tree_leaves(operation(*arguments, **options)), strict=True):
                if isinstance(kept, torch.Tensor) and kept is not fresh:
                    kept.copy_(fresh)


def _in_mixed_precision(operation):
    def cast(*arguments):
        arguments = tree_map_only(torch.Tensor, lambda each: each.to(torch.get_autocast_dtype("pretend")), arguments)
        with torch.autocast("pretend", enabled=False):
            return operation(*arguments)

    return cast


def _copy_from(source, target, non_blocking=False):
    _run(torch.ops.aten.copy_.default, target, source)
    return target


# Operations that have no tensor of the device among their arguments, or that torch calls past the subclass.
_kernels, _others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
for _name in ("empty.memory_format", "empty_strided", "arange", "arange.start", "arange.start_step", "linspace", "eye"):
    _packet, _, _overload = _name.partition(".")
    _operation = getattr(getattr(torch.ops.aten, _packet), _overload or "default")
    _kernels.impl(_name, lambda *given, _own=_operation, **named: _run(_own, *given, **named), "PrivateUse1")
_kernels.impl("_copy_from", _copy_from, "PrivateUse1")
_others.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
for _name in ("conv2d", "linear"):
    _kernels.impl(_name, _in_mixed_precision(getattr(torch.ops.aten, _name).default), "AutocastPrivateUse1")
# As on a GPU, optimisers then update all weights in one call.
sys.modules["torch.optim.optimizer"]._foreach_supported_types.append(OnDevice)
# A subclass like this one has no views in inference mode.
torch.inference_mode = lambda mode=True: torch.no_grad()
