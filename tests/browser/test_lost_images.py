import pytest
from playwright.sync_api import expect

from pickwise.storage import storage
from tests.browser.fixtures import shown_key
from tests.factories import make_pool, make_user, publish_ranking

pytestmark = pytest.mark.django_db(transaction=True)


def test_label_says_why_an_image_is_missing_and_lets_it_be_skipped(new_page, live_server):
    pool = make_pool()
    publish_ranking(pool, [f"{number}.png" for number in range(6)])
    storage.delete(pool.samples.get(key="0.png").file)
    page = new_page(live_server.url, make_user("ann", pool).username)
    page.offline_ok = True
    page.goto("/pools/pets/label/")
    expect(page.locator("#stage").get_by_alt_text("“0.png” is lost or damaged")).to_be_visible(timeout=20_000)
    page.keyboard.press("Space")
    assert shown_key(page, other_than="0.png") == "1.png"
