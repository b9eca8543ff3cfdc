"""One contract for both kinds of storage, and how a bucket's copies follow it."""

import os
import uuid

import pytest
from django.core.exceptions import ImproperlyConfigured

from pickwise import environment, home
from pickwise.jobs.running import will_pass
from pickwise.storage.bucket import Bucket
from pickwise.storage.folder import Folder
from tests.installation import write_files
from tests.servers import free_port


def bucket_at(url, copies):
    bucket = Bucket(**environment.storage(url)["OPTIONS"])
    bucket.local = lambda name: copies / name
    return bucket


@pytest.fixture
def machines(s3, tmp_path):
    url = s3.url(uuid.uuid4().hex)
    return bucket_at(url, tmp_path / "one"), bucket_at(url, tmp_path / "two")


@pytest.fixture(params=["folder", "bucket"])
def storage(request, tmp_path):
    return Folder(tmp_path) if request.param == "folder" else request.getfixturevalue("machines")[0]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_files_are_written_listed_read_and_removed(storage):
    for name in ("pools/1/a", "pools/1/b/c", "pools/10/a"):
        storage.write(name, b"old")
        storage.write(name, name.encode())
    assert {(file.name, file.size) for file in storage.walk("pools/1")} == {("pools/1/a", 9), ("pools/1/b/c", 11)}
    assert list(storage.read_many(["pools/10/a", "pools/1/none", "pools/1/a"])) == [b"pools/10/a", None, b"pools/1/a"]
    with storage.as_file("pools/1/b/c") as path, storage.open("pools/1/b/c") as file:
        assert path.read_bytes() == file.read() == b"pools/1/b/c"
    storage.remove("pools/1")
    assert [file.name for file in storage.walk("pools")] == ["pools/10/a"]
    for read in (storage.read, storage.open):
        with pytest.raises(FileNotFoundError):
            read("pools/1/a")


def test_another_machine_gets_what_was_published_and_loses_what_was_deleted(machines):
    trainer, ranker = machines
    folder = write_files(trainer.fetch("engine"), {"a": b"1", "b/c": b"22", "inputs/d": b"3", "e.tmp": b"half"})
    assert contents(ranker.fetch("engine")) == {}
    trainer.publish("engine")
    assert contents(ranker.fetch("engine", without=["inputs"])) == {"a": b"1", "b/c": b"22"}
    (folder / "a").unlink()
    (folder / "b/c").write_bytes(b"2")
    trainer.publish("engine")
    assert contents(ranker.fetch("engine")) == {"b/c": b"2", "inputs/d": b"3"}

    # A file that is mended keeps its size, and a copy that is spoilt does too.
    (folder / "b/c").write_bytes(b"4")
    (ranker.local("engine") / "inputs/d").write_bytes(b"?")
    trainer.publish("engine")
    assert ranker.read("engine/b/c") == b"4"
    assert contents(ranker.fetch("engine"))["inputs/d"] == b"3"


def test_copies_that_have_lain_unused_for_a_day_are_discarded(s3):
    bucket = Bucket(**environment.storage(s3.url("idle"))["OPTIONS"])
    idle, used = bucket.fetch("pools/1/engine"), bucket.fetch("pools/2/engine")
    assert used.is_relative_to(home.path())
    for folder in (idle, idle.parent, used.parent):
        os.utime(folder, (0, 0))
    bucket.discard_idle_copies()
    assert (idle.exists(), used.exists()) == (False, True)


def test_a_store_that_is_down_is_an_outage_and_not_a_missing_file(tmp_path):
    bucket = bucket_at(f"s3://key:secret@bucket?endpoint=http://127.0.0.1:{free_port()}&region=us-east-1", tmp_path)
    with pytest.raises(OSError, match="The S3 storage says") as caught:
        list(bucket.read_many(["pools/1/a"]))
    assert will_pass(caught.value)


@pytest.mark.parametrize("url", ["gs://bucket", "s3://", "s3://key:hunter2@bucket?colour=red"])
def test_a_bad_url_is_refused_without_repeating_it(url):
    with pytest.raises(ImproperlyConfigured, match="must be a folder, or s3://") as caught:
        environment.storage(url)
    assert "hunter2" not in str(caught.value)
