"""Each page's time with 1,000,000 samples: python -m benchmarks.platform.pages FOLDER, where FOLDER is CLASS/FILE.

The pool repeats FOLDER's images under new keys. It has metadata, 100,000 labels by five people with 20% overlap, and
features and predictions for every sample. The times are the server's, over HTTP, for a signed-in admin.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import requests

from benchmarks.platform.filling import fill
from tests.installation import PASSWORD, Installation

REPEATS = 7


def signed_in(url):
    session = requests.Session()
    session.get(f"{url}/sign-in/")
    form = {"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": session.cookies["pickwise_csrf"]}
    session.post(f"{url}/sign-in/", form)
    session.headers["X-CSRFToken"] = session.cookies["pickwise_csrf"]
    return session


def measure(url, name, class_id, sample_id):
    session = signed_in(url)
    filters = ["", "order=unsure", f"label={name}", f"prediction={name}&min_confidence=0.1", "status=open&page=500"]
    filters += ["annotator=earlier1", "key=123", "metadata=station=7"]
    pages = ["", "label/", "grid/", "review/", *(f"browse/?{query}" for query in filters)]
    pages += [
        f"samples/{sample_id}/",
        f"samples/{sample_id}/similar/",
        "finish/",
        "classes/",
        "data/",
        "members/",
        "settings/",
        "tune/",
    ]
    calls = [
        ("GET", path, None)
        for path in ("/", "/people/", "/account/", "/status/", *(f"/pools/pool/{page}" for page in pages))
    ]
    calls += [("GET", f"/api/v1/pools/pool/{path}", None) for path in ("", "grid/", "review/", "recent/", "samples/")]
    calls += [
        ("POST", "/api/v1/pools/pool/next/", {"count": 6}),
        ("POST", "/api/v1/pools/pool/grid/", {"class_id": class_id}),
    ]
    for method, path, body in calls:
        times = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            reply = session.request(method, url + path, json=body, allow_redirects=False)
            times.append(time.perf_counter() - started)
            assert reply.status_code == 200, (path, reply.text)
        print(f"{1000 * statistics.median(times):6.0f} ms, first {1000 * times[0]:6.0f} ms  {method} {path}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--labels", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the pool for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Installation(arguments.keep or scratch) as pickwise:
        is_new = not pickwise.home.exists()
        pickwise.command("adduser", "admin", "--admin", check=is_new)
        pickwise.set_up_django()
        from pickwise.pools.models import Pool

        if is_new:
            quick = {"model": "cnn", "steps": 20, "input_size": 16}
            fill(arguments.folder, size=arguments.size, labels=arguments.labels, overlap=2, overlap_percent=20, **quick)
        pool = Pool.objects.get()
        pickwise.start()
        time.sleep(10)  # The workers load torch.
        measure(pickwise.url, pool.classes.first().name, pool.classes.first().pk, pool.samples.first().pk)


if __name__ == "__main__":
    main()
