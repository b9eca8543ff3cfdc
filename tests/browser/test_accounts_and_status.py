"""Joining with an account, adding members, revoking access, and a Status page whose server has gone."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from pickwise.jobs.models import Worker
from pickwise.pools.access import invite_member
from tests.browser.fixtures import assert_accessible, sign_in
from tests.factories import api_for, make_pool, make_user

pytestmark = pytest.mark.django_db(transaction=True)


def test_someone_signs_in_to_accept_a_link_and_add_does_not_demote_them(live_server, new_page):
    pool, ada, bob = make_pool(), make_user("ada", admin=True), make_user("bob")
    program = api_for(bob)
    page = new_page(live_server.url)
    page.goto(f"/join/{invite_member(pool=pool, role='manager', by=ada)[1]}/")
    page.get_by_role("link", name="Sign in to accept").click()
    sign_in(page, " Bob")
    page.get_by_role("button", name="Accept as bob").click()
    page.wait_for_url("**/pools/pets/label/")

    admin = new_page(live_server.url, "ada")
    admin.offline_ok = page.offline_ok = True
    admin.goto("/pools/pets/members/")
    admin.get_by_placeholder("Username").fill("BOB")
    admin.get_by_role("button", name="Add", exact=True).click()
    expect(admin.get_by_text("bob is already a member, with the manager role")).to_be_visible()

    admin.goto("/people/")
    assert_accessible(admin)
    admin.on("dialog", lambda dialog: dialog.accept())
    admin.get_by_role("button", name="Revoke access").click()
    expect(admin.get_by_role("heading", name="API tokens")).to_be_hidden()
    assert program.get("/api/v1/me/").status_code == 401
    page.goto("/")
    assert "/sign-in/" in page.url


def test_status_shows_no_workers_while_the_server_cannot_be_reached(live_server, new_page):
    make_user("ada", admin=True)
    Worker.objects.create(
        name="one", host="gpu-box", queues=["train"], started_at=timezone.now(), seen_at=timezone.now()
    )
    page = new_page(live_server.url, "ada")
    page.offline_ok = True
    page.goto("/status/")
    expect(page.get_by_text("gpu-box")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_text("The server can't be reached.")).to_be_visible(timeout=20_000)
    expect(page.get_by_text("gpu-box")).to_be_hidden()
    page.context.set_offline(False)
    expect(page.get_by_text("gpu-box")).to_be_visible(timeout=20_000)
    expect(page.get_by_text("The server can't be reached.")).to_be_hidden()
