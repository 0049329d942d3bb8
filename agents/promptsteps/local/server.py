"""The local model's Messages API, on loopback.

This server stands in front of llama.cpp and applies template.py, so that any SDK program gets the
same answers as the lessons.
"""

import json
import select
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread
from typing import Any
from uuid import uuid4

from promptsteps.local.engine import Engine
from promptsteps.local.template import (
    CALL,
    SIGNATURE,
    Json,
    has_repeated_a_call,
    step_grammar,
    thought_grammar,
    write_text,
)

REPLY_TOKENS = 512  # A small model can ramble for minutes.
LINE_TOKENS = 48
STOP_REASONS = {"eos": "end_turn", "limit": "max_tokens", "word": "stop_sequence"}


class Server(ThreadingHTTPServer):
    """Load a GGUF file, and serve it until the process ends. llama.cpp checks the key."""

    def __init__(self, path: str, own_template: bool, key: str) -> None:
        self.engine, self.own_template = Engine(path, own_template, key), own_template
        self.busy, self.last_used = Lock(), time.time()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, daemon=True).start()


class _LlamaError(Exception):
    """llama.cpp refused a request. The arguments are its status and its body."""


class _Handler(BaseHTTPRequestHandler):
    server: Server
    stop_reason: str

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
        route = self.path.partition("?")[0]
        if route == "/v1/messages":
            with self.server.busy:
                try:
                    self._reply(request)
                finally:
                    self.server.last_used = time.time()
        elif route == "/v1/messages/count_tokens" and not self.server.own_template:
            counted = json.load(self._llama("/tokenize", {"content": write_text(request)}))
            self._send(200, {"input_tokens": len(counted["tokens"])})
        else:
            self._send(200, json.load(self._llama(self.path, request)))

    def _reply(self, request: Json) -> None:
        # What the model read and wrote, and what the server changed. --verbose prints them.
        self.report: Json = {"read": "", "wrote": "", "changes": []}
        self.usage = {"input_tokens": 0, "output_tokens": 0}
        self.thinking: list[Json] = []
        if (asked := request["max_tokens"]) > REPLY_TOKENS:
            self.report["changes"].append(f"capped max_tokens from {asked} to {REPLY_TOKENS}")
            request["max_tokens"] = REPLY_TOKENS
        schema = request.get("output_config", {}).get("format", {}).get("schema")
        if schema and request.get("tools"):
            raise ValueError("It can't follow a schema and call tools at once.")
        limit = {"n_predict": request["max_tokens"]}
        if not self.server.own_template:
            self.report["read"] = write_text(request)
            self._take_step(request, limit, schema)
        elif schema:  # llama.cpp's Messages route drops a schema.
            turns = [{"role": "system", "content": request.get("system", "")}, *request["messages"]]
            filled = json.load(self._llama("/apply-template", {"messages": turns}))
            self.report["read"] = filled["prompt"]
            self._send_text(request, self._write(limit | {"json_schema": schema}))
        else:
            self._forward(request)

    def _take_step(self, request: Json, limit: Json, schema: Json | None) -> None:
        """Have the model name its step, and then write that tool's arguments or its answer."""
        tools = {tool["name"]: tool["input_schema"] for tool in request.get("tools", [])}
        if tools:
            self._write_line(thought_grammar(request))
        if repeated := has_repeated_a_call(request):
            self.report["changes"].append("allowed only an answer, since a call was repeated")
        step = self._write_line(step_grammar([] if repeated else tools))
        step = step.removeprefix("Step: ").removeprefix(CALL)
        if tools:  # With no tools the reply is one text block, as simple programs expect.
            opening = self.report["wrote"].rstrip()
            self.thinking = [{"type": "thinking", "thinking": opening, "signature": SIGNATURE}]
        if step not in tools:
            form = {"json_schema": schema} if schema else {}
            stop = {"stop": request.get("stop_sequences", [])}
            self._send_text(request, self._write(limit | form | stop))
            return
        arguments = "".join(self._write(limit | {"json_schema": {"type": "object", **tools[step]}}))
        call = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:12]}", "name": step, "input": {}}
        if self.stop_reason == "end_turn":  # Arguments that were cut off are not valid JSON.
            call["input"], self.stop_reason = json.loads(arguments), "tool_use"
        self._send_block(request, call, iter([]))

    def _write_line(self, grammar: str) -> str:
        line = "".join(self._write({"grammar": grammar, "n_predict": LINE_TOKENS}))
        if not line.endswith("\n"):  # It was cut off.
            self.report["wrote"] += "\n"
        return line.strip()

    def _write(self, options: Json) -> Iterator[str]:
        """Yield each piece that the model adds to the text, held to llama.cpp's `options`."""
        body = {"prompt": self.report["read"] + self.report["wrote"], "stream": True, **options}
        with closing(self._llama("/completion", body)) as response:
            for line in filter(bytes.strip, response):
                if select.select([self.connection], [], [], 0)[0]:
                    raise ConnectionError
                if not line.startswith(b"data:"):  # llama.cpp pings during a long read.
                    continue
                if "error" in (event := json.loads(line.removeprefix(b"data:"))):
                    raise _LlamaError(500, event)
                self.report["wrote"] += event["content"]
                yield event["content"]
        counts, self.stop_reason = event["timings"], STOP_REASONS[event["stop_type"]]
        self.usage["output_tokens"] += counts["predicted_n"]
        if not self.usage["input_tokens"]:  # Later calls read only what was just written.
            self.usage["input_tokens"] = counts["prompt_n"]
            self.usage["cache_read_input_tokens"] = counts["cache_n"]

    def _forward(self, request: Json) -> None:
        """Have llama.cpp answer with the model's own template, and pass its reply on."""
        response = self._llama("/v1/messages", request)
        if request.get("stream"):
            self._begin(200, "text/event-stream")
            with closing(response):
                self.wfile.writelines(response)
            return
        reply = json.load(response)
        [slot] = json.load(self._llama("/slots"))
        wrote = slot.get("generated", "")
        self.report |= {"read": slot["prompt"].removesuffix(wrote), "wrote": wrote}
        self._send(200, reply | {"local": self.report})

    def _send_text(self, request: Json, pieces: Iterator[str]) -> None:
        text = "" if request.get("stream") else "".join(pieces)
        self._send_block(request, {"type": "text", "text": text}, pieces)

    def _send_block(self, request: Json, block: Json, more_text: Iterator[str]) -> None:
        """Send any thinking and then one block, as a message or as the events of a stream."""
        message: Json = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant"}
        message |= {"model": request["model"], "usage": self.usage, "content": []}
        if not request.get("stream"):
            end = {"content": [*self.thinking, block], "stop_reason": self.stop_reason}
            self._send(200, message | end | {"local": self.report})
            return
        self._begin(200, "text/event-stream")
        self._emit("message_start", message=message)
        for index, each in enumerate([*self.thinking, block]):
            self._emit("content_block_start", index=index, content_block=each)
            for piece in more_text if each is block else []:
                delta = {"type": "text_delta", "text": piece}
                self._emit("content_block_delta", index=index, delta=delta)
            self._emit("content_block_stop", index=index)
        self._emit("message_delta", delta={"stop_reason": self.stop_reason}, usage=self.usage)
        self._emit("message_stop")

    def _emit(self, name: str, **fields: object) -> None:
        data = json.dumps({"type": name} | fields)
        self.wfile.write(f"event: {name}\ndata: {data}\n\n".encode())

    def _llama(self, route: str, body: Json | None = None) -> HTTPResponse:
        """Call llama.cpp with the client's key. If the client leaves first, cancel the work."""
        keys = {name: self.headers[name] or "" for name in ("Authorization", "X-Api-Key")}
        llama = self.server.engine.send(route, body, keys)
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
