"""`rediss://` talks only to a server whose certificate is trusted, and is for the host that was named."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.installation import ROOT
from tests.needs import need
from tests.servers import Redis

# In a process of its own, since Celery reads the environment too.
CONNECT = """
import json
from pickwise.jobs.celery import app

def outcome(connection):
    try:
        return connection.default_channel.client.ping()
    except Exception as error:
        return str(error)

print(json.dumps([outcome(app.connection_for_read()), outcome(app.connection_for_write())]))
"""


class TlsRedis(Redis):
    def __init__(self):
        super().__init__()
        self.certificate = self.folder / "certificate.pem"
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", self.folder / "key.pem"]
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        subprocess.run(["openssl", "req", "-x509", *key, *names, "-out", self.certificate], check=True)

    def command(self):
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", "key.pem", "--tls-auth-clients", "no"]
        return [*super().command(), "--port", 0, "--tls-port", self.port, *files]


@pytest.fixture(scope="module")
def redis():
    need(shutil.which("redis-server") and shutil.which("openssl"), "Redis and openssl")
    with TlsRedis() as server:
        yield server


def outcomes(url):
    own = {"CELERY_BROKER_URL": url, "PYTHONPATH": os.pathsep.join(sys.path)}
    own["DJANGO_SETTINGS_MODULE"] = "pickwise.settings"
    return json.loads(subprocess.check_output([sys.executable, "-c", CONNECT], env=os.environ | own, cwd=ROOT))


def test_an_unknown_certificate_is_refused(redis):
    for outcome in outcomes(f"rediss://localhost:{redis.port}/0"):
        assert "CERTIFICATE_VERIFY_FAILED" in str(outcome)


def test_a_trusted_certificate_counts_only_for_its_own_host(redis):
    assert outcomes(f"rediss://localhost:{redis.port}/0?ssl_ca_certs={redis.certificate}") == [True, True]
    for outcome in outcomes(f"rediss://127.0.0.1:{redis.port}/0?ssl_ca_certs={redis.certificate}"):
        assert "mismatch" in str(outcome)
