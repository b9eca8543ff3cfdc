"""Backups and upgrades, through the commands."""

import csv
import shutil
import sqlite3
import stat
import threading
import zipfile
from contextlib import closing

import psycopg
import pytest

from tests.commands import run_commands
from tests.digits import digits
from tests.installation import Api, Installation, wait_until, write_files
from tests.servers import Postgres
from tests.team import need_servers

pytestmark = pytest.mark.long
POOL = "pools/digits/"
EXPORTS = {"digits": ["csv", "jsonl", "history", "folders"], "answers": ["csv", "jsonl"]}
ANSWERS = 'id,zone,answer,age\n1,north,Très bien 👍,1.50\n2,south,,40\n3,east,"Two\nlines",\n'


def exports(installation):
    found = {}
    paths = {(pool, name): installation.folder / f"{pool}-{name}" for pool in EXPORTS for name in EXPORTS[pool]}
    run_commands(installation, [("export", pool, path, "--as", name) for (pool, name), path in paths.items()])
    for export, path in paths.items():
        if zipfile.is_zipfile(path):
            archive = zipfile.ZipFile(path)
            found[export] = {member: archive.read(member) for member in archive.namelist()}
        else:
            found[export] = path.read_bytes()
    return found


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Used for a while, with a backup made as people labelled, and another once it had stopped."""
    with Installation(tmp_path_factory.mktemp("source"), OMP_NUM_THREADS="1") as pickwise:
        pickwise.start()
        api = pickwise.api("ada")
        api("POST", "pools/", slug="digits", classes=["0", "1"], model="cnn", steps=20)
        pickwise.command("add", "digits", write_files(pickwise.folder / "digits", digits(600, classes=(0, 1))))
        api("POST", "pools/", slug="answers", kind="text", classes=["good", "bad"], paused=True)
        (pickwise.folder / "answers.csv").write_text(ANSWERS)
        pickwise.command("add", "answers", "answers.csv", "--id-column", "id", "--text-column", "answer")
        api("DELETE", f"pools/answers/samples/{api('GET', 'pools/answers/samples/')['results'][-1]['id']}/")
        api.label_next("digits", 20, lambda key: key[0])
        wait_until(lambda: api("GET", POOL)["ranking"], every=0.2)

        backing_up = threading.Thread(target=pickwise.command, args=("backup", "busy.tar.gz"))
        backing_up.start()
        while backing_up.is_alive():
            sequence = api.label_next("digits", 1, lambda key: key[0])[1]["sequence"]
            backing_up.join(0.01)
        wait_until(lambda: api("GET", POOL)["ranking"]["sequence"] == sequence, every=0.2)
    pickwise.command("backup", "still.tar.gz")
    pickwise.token, pickwise.exports = api.token, exports(pickwise)
    return pickwise


def assert_carries_on(pickwise, token):
    pickwise.spawn("web", "--port", pickwise.port)
    wait_until(pickwise.is_up)
    api = Api(pickwise.url, token)
    api("POST", "pools/answers/samples/", samples=[{"key": "new", "text": "More"}])
    (deleted,) = api("GET", "pools/answers/events/")["results"]
    assert api("GET", "pools/answers/samples/")["results"][-1]["id"] > deleted["sample"]
    assert api.label_next("answers", 1, lambda key: "good")[1]["sequence"] == 2


def test_a_backup_made_while_people_label_shows_one_moment(source, tmp_path):
    assert stat.S_IMODE((source.folder / "busy.tar.gz").stat().st_mode) == 0o600
    restored = Installation(tmp_path)
    restored.command("restore", source.folder / "busy.tar.gz")
    with closing(sqlite3.connect(restored.home / "pickwise.sqlite3")) as database:
        counts = """SELECT sequence, (SELECT count(*) FROM labeling_event WHERE pool_id = 1),
            (SELECT count(*) FROM labeling_answer), (SELECT count(label_id) FROM pools_sample) FROM pools_pool"""
        (labels,) = set(database.execute(counts).fetchone())
    rows = csv.DictReader(source.exports["digits", "csv"].decode("utf-8-sig").splitlines())
    assert 20 < labels < sum(bool(row["label"]) for row in rows)


def test_a_restored_home_gives_the_same_exports_and_carries_on(source, tmp_path):
    with Installation(tmp_path) as restored:
        restored.command("restore", source.folder / "still.tar.gz")
        assert exports(restored) == source.exports
        assert b",0." in source.exports["digits", "csv"], "It has predictions."
        restored.command("export-model", "digits", "model")
        assert_carries_on(restored, source.token)
        assert "only into an empty one" in restored.command("restore", "still.tar.gz", check=False).stderr


def test_it_moves_to_postgresql_and_s3_and_back(source, s3, tmp_path):
    need_servers()
    with Postgres(durable=False) as postgres:
        settings = {"DATABASE_URL": postgres.url, "PICKWISE_STORAGE_URL": s3.url("moved")}
        with Installation(tmp_path / "server", **settings) as server:
            server.command("restore", source.folder / "still.tar.gz")
            assert exports(server) == source.exports
            server.command("backup", tmp_path / "again.tar.gz")
            assert_carries_on(server, source.token)
    (laptop := Installation(tmp_path / "laptop")).command("restore", tmp_path / "again.tar.gz")
    laptop.command("export", "digits", "out.csv")
    assert (laptop.folder / "out.csv").read_bytes() == source.exports["digits", "csv"]


def test_another_installations_storage_is_taken_over_only_when_asked(source, tmp_path):
    shutil.copytree(source.home / "storage", tmp_path / "storage")
    restored, backup = Installation(tmp_path, PICKWISE_STORAGE_URL="storage"), source.folder / "still.tar.gz"
    assert "The storage isn't empty" in restored.command("restore", backup, check=False).stderr
    restored.command("restore", backup, "--reuse-storage")

    shutil.rmtree(tmp_path / "storage")
    (tmp_path / "nightly").write_text("the last good one")
    assert "lacks 600 of the samples' files" in restored.command("backup", "nightly", check=False).stderr
    assert (tmp_path / "nightly").read_text() == "the last good one"


@pytest.mark.parametrize("harm", ["cut short", "a changed byte", "another file"])
def test_a_damaged_backup_changes_nothing(source, tmp_path, harm):
    good = (source.folder / "still.tar.gz").read_bytes()
    middle = len(good) // 2
    changed = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    (tmp_path / "bad").write_bytes({"cut short": good[:-4], "a changed byte": changed, "another file": b"key"}[harm])
    restored = Installation(tmp_path)
    (line,) = restored.command("restore", "bad", check=False).stderr.splitlines()
    assert "is damaged, or isn't a backup" in line
    assert not (restored.home / "storage").exists()


def test_data_from_a_newer_release_is_refused(tmp_path):
    (pickwise := Installation(tmp_path)).command("adduser", "ada")
    with closing(sqlite3.connect(pickwise.home / "pickwise.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('pools', '0999_new', '2099-01-01')"
        )
    (line,) = pickwise.command("run", "--port", pickwise.port, check=False).stderr.splitlines()
    assert "written by a newer release" in line


def test_postgresql_is_backed_up_before_an_upgrade_and_that_backup_restores(tmp_path):
    need_servers()
    with Postgres(durable=False) as postgres:
        server = Installation(tmp_path / "server", DATABASE_URL=postgres.url)
        server.command("adduser", "ada")
        server.command("migrate", "jobs", "0001")
        assert "A copy of it as it was" in server.command("token", "ada").stderr
        with psycopg.connect(postgres.url) as database:
            assert database.execute("SELECT count(*) FROM jobs_worker").fetchone() == (0,)
    (copy,) = (server.home / "backups").iterdir()
    assert "Users: 1" in (laptop := Installation(tmp_path / "laptop")).command("restore", copy).stdout
    assert not laptop.command("token", "ada").stderr
