import io
import zlib

import numpy as np
import safetensors.numpy
from django.apps.registry import Apps
from django.db import migrations

from pickwise.storage import storage


def gather(apps: Apps, editor: object) -> None:
    """Each ranking's folder of three arrays becomes one file. The next ranking clears the folder away."""
    for ranking in apps.get_model("labeling", "Ranking").objects.exclude(predictions=""):
        folder = f"pools/{ranking.pool_id}/cache/predictions"
        try:
            arrays = {
                name: np.ascontiguousarray(
                    np.load(io.BytesIO(storage.read(f"{folder}/{ranking.predictions}/{name}.npy")))
                )
                for name in ("ids", "classes", "probabilities")
            }
        except (OSError, ValueError, EOFError):
            ranking.predictions = ""
        else:
            content = safetensors.numpy.save(arrays)
            ranking.predictions += f"-{zlib.crc32(content):08x}.safetensors"
            storage.write(f"{folder}/{ranking.predictions}", content)
        ranking.save(update_fields=["predictions"])


class Migration(migrations.Migration):
    dependencies = [("labeling", "0001_initial")]

    operations = [migrations.RunPython(gather, migrations.RunPython.noop)]
