"""Texts and rows in and out: python -m benchmarks.tables PART DATA, where DATA holds banking77/train.csv,
and the same for letters and webkb.

peer    a CSV of texts in and out over HTTP, beside Label Studio
studio  a real Label Studio imports our export of texts, and we ingest each of its own
keys    key press to next text or row painted, while the engine runs
scale   seconds and peak memory of add, ingest and export, for --count rows
"""

import argparse
import csv
import json
import random
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.exchange import labels_in, measure, new_installation, timed
from benchmarks.label_studio import DEFAULT_VENV, label_studio
from tests.installation import QUIET_CHROMIUM, chromium_path, wait_until


def texts(data, count):
    """Two of Banking77's messages each, so that nearly all differ."""
    with (data / "banking77/train.csv").open(newline="") as file:
        real = list(csv.DictReader(file))
    choose = random.Random(0).choice
    for number in range(count):
        first, second = choose(real), choose(real)
        yield {
            "id": f"m{number}",
            "text": f"{first['text']} {second['text']}",
            "wave": number % 7,
            "category": first["category"],
        }


def letters(data, count):
    """Letters' rows, each with one cell drawn anew."""
    with (data / "letters/train.csv").open(newline="") as file:
        real = list(csv.DictReader(file))
    draw = random.Random(0)
    for number in range(count):
        row = draw.choice(real) | {"width": draw.randrange(10**6)}
        yield {"id": f"r{number}", "category": row.pop("letter"), **row}


def write_table(path, rows):
    with path.open("w", newline="") as file:
        first = next(rows)
        writer = csv.DictWriter(file, first)
        writer.writeheader()
        writer.writerow(first)
        writer.writerows(rows)
    return path


def time_pickwise(api, table, slug, truth, times):
    for name, label_column in (("texts", ""), ("texts with labels", "category")):
        pool = f"{slug}-{len(label_column)}"
        api("POST", "pools/", slug=pool, kind="text", paused=True)
        with timed(times, name), table.open("rb") as file:
            form = {"kind": "samples", "label_column": label_column}
            started = api.session.post(f"{api.url}pools/{pool}/imports/", form, files={"file": file}).json()
            wait_until(lambda: api("GET", f"pools/{pool}/imports/{started['id']}/")["state"] == "done")  # noqa: B023
        if not truth:
            return
    with timed(times, "export"):
        exported = api("GET", f"pools/{pool}/export.csv")
    assert labels_in(exported) == truth


def time_studio(studio, table, rows, truth, times):
    classes = sorted({row["category"] for row in rows})
    with timed(times, "texts"), table.open("rb") as file:
        reply = studio.call(
            "POST", f"/api/projects/{studio.create_project(classes, 'text')}/import", files={"file": file}
        )
    assert reply.json()["task_count"] == len(rows)
    if not truth:
        return
    # Its one bulk route for labels is to import them with their tasks.
    project, result = (
        studio.create_project(classes, "text"),
        {"from_name": "choice", "to_name": "text", "type": "choices"},
    )
    tasks = [
        {
            "data": {"key": row["id"], "text": row["text"], "wave": row["wave"]},
            "annotations": [{"result": [result | {"value": {"choices": [row["category"]]}}]}],
        }
        for row in rows
    ]
    with timed(times, "texts with labels"):
        studio.call("POST", f"/api/projects/{project}/import", json=tasks)
    with timed(times, "export"):
        exported = studio.call("GET", f"/api/projects/{project}/export?exportType=CSV").text
    assert labels_in(exported, "key", "choice") == truth


def is_idle(site):
    """Whether the workers have finished starting."""
    processes = site.children()
    return sum(process.cpu_percent(0.5) for process in processes) < 10


def peer(options, scratch):
    rows = list(texts(options.data, options.count))
    table = write_table(scratch / "texts.csv", iter(rows))
    truth = {} if options.unlabelled else {row["id"]: row["category"] for row in rows}
    ours, theirs = defaultdict(list), defaultdict(list)
    with new_installation(scratch) as site:
        api = site.api("admin", create=False)
        site.start()
        wait_until(lambda: is_idle(site))
        for run in range(options.runs):
            time_pickwise(api, table, f"texts-{run}", truth, ours)
    with label_studio(options.venv) as studio:
        for _ in range(options.runs):
            time_studio(studio, table, rows, truth, theirs)
    for name, seconds in theirs.items():
        mine, other = statistics.median(ours[name]), statistics.median(seconds)
        rates = f"Pickwise {len(rows) / mine:,.0f} a second, Label Studio {len(rows) / other:,.0f}"
        print(f"{name}: {rates}, {other / mine:.1f} times")


