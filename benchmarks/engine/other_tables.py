"""The defaults for tables beside extra trees, on the same random labels. The sets are bundled, or made here."""

import json
from tempfile import TemporaryDirectory

import numpy as np
from sklearn import datasets
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction import DictVectorizer

from al_engine import Config, Labels, Learner, Samples

SEEDS = 3


def as_rows(numbers, classes):
    return [{f"c{place}": cell for place, cell in enumerate(row)} for row in numbers.tolist()], classes


def mixed(idle_columns, count=4000):
    """A long tail with missing cells, a wave, and two categories, of which one has 300 values."""
    random = np.random.default_rng(0)
    income, age = np.exp(random.normal(10, 1.2, count)), random.integers(18, 90, count)
    region, job = random.integers(0, 8, count), random.zipf(1.5, count) % 300
    score = np.log(income) + 1.5 * (np.sin(age / 12) + (region % 3 - 1) * (age > 50)) + random.normal(size=300)[job]
    score += random.normal(0, 0.4, count)
    rows, classes = as_rows(
        random.normal(size=(count, idle_columns)), np.digitize(score, np.quantile(score, [0.33, 0.66]))
    )
    for at, row in enumerate(rows):
        row |= {"age": float(age[at]), "region": f"r{region[at]}", "job": f"j{job[at]}"}
        row |= {"income": income[at]} if random.random() > 0.1 else {}
    return rows, classes


def engine(rows, labels, rest):
    samples = Samples(np.arange(len(rows)), lambda sample: json.dumps(rows[sample]).encode())
    with TemporaryDirectory() as folder:
        learner = Learner(folder, Config(kind="table"))
        predictions = learner.refresh(learner.retrain(samples, labels), labels, askable=rest, count=0).predictions
    return predictions.classes[rest, 0]


def extra_trees(rows, labels, rest):
    numbers = DictVectorizer(sparse=False).fit_transform(rows)
    return ExtraTreesClassifier(200, random_state=0).fit(numbers[labels.ids], labels.classes).predict(numbers[rest])


def main():
    sets = {
        "Digits": (as_rows(*datasets.load_digits(return_X_y=True)), 100),
        "Wine": (as_rows(*datasets.load_wine(return_X_y=True)), 20),
        "Breast cancer": (as_rows(*datasets.load_breast_cancer(return_X_y=True)), 40),
        "Made-up, mixed types": (mixed(0), 400),
        "The same with 20 columns of noise": (mixed(20), 400),
    }
    for name, ((rows, classes), count) in sets.items():
        right = []
        for seed in range(SEEDS):
            known, rest = np.split(np.random.default_rng(seed).permutation(len(rows)), [count])
            labels = Labels(known, classes[known])
            right.append([np.mean(model(rows, labels, rest) == classes[rest]) for model in (engine, extra_trees)])
        ours, theirs = 100 * np.mean(right, 0)
        print(f"| {name} | {count} | {ours:.1f} | {theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
