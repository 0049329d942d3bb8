"""A server that offers the local model through Anthropic's Messages API, on this machine only.

The server passes requests to llama.cpp, which runs the model, and builds each reply as turn.py
describes. Any program that uses the SDK therefore gets the same answers as the lessons.
"""

import json
import os
import secrets
import select
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from http.client import HTTPResponse
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Lock, Thread
from typing import Any
from uuid import uuid4

from promptsteps.local import CONTEXT_TOKENS, KEY_PREFIX
from promptsteps.local.engine import Engine, LlamaError, events_of
from promptsteps.local.template import EXAMPLES, Json, write_text
from promptsteps.local.turn import Turn, held_to


# http.server's own server class looks up this machine's name, which takes 35 s on some Macs.
class Server(ThreadingTCPServer):
    """Load a GGUF model file and serve it until the process ends. llama.cpp checks the API key."""

    # On Windows, reusing an address would let two servers listen on the same port.
    allow_reuse_address = os.name != "nt"
    daemon_threads = True

    def __init__(self, path: str, own_template: bool, port: int = 0, key: str = "") -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError:
            # The port is taken, so use a free one. Make a new API key too, because clients may have
            # sent the old key to the program that has the port.
            super().__init__(("127.0.0.1", 0), _Handler)
            key = ""
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = key or KEY_PREFIX + secrets.token_urlsafe()
        self.engine, self.own_template = Engine(path, own_template, self.key), own_template
        self.busy, self.last_used = Lock(), time.time()
        Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    streaming = False

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # If the client disconnects, there is nobody to answer.
            try:
                self._route()
            except LlamaError as error:
                self._fail(*error.args)
            except (LookupError, TypeError, ValueError) as error:
                self._fail(400, {"message": f"The local model can't take this request: {error!r}"})

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _fail(self, status: int, error: Json) -> None:
        if self.streaming:
            # The HTTP status has already been sent, so report the error as an event in the stream.
            self._emit("error", error=error)
        else:
            self._send(status, {"type": "error", "error": error})

    def _route(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        route, ours = self.path.partition("?")[0], not self.server.own_template
        if route == "/v1/messages":
            with self.server.busy:
                try:
                    self._reply(request)
                finally:
                    self.server.last_used = time.time()
        elif route == "/v1/messages/count_tokens" and ours:
            text = write_text(request, examples=bool(request.get("tools")))
            self._send(200, {"input_tokens": self._count(text)})
        elif route.startswith("/v1/models/"):
            # Clients use this route to learn how many tokens a request may hold.
            room = CONTEXT_TOKENS - self._count(EXAMPLES if ours else "")
            self._send(200, {"type": "model", "max_input_tokens": room})
        else:
            self._send(200, json.load(self._llama(self.path, request)))

    def _count(self, text: str) -> int:
        return len(json.load(self._llama("/tokenize", {"content": text}))["tokens"])

    def _reply(self, request: Json) -> None:
        turn = Turn(request, self._complete)
        schema = request.get("output_config", {}).get("format", {}).get("schema")
        if schema and request.get("tools"):
            raise ValueError("It can't follow a schema and call tools at once.")
        if not self.server.own_template:
            self._send_reply(turn, turn.take(schema))
        elif schema:
            # llama.cpp's /v1/messages ignores a JSON schema, so send this request to /completion.
            turns = [{"role": "system", "content": request.get("system", "")}, *request["messages"]]
            filled = json.load(self._llama("/apply-template", {"messages": turns}))
            turn.start(filled["prompt"], slot=0)
            self._send_reply(turn, turn.write(held_to(schema)))
        else:
            self._forward(turn)

    def _complete(self, body: Json) -> Generator[Json, None, None]:
        response = self._llama("/completion", body | {"stream": True, "return_progress": True})
        with closing(response):
            for event in events_of(response, "the prompt"):
                if select.select([self.connection], [], [], 0)[0]:
                    raise ConnectionError
                yield event

    def _forward(self, turn: Turn) -> None:
        """Have llama.cpp answer using the model's own chat template, and relay the reply."""
        with closing(self._llama("/v1/messages", turn.request)) as response:
            if turn.request.get("stream"):
                self._begin(200, "text/event-stream")
                for event in events_of(response, "the prompt"):
                    self._emit(event.pop("type"), **event)
                return
            reply = json.load(response)
        [slot] = json.load(self._llama("/slots"))
        wrote = slot.get("generated", "")
        texts = [{"read": slot["prompt"].removesuffix(wrote), "wrote": wrote}]
        self._send(200, reply | {"local": {"texts": texts, "changes": turn.changes}})

    def _send_reply(self, turn: Turn, step: Json | Iterator[str]) -> None:
        """Send the model's thinking, then its tool call or answer, as one message or a stream."""
        message: Json = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant"}
        message |= {"model": turn.request["model"], "usage": turn.usage, "content": []}
        last = step if isinstance(step, dict) else {"type": "text", "text": ""}
        pieces = iter([]) if isinstance(step, dict) else step
        if not turn.request.get("stream"):
            last |= {"text": text} if (text := "".join(pieces)) else {}
            message |= {"content": [*turn.thinking, last], "stop_reason": turn.stop_reason}
            self._send(200, message | {"local": {"texts": turn.texts, "changes": turn.changes}})
            return
        self._begin(200, "text/event-stream")
        self._emit("message_start", message=message)
        for index, block in enumerate([*turn.thinking, last]):
            self._emit("content_block_start", index=index, content_block=block)
            for piece in pieces if block is last else []:
                delta = {"type": "text_delta", "text": piece}
                self._emit("content_block_delta", index=index, delta=delta)
            self._emit("content_block_stop", index=index)
        self._emit("message_delta", delta={"stop_reason": turn.stop_reason}, usage=turn.usage)
        self._emit("message_stop")

    def _emit(self, name: str, **fields: object) -> None:
        data = json.dumps({"type": name} | fields)
        self.wfile.write(f"event: {name}\ndata: {data}\n\n".encode())

    def _llama(self, route: str, body: Json | None = None) -> HTTPResponse:
        """Call llama.cpp with the client's API key. Cancel the call if the client disconnects."""
        keys = {name: self.headers[name] or "" for name in ("Authorization", "X-Api-Key")}
        llama = self.server.engine.send(route, body, keys)
        if llama.sock not in select.select([llama.sock, self.connection], [], [])[0]:
            llama.close()
            raise ConnectionError
        if (response := llama.getresponse()).status != 200:
            raise LlamaError(response.status, json.load(response)["error"])
        return response

    def _send(self, status: int, body: object) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _begin(self, status: int, kind: str) -> None:
        self.streaming = kind == "text/event-stream"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
