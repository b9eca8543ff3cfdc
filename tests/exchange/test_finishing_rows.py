"""Texts and rows from an import to the model's labels, with the real engine."""

import csv
import io
import random

import pytest

from tests.factories import run_jobs

pytestmark = pytest.mark.django_db(transaction=True)
POOL = "/api/v1/pools/fish/"


def sample(number, kind):
    draw, name = random.Random(number), ("cod", "ling")[number % 2]
    length = f"{draw.gauss(10 if name == 'cod' else 20, 1):.2f}".replace(".", ",")
    text = f"A {'short speckled' if name == 'cod' else 'long thin'} fish of {length} cm"
    values = {"length": length, "boat": draw.choice(["Ada", "Bea", None])}
    return {"key": f"{name}-{number}"} | ({"text": text} if kind == "text" else {"values": values})


@pytest.mark.parametrize(("kind", "model"), [("text", "tfidf"), ("table", "auto")])
def test_the_model_finds_neighbours_and_mistakes_and_labels_the_rest(api, kind, model):
    samples = [sample(number, kind) for number in range(200)]
    api.post(
        "/api/v1/pools/",
        {"slug": "fish", "kind": kind, "model": model, "steps": 20, "seed": 1, "classes": ["cod", "ling"]},
    )
    api.post(POOL + "samples/", {"samples": samples})
    labels = [{"key": given["key"], "label": given["key"].partition("-")[0]} for given in samples[:40]]
    api.post(POOL + "labels/", {"labels": [{"key": "cod-0", "label": "ling"}, *labels[1:]]})
    run_jobs()
    api.post(POOL + "suspects/")
    run_jobs()
    suspect = api.get(POOL + "suspects/").json()["results"][0]
    assert (suspect["key"], suspect["instead"]) == ("cod-0", "cod")
    assert suspect.keys() & {"text", "values"}
    assert {near["key"][:3] for near in api.get(f"{POOL}samples/{suspect['id']}/similar/?count=3").json()} == {"cod"}

    made = api.post(POOL + "certifications/", {"max_error": 0.2, "checks": 50}).json()
    run_jobs("freeze")
    checks = api.post(POOL + "next/", {"count": 50}).json()["samples"]
    assert not any(check["suggestion"] or check.get("highlights") for check in checks)
    api.post(POOL + "labels/", {"labels": [{"sample": c["id"], "label": c["key"].partition("-")[0]} for c in checks]})
    assert api.post(f"{POOL}certifications/{made['id']}/conclude/").json()["state"] == "passed"
    rows = csv.DictReader(io.StringIO(api.get(POOL + "export.csv").getvalue().decode()))
    right = [row["key"].startswith(row["label"]) for row in rows if row["source"] == "model"]
    assert len(right) > 50
    assert sum(right) > 0.9 * len(right)
