"""A stand-in for llama.cpp with no model. Unless told otherwise, it answers "ok"."""

import json
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from unittest.mock import Mock as CommonParams

llama_load_mode = common_speculative_type = CommonParams()
USAGE = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 1}
OK = {"content": [{"type": "text", "text": "ok"}], "stop_reason": "end_turn", "usage": USAGE}
# A test in the same process can change what each route sends, and read what was asked.
routes = {
    "/v1/messages": lambda: OK,
    "/v1/messages/count_tokens": lambda: {"input_tokens": 900},
    "/slots": lambda: [{"prompt": "all that it read", "generated": "ok"}],
    "/completion": lambda: {"content": "[1]", "stop_type": "eos", "tokens_predicted": 1},
}
asked = {}  # Each route's latest body.
loaded = []  # The settings of each server.


def CommonAdapterLoraInfo(path, scale):
    return Path(path), scale


class Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, params):
        if Path(params.model.path).read_bytes()[:4] != b"GGUF":
            raise RuntimeError("Failed to init server")
        super().__init__(("127.0.0.1", 0), Handler)
        loaded.append(params)
        self.key = params.api_keys[0]
        self.listening_address = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        asked[self.path] = json.loads(body or "null")
        allowed = self.headers["Authorization"] == f"Bearer {self.server.key}"
        reply = routes[self.path]() if allowed else {"error": {"message": "Invalid key"}}
        self.send_response(200 if allowed else 401)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
