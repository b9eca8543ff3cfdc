"""The two set-ups, as the harness sees them: processes to kill, and a database and files to look into."""

import sqlite3
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.installation import Installation, all_gone, wait_until
from tests.team import Team

DISK_BYTES = 2**30


@contextmanager
def small_disk():
    """A file system of its own, to fill. It is None where this user may not mount one."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES},mode=755", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            yield None
            return
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Setup(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.tripwires, self.seen = Path(folder), Path(folder, "tripwires"), set()
        self.tripwires.mkdir(parents=True)
        self.environment = {
            "TRIPWIRES": str(self.tripwires),
            "PYTHONPATH": str(Path(__file__).with_name("tripwire")),
            "OMP_NUM_THREADS": "1",
        }

    def __enter__(self):
        with ExitStack() as started:
            self.disk = started.enter_context(small_disk())
            started.enter_context(self.build())
            self.push(started.pop_all())
        return self

    def process(self, word):
        """The running process with that word in its arguments."""

        def find():
            with suppress(psutil.NoSuchProcess):
                return next((each for each in self.processes() if word in " ".join(each.cmdline()[-3:])), None)

        return wait_until(find)

    def orphans(self):
        """Those that were once part of it, are no longer, and still run."""
        self.seen |= (now := set(self.processes()))
        return [process for process in self.seen - now if not all_gone([process])]

    def logs(self):
        return "\n".join(f"{log}:\n{log.read_text()[-3000:]}" for log in sorted(self.folder.rglob("run.log")))


class Laptop(Setup):
    """`pickwise run`, with SQLite and the built-in broker."""

    def build(self):
        home = {"PICKWISE_HOME": str(self.disk / "home")} if self.disk else {}
        self.commands = Installation(self.folder, **self.environment, **home)
        self.urls = [self.commands.url]
        self.commands.start()
        return self.commands

    def start_missing(self):
        """The supervisor looks after the rest."""
        if self.commands.process.poll() is not None:
            self.commands.start()

    def processes(self):
        return self.commands.children()

    def query(self, sql):
        with closing(sqlite3.connect(self.commands.home / "pickwise.sqlite3", timeout=60)) as connection:
            return connection.execute(sql).fetchall()

    def read(self, name):
        return (self.commands.home / "storage" / name).read_bytes()

    def cached_files(self, folder):
        return [path for path in (self.commands.home / "storage" / folder).rglob("*") if path.is_file()]


class Servers(Setup):
    """Two web processes and two workers, with PostgreSQL, Redis and S3."""

    @contextmanager
    def build(self):
        with Team(self.folder, self.disk, **self.environment) as self.team:
            self.commands, self.urls = self.team.machine("admin"), [web.url for web in self.team.webs]
            yield

    def start_missing(self):
        self.team.start_missing()

    def processes(self):
        alive = [machine.process for machine in self.team.machines.values() if machine.process.poll() is None]
        parents = [psutil.Process(process.pid) for process in alive]
        return [*parents, *(child for parent in parents for child in parent.children(recursive=True))]

    def query(self, sql):
        with psycopg.connect(self.team.postgres.url) as connection:
            return connection.execute(sql).fetchall()

    def read(self, name):
        return _Object(self.team.s3, f"data/{name}").read_bytes()

    def cached_files(self, folder):
        """In the bucket, and the workers' own copies."""
        s3 = self.team.s3
        listed = s3.client.list_objects_v2(Bucket=s3.BUCKET, Prefix=f"data/{folder}").get("Contents", [])
        homes = [machine.home for machine in self.team.machines.values()]
        copies = [path for home in homes for path in home.glob(f"processes/*/copies/{folder}/**/*") if path.is_file()]
        return [*(_Object(s3, item["Key"]) for item in listed), *copies]


class _Object:
    """A file in S3, with the methods of a path that the harness uses."""

    def __init__(self, s3, key):
        self.client, self.where = s3.client, {"Bucket": s3.BUCKET, "Key": key}

    def __str__(self):
        return f"s3:{self.where['Key']}"

    def read_bytes(self):
        try:
            return self.client.get_object(**self.where)["Body"].read()
        except self.client.exceptions.NoSuchKey:
            raise FileNotFoundError(str(self)) from None

    def write_bytes(self, data):
        self.client.put_object(**self.where, Body=data)

    def unlink(self):
        self.client.delete_object(**self.where)
