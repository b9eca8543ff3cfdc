"""How a worker shares the machine: pages come first, then rankings, then training."""

import os
import sys
from collections.abc import Collection


def settle_in(queues: Collection[str]) -> None:
    """Call once, before any thread starts. Loads the engine now, so that the first job doesn't wait for it."""
    if sys.platform != "win32":
        os.nice(4 if "rank" in queues else 19 if "train" in queues else 2)
    if not {"rank", "train"} & set(queues):
        return
    # Idle threads would otherwise spin, on a core that a page needs.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from al_engine.training.devices import use_threads
    from pickwise.learning import refreshing, training  # noqa: F401

    if "train" in queues:
        import timm  # noqa: F401
    else:
        use_threads((os.cpu_count() or 1) // 4)
