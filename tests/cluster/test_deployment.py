"""The files in deploy/, run as they are but for their addresses."""

import requests

from tests.cluster.proxy import Nginx
from tests.installation import PASSWORD, ROOT, Installation, wait_until
from tests.servers import Postgres, free_port
from tests.team import need_servers


def test_behind_the_proxy_the_deploy_check_is_clean_and_people_sign_in_over_https(s3, tmp_path):
    need_servers()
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

            origin, browser = proxy.url, requests.Session()
            browser.verify, browser.trust_env, browser.headers["Origin"] = str(proxy.certificate), False, origin
            assert "max-age" in browser.get(f"{origin}/sign-in/").headers["Strict-Transport-Security"]
            form = {"username": "ada", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["pickwise_csrf"]}
            assert browser.post(f"{origin}/sign-in/", form).url == f"{origin}/"
            assert all(cookie.secure for cookie in browser.cookies)
            assert "No worker is alive" in browser.get(f"{origin}/status/").text
            invitation = browser.post(f"{origin}/api/v1/invitations/", headers={"Authorization": f"Token {token}"})
            assert invitation.json()["url"].startswith(f"{origin}/join/")
