"""Adds a release's data to this folder, once: python -m tests.released.make VERSION [--manage PATH] [--kinds K...].

The archive holds a home with a small pool of each kind, their exports and exported models, and what those predicted.
Its labels are made up by this script, but for the MNIST digits', which are from LeCun, Cortes and Burges.
"""

import argparse
import random
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.digits import digits
from tests.installation import ROOT, Installation, wait_until, write_files

TOPICS = {"0": ["rain", "wind", "Schnee", "cloud"], "1": ["bread", "soup", "crème", "rice"]}


def write_source(kind, folder):
    """Each key starts with its class. Returns the arguments for `add`."""
    if kind == "image":
        return [write_files(folder / "image", digits(120, classes=(0, 1))).name]
    chance, lines = random.Random(0), ["id,text,wave" if kind == "text" else "id,size,colour"]
    for number in range(120):
        label = str(number % 2)
        words, size = " ".join(chance.choices(TOPICS[label], k=3)), round(chance.gauss(4 * int(label), 1), 2)
        lines.append(f"{label}-{number},{words if kind == 'text' else size},{chance.choice('abc')}")
    (folder / f"{kind}.csv").write_text("\n".join(lines))
    return [f"{kind}.csv", "--kind", kind, "--id-column", "id", *(["--text-column", "text"] * (kind == "text"))]


def work_on(api, kind):
    pool = f"pools/{kind}/"
    api.label_next(kind, 20, lambda key: key[0])
    wait_until(lambda: (api("GET", pool)["ranking"] or {}).get("sequence") == 20)
    made = api("POST", pool + "certifications/", max_error=0.5, checks=20)
    wait_until(lambda: api("GET", f"{pool}certifications/{made['id']}/")["state"] == "checking")
    api.label_next(kind, 20, lambda key: key[0])
    assert api("POST", f"{pool}certifications/{made['id']}/conclude/")["state"] == "passed"
    wait_until(lambda: all(job["finished_at"] for job in api("GET", pool + "jobs/?limit=1000")["results"]), every=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("version")
    parser.add_argument("--manage", default=ROOT / "manage.py", help="that release's manage.py")
    parser.add_argument("--kinds", nargs="+", default=["image", "text", "table"])
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Installation(scratch, (sys.executable, arguments.manage)) as pickwise,
    ):
        pickwise.start()
        api = pickwise.api("ada")
        for kind in arguments.kinds:
            model = {"image": "cnn", "text": "tfidf", "table": "auto"}[kind]
            api("POST", "pools/", slug=kind, kind=kind, classes=["0", "1"], model=model, steps=100, seed=0)
            pickwise.command("add", kind, *write_source(kind, pickwise.folder))
            work_on(api, kind)
        pickwise.stop()
        for kind in arguments.kinds:
            pickwise.command("export", kind, f"{kind}-export.csv")
            pickwise.command("export", kind, f"{kind}-history.csv", "--as", "history")
            pickwise.command("export-model", kind, f"{kind}-model")
            predicted = pickwise.command("predict", f"{kind}-model", kind if kind == "image" else f"{kind}.csv")
            (pickwise.folder / f"{kind}-predicted.csv").write_text(predicted.stdout)
        if "backup" in pickwise.command("--help").stdout:
            pickwise.command("backup", "backup.tar.gz")
        pickwise.log.unlink()
        (pickwise.home / "secret-key").unlink()
        shutil.rmtree(pickwise.home / "processes", ignore_errors=True)
        with tarfile.open(Path(__file__).with_name(f"{arguments.version}.tar.xz"), "w:xz", preset=9) as archive:
            archive.add(scratch, ".")


if __name__ == "__main__":
    main()
