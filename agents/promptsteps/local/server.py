"""The local model's Messages API, on loopback.

llama.cpp runs the model, on a port of its own. This server stands in front of it and does the work
of template.py and steps.py, so that any SDK program gets the same answers as the lessons.
"""

import json
import math
import os
import select
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread
from typing import Any
from uuid import uuid4

from promptsteps.blocks import text_of
from promptsteps.errors import InputError
from promptsteps.local import CONTEXT_TOKENS, steps, template

REPLY_TOKENS = 512  # A small model can ramble for minutes.

Json = dict[str, Any]


class Server(ThreadingHTTPServer):
    """Load a GGUF file, and serve it until the process ends. llama.cpp checks the key."""

    def __init__(self, path: str, own_template: bool, key: str) -> None:
        self.llama, self.own_template = _load(path, own_template, key), own_template
        self.busy, self.last_used = Lock(), time.time()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, daemon=True).start()


def _load(path: str, own_template: bool, key: str) -> Any:
    try:
        import xllamacpp
    except ImportError as error:
        advice = " It needs the Microsoft Visual C++ Redistributable." * (os.name == "nt")
        raise InputError(f"llama.cpp does not load here: {error}.{advice}") from error

    os.environ["LLAMA_SERVER_SLOTS_DEBUG"] = "1"  # Makes /slots show the text that was read.
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = True
    params.n_ctx = CONTEXT_TOKENS
    params.n_parallel = 1
    params.cache_ram_mib = 2048  # The default lets old prompts fill 8 GB.
    params.sampling.temp = 0
    params.warmup = False
    params.verbosity = 0
    params.use_jinja = True
    params.chat_template = "" if own_template else "chatml"
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(
            f"llama.cpp cannot load {path}. Check LOCAL_MODEL, and that memory is free."
        ) from error


