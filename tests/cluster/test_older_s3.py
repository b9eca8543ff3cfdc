"""A store from before 2025, which insists on Content-MD5 for DeleteObjects and knows no newer checksum."""

import base64
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.cluster.test_storage import bucket_at
from tests.installation import write_files


class OlderStore(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        prefix = parse_qs(urlsplit(self.path).query)["prefix"][0]
        item = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
        items = [item.format(key, len(data)) for key, data in self.server.files.items() if key.startswith(prefix)]
        self.reply(200, f"<ListBucketResult>{''.join(items)}</ListBucketResult>")

    def do_PUT(self):
        body = self.body()
        if any(name.lower().startswith(("x-amz-checksum", "x-amz-trailer")) for name in self.headers):
            return self.reply(400, "<Error><Code>InvalidArgument</Code><Message>Unsupported header</Message></Error>")
        self.server.files[self.path.removeprefix("/bucket/")] = body
        return self.reply(200, "")

    def do_POST(self):
        body = self.body()
        if self.headers.get_all("Content-MD5") != [base64.b64encode(hashlib.md5(body).digest()).decode()]:
            return self.reply(400, "<Error><Code>MissingContentMD5</Code><Message>No Content-MD5</Message></Error>")
        if self.server.busy:
            self.server.busy = False
            return self.reply(503, "<Error><Code>SlowDown</Code><Message>Try again</Message></Error>")
        for key in re.findall("<Key>(.*?)</Key>", body.decode()):
            del self.server.files[key]
        return self.reply(200, "<DeleteResult/>")

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def store():
    with ThreadingHTTPServer(("127.0.0.1", 0), OlderStore) as server:
        server.files, server.busy = {}, False
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_training_publishes_and_a_pool_is_deleted(store, tmp_path):
    bucket = bucket_at(f"s3://key:secret@bucket?endpoint=http://127.0.0.1:{store.server_port}&region=own", tmp_path)
    bucket.write("pools/1/sample", b"image")
    folder = write_files(bucket.fetch("pools/1/engine"), {"old": b"1", "new": b"2"})
    bucket.publish("pools/1/engine")
    (folder / "old").unlink()
    bucket.publish("pools/1/engine")
    assert store.files == {"pools/1/sample": b"image", "pools/1/engine/new": b"2"}

    store.busy = True
    bucket.remove("pools/1")
    assert store.files == {}
