"""The files in deploy/, run as they are but for their addresses."""

import shutil
import subprocess

import requests

from tests.installation import PASSWORD, ROOT, Installation, wait_until
from tests.needs import need
from tests.servers import Postgres, Server, free_port
from tests.team import need_servers

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


class Nginx(Server):
    def __init__(self, upstream_port):
        super().__init__()
        self.folder.chmod(0o755)
        self.certificate = self.folder / "certificate.pem"
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        files = ["-keyout", self.folder / "key.pem", "-out", self.certificate]
        subprocess.run(["openssl", "req", "-x509", "-noenc", *names, *files], check=True, capture_output=True)
        site = (ROOT / "deploy/nginx.conf").read_text()
        for usual, own in {
            "    server 127.0.0.1:8002;\n": "",
            ":8001;": f":{upstream_port};",
            "listen 80;": f"listen 127.0.0.1:{free_port()};",
            "listen 443 ": f"listen 127.0.0.1:{self.port} ",
            "/etc/pickwise": str(self.folder),
        }.items():
            assert usual in site
            site = site.replace(usual, own)
        temporary = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} {site} }}"
        (self.folder / "nginx.conf").write_text(main)

    def command(self):
        return [NGINX, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


def test_behind_the_proxy_the_deploy_check_is_clean_and_people_sign_in_over_https(s3, tmp_path):
    need_servers()
    need(NGINX and shutil.which("openssl"), "nginx and openssl")
    lines = (ROOT / "deploy/pickwise.env").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
    with Postgres() as postgres:
        settings |= {
            "PICKWISE_HOME": str(tmp_path / "home"),
            "DATABASE_URL": postgres.url,
            "CELERY_BROKER_URL": f"redis://127.0.0.1:{free_port()}/0",
            "PICKWISE_STORAGE_URL": s3.url("deployed"),
        }
        with Installation(tmp_path, **settings) as pickwise, Nginx(pickwise.port) as proxy:
            check = pickwise.command("check", "--deploy", "--fail-level", "WARNING")
            assert check.stdout == "System check identified no issues (0 silenced).\n"
            token = pickwise.api("ada").token
            pickwise.spawn("web", "--port", pickwise.port)
            wait_until(pickwise.is_up)
            assert requests.get(pickwise.url, allow_redirects=False).headers["Location"].startswith("https://")

            origin, browser = f"https://localhost:{proxy.port}", requests.Session()
            browser.verify, browser.trust_env, browser.headers["Origin"] = str(proxy.certificate), False, origin
            assert "max-age" in browser.get(f"{origin}/sign-in/").headers["Strict-Transport-Security"]
            form = {"username": "ada", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["pickwise_csrf"]}
            assert browser.post(f"{origin}/sign-in/", form).url == f"{origin}/"
            assert all(cookie.secure for cookie in browser.cookies)
            assert "No worker is alive" in browser.get(f"{origin}/status/").text
            invitation = browser.post(f"{origin}/api/v1/invitations/", headers={"Authorization": f"Token {token}"})
            assert invitation.json()["url"].startswith(f"{origin}/join/")
