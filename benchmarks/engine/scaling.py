"""Time and peak memory as a pool grows. Larger pools repeat the images under new ids.

As in the platform, one process retrains and another refreshes, on one thread.
"""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from al_engine import Config, Labels, Learner, Samples, features
from al_engine.devices.hardware import use_threads
from benchmarks.engine.common import Pool, spread, timed

LABELS = 1000


def repeated(source, size):
    pool, ids = Pool(source), np.random.default_rng(0).permutation(size)
    samples = Samples(ids, lambda sample: pool.samples.read(sample % len(pool.ids)))
    return samples, Labels(ids[:LABELS], pool.truth[ids[:LABELS] % len(pool.ids)])


def peak_memory():
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"


def train(source, size, folder):
    samples, labels = repeated(source, size)
    learner = Learner(folder)
    model = learner.retrain(samples, labels)

    def widen():
        while learner.widen(model, samples, labels):
            pass

    print(
        f"  retrain {model.seconds:.1f} s, then reading and scoring the pool {timed(widen)[0]:.1f} s; {peak_memory()}"
    )
    return model, labels


def rank(model, labels, size, folder):
    use_threads(1)
    askable = np.setdiff1d(np.arange(size), labels.ids)
    for strategy in ("auto", "badge", "qbdc"):
        learner = Learner(folder, Config(strategy=strategy))
        seconds = [
            timed(lambda one=learner: one.refresh(model, labels, askable=askable, count=100))[0] for _ in range(5)
        ]
        print(f"  refresh with {strategy}: {spread(seconds)}; {peak_memory()}")
    seconds = [timed(lambda: features.nearest(folder, model.version, labels.ids[0], 50))[0] for _ in range(5)]
    print(f"  nearest neighbours: {spread(seconds)}")


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder of class folders")
    parser.add_argument("--sizes", type=int, nargs="+", default=[60_000, 600_000])
    options = parser.parse_args()
    for size in options.sizes:
        print(f"{size:,} samples", flush=True)
        with TemporaryDirectory() as scratch:
            model, labels = in_own_process(train, options.source, size, Path(scratch))
            in_own_process(rank, model, labels, size, Path(scratch))


if __name__ == "__main__":
    main()
