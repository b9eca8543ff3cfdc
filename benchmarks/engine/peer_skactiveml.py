"""scikit-activeml's side of picking.py. It runs in that library's own environment."""

import json
import sys
import time

import numpy as np
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge
from sklearn.linear_model import LogisticRegression


def main():
    data, batch, seed = np.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    features, known = data["features"], data["targets"]
    targets = np.concatenate([known, np.full(len(features) - len(known), np.nan)])
    # The engine's own penalty.
    classifier = SklearnClassifier(LogisticRegression(C=1 / 0.03), classes=np.unique(known))
    started = time.perf_counter()
    picked = Badge(random_state=seed).query(features, targets, classifier, batch_size=batch)
    print(json.dumps({"seconds": time.perf_counter() - started, "picked": [int(row) for row in picked]}))


if __name__ == "__main__":
    main()
