"""A training step replayed as one CUDA graph: a small network's step is otherwise mostly Python and launches."""

import logging
from collections.abc import Callable

import torch

logger = logging.getLogger(__name__)
WARM_UP_STEPS = 3


class Graphed:
    """Calls `step` once for each call: eagerly at first, as capture requires, and then by replay.

    `step` must keep its state in tensors that it changes in place, and never wait for the device.
    """

    def __init__(self, step: Callable[[], None]) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._replay = step

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= WARM_UP_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step()
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._calls == WARM_UP_STEPS + 1:
            self._capture()
        self._replay()

    def _capture(self) -> None:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        before = generator.clone_state()
        try:
            with torch.cuda.graph(graph, stream=self._stream):
                self._step()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:
            logger.warning("The training step can't be captured as a CUDA graph, so it runs eagerly.", exc_info=True)
            # A failed capture may leave its stream current, and the generator in capture mode.
            torch.cuda.set_stream(stream)
            generator.graphsafe_set_state(before)
        else:
            self._replay = graph.replay