def studio(options, scratch):
    odd = ["=1+1", "café 猫 🙂", 'a "b",\nc', "007", "<b>&", "مرحبا"]
    rows = [
        row | {"text": f"{odd[n % 6]} {row['text']}", "category": odd[n % 2]}
        for n, row in enumerate(texts(options.data, 300))
    ]
    table, site = write_table(scratch / "texts.csv", iter(rows)), new_installation(scratch)
    site.command("add", "first", table, "--label-column", "category")
    site.command("export", "first", scratch / "tasks.json")
    with label_studio(options.venv) as peer, (scratch / "tasks.json").open("rb") as file:
        project = peer.create_project(odd[:2], "text")
        peer.call("POST", f"/api/projects/{project}/import", files={"file": file})
        for form in ("JSON", "JSON_MIN", "CSV", "TSV"):
            (scratch / form).write_bytes(peer.call("GET", f"/api/projects/{project}/export?exportType={form}").content)
            site.command("add", form, table)
            site.command("ingest", form, scratch / form, "--create-classes")
            site.command("export", form, scratch / "back.jsonl")
            back = {row["key"]: row["label"] for row in map(json.loads, (scratch / "back.jsonl").open())}
            print(f"Its {form} export gives back {sum(back[row['id']] == row['category'] for row in rows)} labels.")


def scale(options, scratch):
    table = write_table(
        scratch / "in.csv", {"text": texts, "table": letters}[options.kind](options.data, options.count)
    )
    site = new_installation(scratch)
    steps = {
        "add, from CSV": ["add", "pool", table, "--kind", options.kind],
        "ingest, from CSV": ["ingest", "pool", table, "--label-column", "category", "--create-classes"],
        "export, to CSV": ["export", "pool", scratch / "out.csv"],
        "export, to JSON Lines": ["export", "pool", scratch / "out.jsonl"],
        "add with labels, from JSON Lines": ["add", "again", scratch / "out.jsonl", "--kind", options.kind],
    }
    for name, arguments in steps.items():
        seconds, _, megabytes = measure(site, *arguments)
        print(
            f"{name}: {seconds:.1f} s, {options.count / seconds:,.0f} a second, {megabytes:.0f} MB",
        )


def keys(options, scratch):
    # Here, since a command's peak memory starts from that of this process.
    from playwright.sync_api import sync_playwright

    from benchmarks.platform.keypress import time_labels
    from tests.browser.fixtures import sign_in

    csv.field_size_limit(10**7)
    with new_installation(scratch) as site, sync_playwright() as playwright:
        api = site.api("admin", create=False)
        site.start()
        page = playwright.chromium.launch(executable_path=chromium_path(), args=QUIET_CHROMIUM).new_page(
            base_url=site.url
        )
        page.goto("/sign-in/")
        sign_in(page, "admin")
        for name, kind in (("banking77", "text"), ("webkb", "text"), ("letters", "table")):
            with (options.data / name / "train.csv").open(newline="") as file:
                rows = list(csv.DictReader(file))
            label, rows = list(rows[0])[-1], random.Random(0).sample(rows, 1500)
            table = write_table(
                scratch / "in.csv", (row | {label: row[label] * (n < 200)} for n, row in enumerate(rows))
            )
            api("POST", "pools/", slug=name, kind=kind, audit_percent=0, model="tfidf" if kind == "text" else "auto")
            site.command("add", name, table, "--label-column", label)
            wait_until(lambda name=name: api("GET", f"pools/{name}/")["ranking"], every=0.5)
            page.goto(f"/pools/{name}/label/")
            times = time_labels(page, ".reader", lambda: ["Enter"])
            print(
                f"{name}: median {statistics.median(times):.0f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.0f} ms"
            )


def main():
    parts = {part.__name__: part for part in (peer, studio, keys, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--venv", type=Path, default=DEFAULT_VENV, help="Where Label Studio is, or will be, installed")
    parser.add_argument("--count", type=int, default=50_000)
    parser.add_argument("--kind", choices=["text", "table"], default="text", help="For scale")
    parser.add_argument("--runs", type=int, default=3, help="For peer")
    parser.add_argument("--unlabelled", action="store_true", help="For peer: time only the import without labels")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](options, Path(scratch))


if __name__ == "__main__":
    main()
