"""Taking and labelling samples: python -m benchmarks.platform.serving PART FOLDER, where FOLDER is CLASS/FILE.

rate    8 clients label one sample at a time as fast as they can, in Pickwise and then in Label Studio
paced   50 clients each take a second a label
next    one client, with `--size` samples, timing `next` alone

The pool has 1,000 labels at the start, and the workers rank and retrain throughout. Clients share the machine.
"""

import argparse
import itertools
import json
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import label_studio
from benchmarks.platform.filling import fill, tokens, truth
from tests.installation import Installation

SECONDS = 30


class Caller:
    """A thin client, so that the server gets the processor."""

    def __init__(self, url, token, keep_alive=True):
        self.connection = HTTPConnection(url.removeprefix("http://"))
        self.headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        self.keep_alive = keep_alive

    def __call__(self, method, path, body=None):
        self.connection.request(method, path, body and json.dumps(body).encode(), self.headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if not self.keep_alive:
            self.connection.close()
        if reply.status >= 300:
            raise ConnectionError(f"{reply.status} {content[:200]}")
        return json.loads(content)


def pickwise_round(call, slug):
    """Returns the sample's id, and the seconds that `next` took."""
    started = time.perf_counter()
    (sample,) = call("POST", f"/api/v1/pools/{slug}/next/", {"count": 1})["samples"]
    taken = time.perf_counter() - started
    row = {"sample": sample["id"], "label": truth(sample["key"])}
    assert call("POST", f"/api/v1/pools/{slug}/labels/", {"labels": [row]})["accepted"] == 1
    return sample["id"], taken


def choice(name):
    return [{"from_name": "choice", "to_name": "image", "type": "choices", "value": {"choices": [name]}}]


def studio_round(call, project):
    task = call("GET", f"/api/projects/{project}/next/")
    call("POST", f"/api/tasks/{task['id']}/annotations/", {"result": choice(truth(task["data"]["image"]))})
    return task["id"], 0


def drive(callers, one_round, pause=0.0):
    """Prints the figures, and returns the rounds a second."""
    began, errors = time.perf_counter(), []

    def work(call):
        rounds = []
        time.sleep(random.uniform(0, pause))
        while (started := time.perf_counter()) < began + SECONDS:
            try:
                rounds.append((*one_round(call), time.perf_counter() - started))
            except ConnectionError as error:
                errors.append(error)
            time.sleep(pause)
        return rounds

    with ThreadPoolExecutor(len(callers)) as threads:
        ids, taking, whole = zip(*itertools.chain(*threads.map(work, callers)), strict=True)
    rate = len(ids) / (time.perf_counter() - began)
    print(f"  {rate:.1f} a second; {len(errors)} errors; {len(ids) - len(set(ids))} of {len(ids):,} served twice")
    for name, times in (("next and submit", whole), ("next alone", taking)):
        if any(times):
            cuts = statistics.quantiles(times, n=20)
            print(f"  {name}: median {1000 * cuts[9]:.1f} ms, p95 {1000 * cuts[-1]:.1f} ms")
    return rate


def in_pickwise(pickwise, pool, clients, pause):
    from pickwise.jobs.models import Job

    callers = [Caller(pickwise.url, token) for token in tokens(pool, clients)]
    pickwise.start()
    time.sleep(10)  # The workers load torch.
    before = Job.objects.order_by("pk").last().pk
    print(f"Pickwise, {pool.sample_count:,} samples, {clients} clients")
    rate = drive(callers, lambda call: pickwise_round(call, pool.slug), pause)
    jobs = list(Job.objects.filter(pk__gt=before, attempt__gt=0).values_list("name", flat=True))
    print(f"  meanwhile: {jobs.count('refresh')} rankings and {jobs.count('train')} training jobs")
    pickwise.stop()
    return rate


def in_label_studio(pool, venv):
    """The same keys, each with a prediction, served by uncertainty."""
    keys, classes = pool.samples.values_list("key", flat=True), [each.name for each in pool.classes.all()]
    with label_studio.label_studio(venv) as studio:
        project = studio.create_project(classes, sampling="Uncertainty sampling", model_version="v1")
        tasks = [
            {
                "data": {"image": f"/images/{key}"},
                "predictions": [{"result": choice(truth(key)), "score": random.random(), "model_version": "v1"}],
            }
            for key in keys
        ]
        for start in range(0, len(tasks), 10_000):
            studio.call("POST", f"/api/projects/{project}/import", json=tasks[start : start + 10_000])
        # Keep-alive adds 40 ms a request there.
        callers = [Caller(studio.url, label_studio.sign_up(studio.url, n).token, keep_alive=False) for n in range(1, 9)]
        print(f"Label Studio {label_studio.VERSION}, {len(tasks):,} samples, 8 clients")
        return drive(callers, lambda call: studio_round(call, project))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["rate", "paced", "next"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the pool, or one that `pages` kept")
    parser.add_argument("--venv", default=label_studio.DEFAULT_VENV, help="where Label Studio is, or will be put")
    parser.add_argument("--alone", action="store_true", help="leave Label Studio out")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Installation(arguments.keep or scratch) as pickwise:
        pickwise.command("adduser", "admin", "--admin", check=False)
        pickwise.set_up_django()
        from pickwise.pools.models import Pool

        pool = Pool.objects.first() or fill(arguments.folder, size=arguments.size, labels=1000)
        rate = in_pickwise(pickwise, pool, *{"rate": (8, 0), "paced": (50, 1), "next": (1, 0.05)}[arguments.part])
        if arguments.part == "rate" and not arguments.alone:
            print(f"{rate / in_label_studio(pool, arguments.venv):.1f} times Label Studio's rate")


if __name__ == "__main__":
    main()
