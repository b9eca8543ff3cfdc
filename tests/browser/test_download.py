import pytest
from django.utils import timezone
from playwright.sync_api import expect

from pickwise.jobs import queueing
from pickwise.jobs.models import Job, Worker
from tests.factories import make_pool, make_user


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("path", ["", "label/"])
def test_an_annotator_sees_a_downloads_size_and_progress_until_it_ends(live_server, new_page, path):
    pool, now = make_pool(), timezone.now()
    make_user("ann", pool=pool)
    Worker.objects.create(name="train", queues=["rank", "train"], started_at=now, seen_at=now)
    queueing.ensure("train", pool_id=pool.pk)
    job = Job.objects.filter(name="train")
    page = new_page(live_server.url, "ann")
    page.goto(f"/pools/{pool.slug}/{path}")

    job.update(state=Job.State.RUNNING, stage="Downloading net (88 MB)", progress=0.25)
    expect(page.locator(".download")).to_contain_text("Downloading net (88 MB), 25")
    job.update(state=Job.State.DONE)
    expect(page.locator(".download")).to_have_count(0)
    assert page.locator("[data-live]").count() == (path == "")
