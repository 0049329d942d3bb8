"""A stand-in for llama.cpp with no model. Unless told otherwise, it chooses to answer "ok"."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock as CommonParams

llama_load_mode = CommonParams()
COUNTS = {"prompt_n": 7, "cache_n": 3, "predicted_n": 1}
writes = []  # A test in the same process can put here what the model is to write next.
requests = []  # Each route, with its body.


class Server(ThreadingHTTPServer):
    def __init__(self, params):
        if Path(params.model.path).read_bytes()[:4] != b"GGUF":
            raise RuntimeError("Failed to init server")
        super().__init__(("127.0.0.1", 0), Handler)
        self.key, self.slots = params.api_keys[0], Path(params.slot_save_path)
        self.listening_address = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        requests.append((self.path, body))
        if self.path == "/v1/messages":
            self.server.read = "\n".join(str(turn["content"]) for turn in body["messages"])
            usage = {"input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 1}
            content = [{"type": "text", "text": "ok"}]
            self.send({"content": content, "stop_reason": "end_turn", "usage": usage})
        elif self.path == "/tokenize":
            self.send({"tokens": body["content"].split()})
        elif body.get("stream"):
            grammar = body.get("grammar", "")
            usual = "Step: answer in English.\n" if grammar else "ok"
            is_thought = grammar and "Step:" not in grammar
            text = "A thought.\n" if is_thought else writes.pop(0) if writes else usual
            self.send({"content": text, "stop_type": "eos", "timings": COUNTS}, "data: ")
        else:
            if self.path.endswith("save"):
                (self.server.slots / body["filename"]).write_text("the reading")
            self.send({})

    def do_GET(self):
        self.send([{"prompt": f"{self.server.read}\nok", "generated": "ok"}])

    def send(self, body, prefix=""):
        allowed = self.headers["Authorization"] == f"Bearer {self.server.key}"
        self.send_response(200 if allowed else 401)
        self.end_headers()
        text = prefix + json.dumps(body) if allowed else '{"error": "Invalid API Key"}'
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
