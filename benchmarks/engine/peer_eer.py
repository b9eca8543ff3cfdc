"""scikit-activeml's side of lookahead.py. It runs in that library's own environment."""

import json
import sys
import time

import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import MonteCarloEER
from sklearn.linear_model import LogisticRegression


def main():
    data, candidates = np.load(sys.argv[1]), int(sys.argv[2])
    features, known = data["features"], data["targets"]
    targets = np.pad(known.astype(float), (0, len(features) - len(known)), constant_values=np.nan)
    classifier = SklearnClassifier(LogisticRegression(C=1 / float(data["penalty"])), classes=np.unique(known))
    asked, started = len(known) + np.arange(candidates), time.perf_counter()
    MonteCarloEER().query(features, targets, classifier, candidates=asked)
    print(json.dumps({"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main()
