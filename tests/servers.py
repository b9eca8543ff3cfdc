"""Real PostgreSQL, Redis and S3 servers, each on a free port of loopback and with no data but its own."""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def free_port():
    """Below those that the system gives to outgoing connections, one of which could take it before it is used."""
    while True:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def postgres_folder():
    """Debian keeps the server's programs off the PATH."""
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    return found and Path(found).parent


class Server:
    """A process that can be killed and started again."""

    options = {}

    def __init__(self, within=None):
        self.folder, self.port, self.process = Path(tempfile.mkdtemp(dir=within)), free_port(), None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(list(map(str, self.command())), cwd=self.folder, **quiet, **self.options)
        deadline = time.monotonic() + 60
        while not self.is_ready():
            assert self.process.poll() is None, f"{type(self).__name__} stopped as it started."
            assert time.monotonic() < deadline, f"{type(self).__name__} didn't start."
            time.sleep(0.05)

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


class Postgres(Server):
    def __init__(self, within=None, durable=True):
        super().__init__(within)
        self.durable, self.url = durable, f"postgres://pickwise@127.0.0.1:{self.port}/postgres"
        # It refuses to run as root.
        if os.geteuid() == 0:
            self.options = {"user": "nobody"}
            shutil.chown(self.folder, "nobody")
        create = [postgres_folder() / "initdb", "-D", ".", "-U", "pickwise", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*create, "--locale=C"], cwd=self.folder, check=True, capture_output=True, **self.options)

    def command(self):
        listening = ["-h", "127.0.0.1", "-p", self.port, "-k", ""]
        return [postgres_folder() / "postgres", "-D", ".", *listening, *([] if self.durable else ["-F"])]

    def is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False

    def kill(self):
        """With no checkpoint, so that it starts by recovering, as after a power cut."""
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(self.process.pid).children()
            self.process.send_signal(signal.SIGQUIT)
            psutil.wait_procs(family, 10)
        self.process.wait()


class Redis(Server):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]


class S3(Server):
    BUCKET = "pickwise"

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    def url(self, prefix="data"):
        return f"s3://key:secret@{self.BUCKET}/{prefix}?endpoint={self.endpoint}&region=us-east-1"

    def command(self):
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", self.port]

    def start(self):
        import boto3

        super().start()
        keys = {"aws_access_key_id": "key", "aws_secret_access_key": "secret"}
        self.client = boto3.client("s3", endpoint_url=self.endpoint, region_name="us-east-1", **keys)
        self.client.create_bucket(Bucket=self.BUCKET)
