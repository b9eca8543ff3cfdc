import csv

import psutil
from playwright.sync_api import expect

from tests.browser.fixtures import all_saved, shown_key
from tests.digits import digits
from tests.installation import PASSWORD, Installation, wait_until, write_files


def test_digits_labelled_by_keyboard_train_a_model_and_survive_a_restart(new_page, tmp_path):
    source = write_files(tmp_path / "digits", {**digits(400), "broken.png": b"not an image"})
    given, key = {}, None

    def label_one():
        nonlocal key
        key = shown_key(page, other_than=key)
        given[key] = key[0]
        page.keyboard.press(key[0])

    with Installation(tmp_path) as pickwise:
        pickwise.start(source, "--classes", "0,1,2,3,4,5,6,7,8,9")
        assert "broken.png" in pickwise.log.read_text()
        page = new_page(pickwise.url)
        page.goto(pickwise.admin_link())
        page.get_by_label("Username").fill("ada")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Create account").click()
        page.wait_for_url("**/pools/digits/label/")
        api = pickwise.api("ada", create=False)
        api("PATCH", "pools/digits/", steps=40, audit_percent=0)

        for _ in range(30):
            label_one()
        all_saved(page)

        def trained_ranking():
            pool = api("GET", "pools/digits/")
            trained = (pool["engine"]["model"] or {}).get("losses")
            return trained and pool["ranking"] and pool["ranking"]["sequence"] == 30 and pool["ranking"]["version"]

        version = wait_until(trained_ranking, every=0.3)
        for _ in range(10):
            label_one()
            all_saved(page)
        expect(page.locator("#suggestions .marked")).to_be_visible()
        assert api("GET", "pools/digits/events/")["results"][-1]["ranking"] >= version

        page.offline_ok, children = True, pickwise.children()
        pickwise.stop()
        assert pickwise.process.returncode == 0
        assert not psutil.wait_procs(children, timeout=5)[1]
        label_one()
        label_one()
        expect(page.locator("#saving")).to_have_text("2 answers not saved yet")

        pickwise.start(source)
        assert "/join/" not in pickwise.log.read_text()
        all_saved(page)
        label_one()
        all_saved(page)
        page.close()
        pickwise.command("export", "digits", "labels.csv")
        assert api("GET", "pools/digits/")["sequence"] == len(given) == 43

    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 400
    assert {row["key"]: row["label"] for row in rows if row["source"] == "human"} == given
