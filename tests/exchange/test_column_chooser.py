"""Choosing how a table is read, on the Data page in Chromium."""

import pytest
from playwright.sync_api import expect

from pickwise.jobs.models import Job
from pickwise.pools.pools import create_pool
from tests.browser.fixtures import assert_accessible
from tests.factories import run_jobs

QUESTION = "Thinking about the last time, " * 8 + "what went wrong?"


@pytest.fixture
def pool(transactional_db):
    return create_pool(slug="texts", kind="text")


def choose(page, name, data):
    page.locator("#files").set_input_files({"name": name, "mimeType": "text/plain", "buffer": data})
    expect(page.locator("#columns-dialog")).to_be_visible()


def test_each_guess_is_shown_and_can_be_overridden(visit, pool):
    page = visit(pool, "data/", role="manager")
    page.offline_ok = True
    dialog = page.locator("#columns-dialog")
    choose(page, "a.txt", f"Site\tNorth\tspring\nNr\t{QUESTION}\tTown\n1\tcafé\tPau\n".encode("mac-roman"))
    expect(dialog).to_contain_text("(a guess). Header: row 1.")
    expect(dialog.get_by_label("Header row")).to_have_attribute("placeholder", "1")

    dialog.get_by_label("Encoding").fill("utf-8")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("Line 3 is not valid utf-8")
    expect(dialog.get_by_role("button", name="Add the texts")).to_be_disabled()
    dialog.get_by_label("Encoding").fill("mac-roman")
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("café")
    dialog.get_by_label("Header row").fill("2")
    page.keyboard.press("Tab")
    expect(dialog).to_contain_text("Encoding: mac-roman. Header: row 2.")
    dialog.get_by_label("Text column").select_option(index=1)
    dialog.get_by_label("Id column").select_option(label="Nr")
    assert_accessible(page)

    with page.expect_response("**/imports/"):
        dialog.get_by_role("button", name="Add the texts").click()
    assert Job.objects.filter(name="import").count() == 1
    run_jobs("import")
    assert list(pool.samples.values_list("key", "content__text", "metadata")) == [("1", "café", {"Town": "Pau"})]

    page.locator("#files").set_input_files({"name": "b.txt", "mimeType": "text/plain", "buffer": b"\tOne text.\n"})
    expect(page.locator("#uploading")).to_contain_text("1 text: 1 added")
