"""nginx with deploy/nginx.conf as it is, but for its addresses and a certificate of its own."""

import shutil
import subprocess

from tests.installation import ROOT
from tests.needs import need
from tests.servers import Server, free_port

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


class Nginx(Server):
    def __init__(self, *upstream_ports):
        need(NGINX and shutil.which("openssl"), "nginx and openssl")
        super().__init__()
        self.url = f"https://localhost:{self.port}"
        self.folder.chmod(0o755)
        self.certificate = self.folder / "certificate.pem"
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        files = ["-keyout", self.folder / "key.pem", "-out", self.certificate]
        subprocess.run(["openssl", "req", "-x509", "-noenc", *names, *files], check=True, capture_output=True)
        site = (ROOT / "deploy/nginx.conf").read_text()
        for usual, own in {
            ":8001;": f":{upstream_ports[0]};",
            ":8002;": f":{upstream_ports[-1]};",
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
