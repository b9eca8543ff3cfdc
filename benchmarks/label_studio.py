"""A real Label Studio to measure beside: in its own virtual environment, on loopback, sending nothing out."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import quoteattr

import requests

from tests.servers import free_port

VERSION = "1.23.2"
DEFAULT_VENV = Path(tempfile.gettempdir()) / f"label-studio-{VERSION}"
ENVIRONMENT = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
    "DATA_UPLOAD_MAX_NUMBER_FILES": "10000",
}


@dataclass(frozen=True)
class Studio:
    """A browser signs in at /user/login/. It must block /heidi-tips, which makes the server call out."""

    url: str
    token: str
    email: str
    password: str

    def call(self, method, path, **options):
        """Each call opens its own connection, since keep-alive adds 40 ms a request there."""
        reply = requests.request(method, self.url + path, headers={"Authorization": f"Token {self.token}"}, **options)
        reply.raise_for_status()
        return reply

    def create_project(self, classes, kind="image", **settings):
        """A project that classifies an "image" or a "text", whose controls are called that and "choice"."""
        choices = "".join(f"<Choice value={quoteattr(name)}/>" for name in classes)
        controls = (
            f'<{kind.title()} name="{kind}" value="${kind}"/><Choices name="choice" toName="{kind}">{choices}</Choices>'
        )
        body = {"title": "Benchmark", "label_config": f"<View>{controls}</View>", **settings}
        return self.call("POST", "/api/projects/", json=body).json()["id"]


@contextmanager
def serving(command, environment, ready_url):
    """Run a server and its children until the block ends."""
    with tempfile.TemporaryFile("w+") as log:
        inherited = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        server = subprocess.Popen(command, env=inherited | environment, stdout=log, stderr=log, start_new_session=True)
        try:
            while not _answers(ready_url):
                if server.poll() is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} stopped:\n{log.read()[-3000:]}")
                time.sleep(0.2)
            yield
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()


@contextmanager
def label_studio(venv=DEFAULT_VENV, **environment):
    """Install it if need be, start it on empty data, sign up, and yield a `Studio`."""
    program = Path(venv) / "bin" / "label-studio"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([program.with_name("pip"), "install", "--quiet", f"label-studio=={VERSION}"], check=True)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    with (
        tempfile.TemporaryDirectory() as data,
        serving(command, ENVIRONMENT | {"LABEL_STUDIO_BASE_DATA_DIR": data} | environment, f"{url}/health"),
    ):
        yield sign_up(url)


def _answers(url):
    try:
        return requests.get(url, timeout=10).ok
    except requests.RequestException:
        return False


def sign_up(url, number=0):
    """Everyone who signs up joins the first user's organisation."""
    email, password = f"benchmark{number}@example.com", secrets.token_urlsafe(12)
    with requests.Session() as session:
        session.get(f"{url}/user/signup/")
        form = {"email": email, "password": password, "csrfmiddlewaretoken": session.cookies["csrftoken"]}
        session.post(f"{url}/user/signup/", data=form, allow_redirects=False).raise_for_status()
        return Studio(url, session.get(f"{url}/api/current-user/token").json()["token"], email, password)
