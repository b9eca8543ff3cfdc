"""Data in and out: python -m benchmarks.exchange PART DATA, where DATA holds mnist/train/CLASS/FILE.

peer    uploads, label ingestion and export over HTTP, beside Label Studio
studio  a real Label Studio imports our export, and we ingest each of its own
add     the add command on MNIST, and on large photos with one core and with all
memory  peak memory of add and export, for 10,000 and 100,000 files
"""

import argparse
import csv
import io
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
import zipfile
from collections import defaultdict, namedtuple
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from benchmarks.label_studio import DEFAULT_VENV, label_studio
from tests.installation import Installation, wait_until

Cost = namedtuple("Cost", "seconds cores megabytes")
FILES_A_REQUEST = 500
CLASSES = [str(digit) for digit in range(10)]


def new_installation(scratch):
    """With its database made, so that no timing includes that."""
    site = Installation(tempfile.mkdtemp(dir=scratch))
    site.command("adduser", "admin", "--admin")
    return site


def measure(site, *arguments, cores=None):
    """A command's seconds from start to exit, the cores that it kept busy, and its peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [*site.program, *map(str, arguments)],
        env=site.environment,
        stdout=subprocess.DEVNULL,
        preexec_fn=cores and (lambda: os.sched_setaffinity(0, cores)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    assert status == 0
    return Cost(seconds, (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss / 1024)


@contextmanager
def timed(times, name):
    started = time.perf_counter()
    yield
    times[name].append(time.perf_counter() - started)


def digits(data, count):
    paths = random.Random(0).sample(sorted((data / "mnist/train").glob("*/*")), count)
    return [(f"{path.parent.name}/{path.name}", path.parent.name, path.read_bytes()) for path in paths]


def batches(files):
    return (files[start : start + FILES_A_REQUEST] for start in range(0, len(files), FILES_A_REQUEST))


def labels_in(text, key="key", label="label"):
    return {row[key]: row[label] for row in csv.DictReader(io.StringIO(text, newline="")) if row[label]}


def time_pickwise(api, files, slug, times):
    truth = {key: label for key, label, _ in files}
    for pool in (slug, f"{slug}-file"):
        api("POST", "pools/", slug=pool, kind="image", classes=CLASSES)
        with timed(times, "upload" if pool == slug else "unused"):
            for batch in batches(files):
                parts = [("files", (Path(key).name, content)) for key, _, content in batch]
                keys = {"keys": [key for key, _, _ in batch]}
                assert api.session.post(f"{api.url}pools/{pool}/samples/", keys, files=parts).json()["added"] == len(
                    batch
                )
    with timed(times, "labels"):
        api("POST", f"pools/{slug}/labels/", labels=[{"key": key, "label": label} for key, label in truth.items()])
    with timed(times, "export"):
        exported = api("GET", f"pools/{slug}/export.csv")
    assert labels_in(exported) == truth

    table = "key,label\n" + "".join(f"{key},{label}\n" for key, label in truth.items())
    imports = f"pools/{slug}-file/imports/"
    with timed(times, "label file"):
        started = api.session.post(api.url + imports, {"kind": "labels"}, files={"file": table}).json()
        wait_until(lambda: api("GET", f"{imports}{started['id']}/")["state"] == "done")
    assert api("GET", f"{imports}{started['id']}/")["counts"]["added"] == len(files)


def time_studio(studio, files, times):
    project = studio.create_project(CLASSES)
    with timed(times, "upload"):
        for batch in batches(files):
            parts = [(key, (Path(key).name, content)) for key, _, content in batch]
            assert studio.call("POST", f"/api/projects/{project}/import", files=parts).json()["task_count"] == len(
                batch
            )

    # Its one bulk route for labels is to import them with their tasks.
    project = studio.create_project(CLASSES)
    result = {"from_name": "choice", "to_name": "image", "type": "choices"}
    tasks = [
        {"data": {"image": key}, "annotations": [{"result": [result | {"value": {"choices": [label]}}]}]}
        for key, label, _ in files
    ]
    with timed(times, "labels"):
        studio.call("POST", f"/api/projects/{project}/import", json=tasks)
    with timed(times, "export"):
        exported = studio.call("GET", f"/api/projects/{project}/export?exportType=CSV").text
    assert labels_in(exported, "image", "choice") == {key: label for key, label, _ in files}


def peer(options, scratch):
    files = digits(options.data, options.count)
    ours, theirs = defaultdict(list), defaultdict(list)
    with new_installation(scratch) as site:
        api = site.api("admin", create=False)
        site.start()
        for run in range(options.runs):
            time_pickwise(api, files, f"digits-{run}", ours)
    with label_studio(options.venv) as studio:
        for _ in range(options.runs):
            time_studio(studio, files, theirs)
    theirs["label file"] = theirs["labels"]
    for name, seconds in theirs.items():
        mine, other = statistics.median(ours[name]), statistics.median(seconds)
        print(
            f"{name}: Pickwise {mine:.3f} s ({len(files) / mine:,.0f}/s; runs {[round(s, 2) for s in ours[name]]}), "
            f"Label Studio {other:.2f} s ({len(files) / other:,.0f}/s), {other / mine:.1f} times"
        )


def studio(options, scratch):
    odd = ["=1+1", "café 猫", 'a "b", c', "007", "NA", "<b>&", "50% a+b#c"]
    truth, source = {}, scratch / "first"
    for number, (_, digit, content) in enumerate(digits(options.data, 300)):
        name = odd[int(digit) % len(odd)]
        (source / name).mkdir(parents=True, exist_ok=True)
        (source / name / f"{number} é.png").write_bytes(content)
        truth[f"{name}/{number} é.png"] = name
    site = new_installation(scratch)
    site.command("add", "first", source, "--labels-from-folders")
    site.command("export", "first", scratch / "tasks.json")

    local_files = {"LOCAL_FILES_SERVING_ENABLED": "true", "LOCAL_FILES_DOCUMENT_ROOT": str(scratch)}
    with label_studio(options.venv, **local_files) as peer:
        project = peer.create_project(odd)
        with (scratch / "tasks.json").open("rb") as file:
            peer.call("POST", f"/api/projects/{project}/import", files={"file": file})
        tasks = peer.call("GET", f"/api/projects/{project}/export?exportType=JSON").json()
        held = {task["data"]["key"]: task["annotations"][0]["result"][0]["value"]["choices"][0] for task in tasks}
        print(
            f"Label Studio holds {sum(held.get(key) == label for key, label in truth.items())} of {len(truth)} labels."
        )
        peer.call("POST", "/api/storages/localfiles/", json={"project": project, "path": str(source)})
        shown = [peer.call("GET", task["data"]["image"]).content for task in tasks]
        right = [
            content == (source / task["data"]["key"]).read_bytes() for task, content in zip(tasks, shown, strict=True)
        ]
        print(f"It serves the right image for {sum(right)}.")
        for form in ("JSON", "JSON_MIN", "CSV", "TSV"):
            (scratch / form).write_bytes(peer.call("GET", f"/api/projects/{project}/export?exportType={form}").content)
            site.command("add", form, source)
            site.command("ingest", form, scratch / form, "--create-classes")
            site.command("export", form, scratch / "back.jsonl")
            back = {row["key"]: row["label"] for row in map(json.loads, (scratch / "back.jsonl").open())}
            print(f"Its {form} export gives back {sum(back[key] == label for key, label in truth.items())}.")


def add(options, scratch):
    source = options.data / "mnist/train"
    count = sum(1 for _ in source.glob("*/*"))
    with zipfile.ZipFile(scratch / "mnist.zip", "w") as archive:
        for path in source.glob("*/*"):
            archive.write(path, path.relative_to(source))
    cases = {
        "folder": [source],
        "folder with labels": [source, "--labels-from-folders"],
        "zip": [scratch / "mnist.zip"],
    }
    for name, arguments in cases.items():
        site = new_installation(scratch)
        print(f"MNIST {name}: {count / measure(site, 'add', 'pool', *arguments).seconds:,.0f} images a second")
    again = measure(site, "add", "pool", *arguments)
    print(f"MNIST zip again, with nothing new: {count / again.seconds:,.0f} images a second")

    photos = scratch / "photos"
    photos.mkdir()
    bands = [Image.effect_noise((2000, 1500), 20).resize((4000, 3000), Image.Resampling.BICUBIC) for _ in "RGB"]
    photo = io.BytesIO()
    Image.merge("RGB", bands).save(photo, "JPEG", quality=92)
    for number in range(200):
        (photos / f"{number}.jpg").write_bytes(photo.getvalue() + str(number).encode())
    every = os.sched_getaffinity(0)
    for cores in ({min(every)}, every):
        seconds, busy, _ = measure(new_installation(scratch), "add", "pool", photos, cores=cores)
        size = photo.tell() / 1e6
        print(
            f"12-megapixel JPEGs of {size:.1f} MB, {len(cores)} core(s): {200 / seconds:.1f} a second, {busy:.2f} busy"
        )


def memory(options, scratch):
    files = digits(options.data, 10_000)
    for copies in (1, 10):
        source = scratch / f"source-{copies}"
        for digit in CLASSES:
            (source / digit).mkdir(parents=True)
        for copy in range(copies):
            for key, _, content in files:
                (source / f"{key[:-4]}-{copy}.png").write_bytes(content + bytes([copy]))
        site = new_installation(scratch)
        peaks = {
            "add": measure(site, "add", "plain", source).megabytes,
            "add with labels": measure(site, "add", "pool", source, "--labels-from-folders").megabytes,
            **{
                form: measure(site, "export", "pool", scratch / "out", "--as", form).megabytes
                for form in ("csv", "history", "folders")
            },
        }
        site.command("export", "pool", scratch / "labels.csv")
        peaks["ingest"] = measure(site, "ingest", "plain", scratch / "labels.csv", "--create-classes").megabytes
        print(f"{copies * len(files):,} files:", ", ".join(f"{name} {peak:.0f} MB" for name, peak in peaks.items()))


def main():
    parts = {part.__name__: part for part in (peer, studio, add, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--venv", type=Path, default=DEFAULT_VENV, help="Where Label Studio is, or will be, installed")
    parser.add_argument("--count", type=int, default=10_000, help="Images and labels in each run of peer")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](options, Path(scratch))


if __name__ == "__main__":
    main()
