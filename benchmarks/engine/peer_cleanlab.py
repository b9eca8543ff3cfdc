"""cleanlab's side of mistakes.py. It runs in cleanlab's own environment, and ranks with each of its scores."""

import json
import sys
import warnings

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict


def main():
    data = np.load(sys.argv[1])
    targets = data["targets"]
    with warnings.catch_warnings(action="ignore"):  # Some classes have fewer labels than there are folds.
        own = cross_val_predict(
            LogisticRegression(C=1 / 0.03), data["features"], targets, cv=10, method="predict_proba"
        )
    sources = {"its own cross-validation on frozen features": own, "Pickwise's probabilities": data["probabilities"]}
    rankings = {
        f"cleanlab, {source}, {method}": get_label_quality_scores(targets, found, method=method).argsort().tolist()
        for source, found in sources.items()
        for method in ("self_confidence", "normalized_margin")
    }
    print(json.dumps(rankings))


if __name__ == "__main__":
    main()
