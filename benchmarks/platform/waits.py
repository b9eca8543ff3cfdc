"""Annotators' longest wait while a large pool is changed: python -m benchmarks.platform.waits [--rows N]

Two people label in the large pool and two in a small one, each five samples a second, with the workers running. The
wait is the time that one request takes. Set DATABASE_URL to an empty database to measure PostgreSQL.
"""

import argparse
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from benchmarks.platform.filling import tokens, truth
from benchmarks.platform.serving import Caller
from tests.installation import Installation, wait_until

PAUSE_SECONDS = 0.2
PATIENCE_SECONDS = 3600
# Nine rows in ten are of one class, so that merging it changes most of the pool.
CLASSES = ["common"] * 9 + ["rare"]


def write_table(path, rows):
    """Returns the keys. The features tell the classes apart, so that a certification passes."""
    keys = [f"{CLASSES[row % 10]}/{row}" for row in range(rows)]
    points = np.random.default_rng(0).normal(size=(rows, 2)) + 10 * (np.arange(rows) % 10 == 9)[:, None]
    path.write_text("id,x,y\n" + "".join(f"{key},{x:.5f},{y:.5f}\n" for key, (x, y) in zip(keys, points, strict=True)))
    return keys


def write_labels(path, keys):
    path.write_text("key,label\n" + "".join(f"{key},{truth(key)}\n" for key in keys))
    return path


def annotate(call, slug, stop):
    """Returns the seconds that each request took."""
    waits = []

    def timed(path, body):
        started = time.perf_counter()
        reply = call("POST", f"/api/v1/pools/{slug}/{path}", body)
        waits.append(time.perf_counter() - started)
        return reply

    while not stop.wait(PAUSE_SECONDS):
        for sample in timed("next/", {"count": 1})["samples"]:
            timed("labels/", {"labels": [{"sample": sample["id"], "label": truth(sample["key"])}]})
    return waits


@contextmanager
def measuring(title, url, people):
    stop = threading.Event()
    with ThreadPoolExecutor(len(people)) as threads:
        working = [threads.submit(annotate, Caller(url, token), slug, stop) for slug, token in people]
        time.sleep(1)
        started = time.perf_counter()
        try:
            yield
            took = time.perf_counter() - started
            time.sleep(1)
        finally:
            stop.set()
    waits = [wait for each in working for wait in each.result()]
    print(f"| {title} | {took:.1f} s | {len(waits):,} | {np.median(waits):.3f} s | {max(waits):.2f} s |", flush=True)


def check_the_model(api):
    """Returns the path of a certification whose checks are all labelled."""

    def state():
        return api("GET", "pools/large/")

    wait_until(lambda: (now := state())["ranking"] and now["ranking"]["scored"] == now["samples"], PATIENCE_SECONDS, 1)
    path = f"pools/large/certifications/{api('POST', 'pools/large/certifications/', max_error=0.05)['id']}/"
    wait_until(lambda: api("GET", path)["state"] != "freezing", PATIENCE_SECONDS, 1)
    while left := state()["checks_left"]:
        api.label_next("large", min(left, 50), truth)
    return path


def measure(pickwise, rows):
    from pickwise.pools.batches import under_way
    from pickwise.pools.models import Pool

    folder, api = pickwise.folder, pickwise.api("ada")
    keys = write_table(folder / "large.csv", rows)
    write_table(folder / "small.csv", 30_000)
    options = ("--kind=table", "--id-column=id", "--classes=common,rare,other")
    pickwise.command("add", "small", "small.csv", *options)
    people = [("small", token) for token in tokens(Pool.objects.get(slug="small"), 2)]
    pickwise.start()
    time.sleep(10)  # The workers load torch.
    print(f"| With {rows:,} rows | Took | Requests | Median wait | Longest wait |\n|---|---|---|---|---|")

    with measuring("Adding the rows", pickwise.url, people):
        pickwise.command("add", "large", "large.csv", *options)
    large = Pool.objects.get(slug="large")
    everyone = people + [("large", token) for token in tokens(large, 2)]

    @contextmanager
    def change(title, who=everyone):
        with measuring(title, pickwise.url, who):
            yield
            wait_until(lambda: not under_way(large).exists(), PATIENCE_SECONDS, 0.2)

    pickwise.command("ingest", "large", write_labels(folder / "first.csv", keys[:500]))
    certification = check_the_model(api)
    with change("Nothing"):
        time.sleep(10)
    with change("Applying model labels"):
        api("POST", f"{certification}conclude/")
    assert api("GET", "pools/large/")["by_status"]["model"] > 0.8 * rows
    with change("Taking them back"):
        api("DELETE", "pools/large/model-labels/")
    write_labels(folder / "most.csv", keys[500 : rows * 95 // 100])
    with change("Importing labels"):
        # It may refuse a row that an annotator is answering. The count after the merge shows that the rest went in.
        pickwise.command("ingest", "large", "most.csv", check=False)
    ids = {each["name"]: each["id"] for each in api("GET", "pools/large/classes/")}
    with change("Merging a class"):
        api("POST", f"pools/large/classes/{ids['common']}/merge/", into=ids["other"])
    assert api("GET", "pools/large/")["by_class"]["other"] > 0.8 * rows
    with change("Undoing the merge"):
        api("DELETE", f"pools/large/classes/{ids['common']}/merge/")
    with change("Undoing the import of labels"):
        job = api("POST", f"pools/large/imports/{large.imports.latest('pk').pk}/undo/")["undo_job"]
        wait_until(lambda: api("GET", f"pools/large/jobs/{job}/")["state"] == "done", PATIENCE_SECONDS, 0.5)
    with change("Deleting the pool", people):
        api("DELETE", "pools/large/?confirm=large")
    assert not large.samples.exists()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, Installation(temporary) as installation:
        installation.set_up_django()
        measure(installation, arguments.rows)
