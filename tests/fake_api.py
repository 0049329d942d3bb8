"""A loopback Messages API: it replies from a script, and rejects what the real one rejects."""

import hashlib
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "test-key-4417"
_ids = itertools.count()


@dataclass
class Reply:
    content: list = field(default_factory=list)
    stop_reason: str = "end_turn"


@dataclass
class Raw:
    status: int
    body: str
    content_type: str = "application/json"
    location: str = ""
    retry_after: str = ""


def says(text, stop_reason="end_turn"):
    return Reply([{"type": "text", "text": text}], stop_reason)


def use(tool, /, **arguments):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": tool, "input": arguments}


def calls(tool, /, **arguments):
    return Reply([use(tool, **arguments)], "tool_use")


def remarks(text, tool, /, **arguments):
    return Reply([*says(text).content, use(tool, **arguments)], "tool_use")


def fails(status, message="scripted failure"):
    error = {"type": "error", "error": {"type": "error", "message": message}}
    return Raw(status, json.dumps(error))


def as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content):
    return "".join(block.get("text", "") for block in as_blocks(content))


def system_of(request):
    return text_of(request.get("system", ""))


def all_text(request):
    return "\n".join([system_of(request), *(text_of(m["content"]) for m in request["messages"])])


def last_text(request):
    return text_of(request["messages"][-1]["content"])


def results_of(request):
    return [b for b in as_blocks(request["messages"][-1]["content"]) if b["type"] == "tool_result"]


def count_tokens(text):
    """A tokenizer unlike the product's estimate: a token to each word or other character."""
    return len(re.findall(r"[A-Za-z]{1,6}|\S", text))


def _unmarked(content):
    return [{k: v for k, v in b.items() if k != "cache_control"} for b in as_blocks(content)]


def history(request):
    """The messages without their cache marks, which may move."""
    return [(m["role"], _unmarked(m["content"])) for m in request["messages"]]


def signature(request, upto):
    """What a thinking block is bound to: the tools, the system prompt and the earlier messages."""
    prefix = [
        _unmarked(request.get("tools", [])),
        _unmarked(request.get("system", [])),
        history(request)[:upto],
    ]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def problems(request):
    """Yield each reason for which the real API would answer 400."""
    messages = request["messages"]
    system = as_blocks(request.get("system", []))
    if not messages or messages[-1]["role"] != "user":
        yield "the conversation must end with a user message"
    if request.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "forced tool_choice is not supported"
    if "cache_control" in request:
        yield "some gateways take no cache_control at the top level"
    everything = [request, *request.get("tools", []), *system]
    waiting, ids = [], []
    for index, message in enumerate(messages):
        content = as_blocks(message["content"])
        everything += content
        if not content:
            yield "a message is empty"
        answered = [b["tool_use_id"] for b in content if b["type"] == "tool_result"]
        if sorted(answered) != sorted(waiting):
            yield "every tool_use needs one tool_result in the next message"
        if any(b["type"] != "tool_result" for b in content[: len(answered)]):
            yield "tool results must come first"
        waiting = [b["id"] for b in content if b["type"] == "tool_use"]
        ids += waiting
        if len(set(ids)) < len(ids):
            yield "tool_use ids must be unique"
        thinking = [b for b in content if b["type"] == "thinking"]
        is_running = all("tool_use" in str(later) for later in messages[index:])
        if waiting and is_running and not thinking:
            yield "the thinking block before a tool_use was dropped"
        if any(b["signature"] != signature(request, index) for b in thinking):
            yield "The block is bound to a different conversation"
    for block in everything:
        if block.get("type") == "text" and not block["text"].strip():
            yield "text blocks must not be empty"
        if block.get("is_error") and not block.get("content"):
            yield "an is_error result needs content"
    if sum("cache_control" in block for block in everything) > 4:
        yield "at most four cache_control marks"


class FakeApi(ThreadingHTTPServer):
    """Each request takes the next scripted reply, and the last one repeats.

    A reply may be a function of the request.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.rejected, self.keys = [], [], []
        self.plain_keys = []
        self.counted, self.can_count, self.window = [], True, 200_000
        self.ollama_window, self.loaded = None, []  # With a window, it has Ollama's routes too.
        self.script(says("ok"))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Tests kill their clients on purpose."""

    def script(self, *replies):
        self._replies = itertools.chain(replies, itertools.repeat(replies[-1]))

    def respond(self, path, request):
        if path == "/v1/messages/count_tokens" and self.can_count:
            self.counted.append(system_of(request))
            text = system_of(request) + "".join(map(json.dumps, request.get("tools", [])))
            return Raw(200, json.dumps({"input_tokens": count_tokens(text)}))
        if path == "/api/ps" and self.ollama_window:
            return Raw(200, json.dumps({"models": self.loaded}))
        if path == "/api/generate" and self.ollama_window:
            name = f"{request['model']}:latest"
            self.loaded = [{"name": name, "context_length": self.ollama_window}]
            return Raw(200, "{}")
        if path.startswith("/v1/models/") and self.window:
            return Raw(200, json.dumps({"type": "model", "max_input_tokens": self.window}))
        if path.startswith("/v1/models?"):
            return Raw(200, '{"data": []}') if self.window else fails(503)
        if path != "/v1/messages":
            return fails(404, f"no route {path}")
        self.requests.append(request)
        if found := list(problems(request)):
            self.rejected += found
            return fails(400, found[0])
        reply = next(self._replies)
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, Raw):
            return reply
        thinking = {"type": "thinking", "thinking": "", "signature": signature(request, None)}
        message = {
            "id": f"msg_{next(_ids)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [thinking, *reply.content],
            "stop_reason": reply.stop_reason,
            "usage": {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 200},
        }
        return Raw(200, json.dumps(message))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/api/ps":
            self.server.keys.append(self.headers["Authorization"])
        self._send(self.server.respond(self.path, None))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.append(self.headers["Authorization"])
        self.server.plain_keys.append(self.headers["x-api-key"])
        self._send(self.server.respond(self.path, request))

    def _send(self, reply):
        body = reply.body.encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(body)))
        if reply.location:
            self.send_header("Location", reply.location)
        if reply.retry_after:
            self.send_header("retry-after", reply.retry_after)
        self.send_header("retry-after-ms", "1")  # The SDK prefers this, so no test waits.
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
