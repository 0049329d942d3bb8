"""A stand-in for llama.cpp with no model. Unless told otherwise, it chooses to answer "ok"."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from unittest.mock import Mock as CommonParams

llama_load_mode = common_speculative_type = CommonParams()
COUNTS = {"prompt_n": 7, "cache_n": 3, "predicted_n": 1}
# A test in the same process can put here each step that the model is to choose, and what it is to
# write then. A list stands for llama.cpp's own events.
writes = []
requests = []  # Each route, with its body.


class Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, params):
        if Path(params.model.path).read_bytes()[:4] != b"GGUF":
            raise RuntimeError("Failed to init server")
        super().__init__(("127.0.0.1", 0), Handler)
        self.params = params
        self.key, self.slots = params.api_keys[0], Path(params.slot_save_path)
        self.listening_address = f"http://127.0.0.1:{self.server_address[1]}"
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
            written = self.write(body)
            if isinstance(written, str):
                written = [{"content": written, "stop_type": "eos", "timings": COUNTS}]
            self.send(*written, prefix="data: ")
        else:
            if self.path.endswith("save"):
                (self.server.slots / body["filename"]).write_text("the reading")
            self.send({})

    def write(self, body):
        grammar = body.get("grammar", "")
        if "return_progress" in body and body["prompt"].endswith("<|im_end|>\n"):
            return ""  # It is only reading the examples.
        if not grammar:
            return writes.pop(0) if writes else "ok"
        if body["prompt"].endswith('" In'):
            return writes.pop(0) if writes and writes[0][0] == " " else " their"
        if body.get("stop"):
            return writes.pop(0) if writes and str(writes[0]).endswith("Rule:") else " thinks."
        line = body["prompt"].rpartition("\n")[2]
        options = [json.loads(each) for each in re.findall(r'"(?:[^"\\]|\\.)*"', grammar)]
        if writes and str(writes[0]).startswith(line):
            return writes.pop(0).removeprefix(line)
        return next((each for each in options if "answer" in each), options[0])

    def do_GET(self):
        self.send([{"prompt": f"{self.server.read}\nok", "generated": "ok"}])

    def send(self, *bodies, prefix=""):
        allowed = self.headers["Authorization"] == f"Bearer {self.server.key}"
        self.send_response(200 if allowed else 401)
        self.end_headers()
        text = "".join(f"{prefix}{json.dumps(body)}\n" for body in bodies)
        self.wfile.write((text if allowed else '{"error": {"message": "Invalid key"}}').encode())

    def log_message(self, *_):
        pass
