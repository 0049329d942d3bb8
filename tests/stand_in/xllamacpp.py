"""A stand-in for llama.cpp with no model. It always chooses to answer, and says "ok"."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock as CommonParams  # noqa: F401

COUNTS = {"prompt_n": 7, "cache_n": 3, "predicted_n": 1}
writes = []  # A test in the same process can put here what the model is to write next.
requests = []


class Server(ThreadingHTTPServer):
    def __init__(self, params):
        if Path(params.model.path).read_bytes()[:4] != b"GGUF":
            raise RuntimeError("Failed to init server")
        super().__init__(("127.0.0.1", 0), Handler)
        self.key, self.listening_address = (
            params.api_keys[0],
            f"http://127.0.0.1:{self.server_port}",
        )
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path == "/v1/messages":
            self.server.read = "\n".join(str(turn["content"]) for turn in requests[-1]["messages"])
            usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 1}
            content = [{"type": "text", "text": "ok"}]
            self.send({"content": content, "stop_reason": "end_turn", "usage": usage})
            return
        text = writes.pop(0) if writes else " answer"
        likely = [{"top_logprobs": [{"token": text, "logprob": 0}]}]
        self.send(
            {
                "content": text,
                "stop_type": "eos",
                "timings": COUNTS,
                "completion_probabilities": likely,
            }
        )

    def do_GET(self):
        self.send([{"prompt": f"{self.server.read}\nok", "generated": "ok"}])

    def send(self, body):
        allowed = self.headers["Authorization"] == f"Bearer {self.server.key}"
        self.send_response(200 if allowed else 401)
        self.end_headers()
        self.wfile.write(json.dumps(body if allowed else {"error": "Invalid API Key"}).encode())

    def log_message(self, *_):
        pass
