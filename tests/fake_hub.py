"""A loopback model hub. It refuses every file that it was not given."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.sent, self.damage, self.refusal = {}, [], set(), 403
        self.paths, self.fail = [], lambda method, name: None  # `fail` may return a status.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.name = re.sub(r"/resolve/\w+/", "/", self.path[1:])
        self.server.paths.append(self.path)
        status = self.server.fail(self.command, self.name)
        body = b"" if status else self.server.files.get(self.name, b"")
        self.send_response(status or (200 if body else self.server.refusal))
        self.send_header("X-Error-Message", "The hub's own reason")
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        if body := self.do_HEAD():
            self.server.sent.append(self.name)
        self.wfile.write(body[::-1] if self.name in self.server.damage else body)

    def log_message(self, *_):
        pass