class _LlamaError(Exception):
    """llama.cpp refused a request. The arguments are its status and its body."""


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # The client has left.
            try:
                self._route()
            except _LlamaError as error:
                self._send(*error.args)
            except (LookupError, TypeError, ValueError) as error:
                message = f"The local model can't take this request: {error!r}"
                self._send(400, {"type": "error", "error": {"message": message}})

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _route(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        # What each pass of the model read, and what was changed. --verbose prints both.
        self.report: Json = {"passes": [], "changes": []}
        if self.path.partition("?")[0] != "/v1/messages":
            self._send(200, json.load(self._llama(self.path, request)))
            return
        with self.server.busy:
            try:
                self._reply(request)
            finally:
                self.server.last_used = time.time()

    def _reply(self, request: Json) -> None:
        """Answer a Messages request with JSON that fits its schema, a tool call, or text."""
        if (asked := request["max_tokens"]) > REPLY_TOKENS:
            self.report["changes"].append(f"capped max_tokens from {asked} to {REPLY_TOKENS}")
            request["max_tokens"] = REPLY_TOKENS
        system = text_of(request.get("system"))
        exchanges = template.read_exchanges(request["messages"])
        if schema := request.get("output_config", {}).get("format", {}).get("schema"):
            self._fit_schema(request, template.answer_turns(system, exchanges, ""), schema)
        elif self.server.own_template:
            self._forward(request)
        elif call := steps.next_call(request.get("tools", []), exchanges[-1], self):
            block = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:12]}", "name": call.name}
            self._send_block(request, block | {"input": call.input}, "tool_use")
        else:
            reminder = template.instructions(system, exchanges)
            if len(reminder) > template.REMINDER_CHARS:
                size = f"{len(reminder):,} characters, over {template.REMINDER_CHARS:,}"
                self.report["changes"].append(f"did not repeat the instructions: {size}")
                reminder = ""
            turns = template.answer_turns(system, exchanges, reminder)
            plain = {key: request[key] for key in request.keys() - {"system", "tools"}}
            self._forward(plain | {"messages": turns})

    def next_tokens(self, text: str) -> dict[str, float]:
        reply = json.load(
            self._llama("/completion", {"prompt": text, "n_predict": 1, "n_probs": 5})
        )
        top = reply["completion_probabilities"][0]["top_logprobs"]
        likely = {each["token"]: math.exp(each["logprob"]) for each in top}
        shown = ", ".join(f"{token!r} {share:.0%}" for token, share in likely.items())
        self._record(text, f"(one of {shown})", reply["timings"])
        return likely

    def complete(self, text: str, form: Json) -> str:
        body = {"prompt": text, "n_predict": REPLY_TOKENS, **form}
        reply = json.load(self._llama("/completion", body))
        self._record(text, reply["content"], reply["timings"])
        if reply["stop_type"] == "limit":
            message = f"The tool call did not end within {REPLY_TOKENS} tokens. Ask for less."
            raise _LlamaError(400, {"type": "error", "error": {"message": message}})
        return str(reply["content"])

    def _fit_schema(self, request: Json, turns: list[template.Turn], schema: Json) -> None:
        """Answer through llama.cpp's chat route, since its Messages route drops a schema."""
        if request.get("tools"):
            raise ValueError("It can't follow a schema and call tools at once.")
        body = {"messages": turns, "max_tokens": request["max_tokens"], "json_schema": schema}
        reply = json.load(self._llama("/v1/chat/completions", body))
        self._record_slot(reply["timings"])
        [choice] = reply["choices"]
        reason = "max_tokens" if choice["finish_reason"] == "length" else "end_turn"
        self._send_block(request, {"type": "text", "text": choice["message"]["content"]}, reason)

    def _forward(self, request: Json) -> None:
        """Have llama.cpp's own Messages route answer, and pass its reply on."""
        response = self._llama("/v1/messages", request)
        if request.get("stream"):
            self._begin(200, "text/event-stream")
            with closing(response):
                self.wfile.writelines(response)
            return
        reply = json.load(response)
        usage = reply["usage"]
        cached = usage.get("cache_read_input_tokens", 0)
        self._record_slot({"prompt_n": usage["input_tokens"], "cache_n": cached})
        self._send(200, reply | {"local": self.report})

    def _record_slot(self, counts: Json) -> None:
        """Record the last pass from llama.cpp's own copy, whichever template made the text."""
        [slot] = json.load(self._llama("/slots"))
        wrote = slot.get("generated", "")
        self._record(slot["prompt"].removesuffix(wrote), wrote, counts)

    def _record(self, read: str, wrote: str, counts: Json) -> None:
        tokens = {"input_tokens": counts["prompt_n"], "cache_read_input_tokens": counts["cache_n"]}
        self.report["passes"].append({"read": read, "wrote": wrote, "usage": tokens})
        self.usage = tokens | {"output_tokens": counts.get("predicted_n", 0)}

    def _send_block(self, request: Json, block: Json, reason: str) -> None:
        """Send a reply of one finished block, as a message or as the events of a stream."""
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant"}
        message |= {"model": request["model"]}
        end: Json = {"content": [block], "stop_reason": reason, "usage": self.usage}
        if not request.get("stream"):
            self._send(200, message | end | {"local": self.report})
            return
        events: Json = {
            "message_start": {"message": {**message, "content": [], "usage": self.usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": self.usage},
            "message_stop": {},
        }
        self._begin(200, "text/event-stream")
        for name, fields in events.items():
            data = json.dumps({"type": name} | fields)
            self.wfile.write(f"event: {name}\ndata: {data}\n\n".encode())

    def _llama(self, path: str, body: Json | None = None) -> HTTPResponse:
        """Call llama.cpp with the client's key. If the client leaves first, cancel the work."""
        llama = HTTPConnection(self.server.llama.listening_address.removeprefix("http://"))
        keys = {name: self.headers[name] or "" for name in ("Authorization", "X-Api-Key")}
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        llama.request(method, path, data, keys | {"Connection": "close"})
        if llama.sock not in select.select([llama.sock, self.connection], [], [])[0]:
            llama.close()
            raise ConnectionError
        if (response := llama.getresponse()).status != 200:
            raise _LlamaError(response.status, json.load(response))
        return response

    def _send(self, status: int, body: object) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _begin(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
