"""Kills a worker inside a transaction, a moment too brief to hit from outside. Python loads this at start-up.

The harness arms it by making a file, named after a model, in the folder TRIPWIRES. Whoever deletes the file dies.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def trip(sender, instance, **details):
    is_mid_import = sender.__name__ == "Import" and instance.counts.get("added", 0) > 200 and not instance.finished
    if is_mid_import or sender.__name__ in ("Ranking", "ModelVersion"):
        with suppress(FileNotFoundError):
            Path(os.environ["TRIPWIRES"], sender.__name__).unlink()
            os.kill(os.getpid(), signal.SIGKILL)


if "TRIPWIRES" in os.environ and "worker" in sys.orig_argv:
    from django.db.models.signals import post_save

    post_save.connect(trip)
