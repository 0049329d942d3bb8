"""A server that offers the local model through Anthropic's Messages API, on this machine only.

llama.cpp runs the model and writes the replies. We stand in front of it to prepare each request,
to add what its own route lacks, and to hand back the text that the model read.
"""

import json
import logging
import os
import secrets
import select
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPResponse
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Event, Lock, Thread
from typing import Any

from promptsteps.local import CONTEXT_TOKENS, KEY_PREFIX
from promptsteps.local.engine import Engine
from promptsteps.local.request import Json, prepare

log = logging.getLogger("promptsteps.local")

PROGRESS_SECONDS = 10
PROGRESS = "Reading the prompt: %d of %d tokens, %d s to go."


class LlamaError(Exception):
    """llama.cpp refused a request, or failed in one. The arguments are its status and reply."""


# http.server's own server class looks up this machine's name, which takes 35 s on some Macs.
class Server(ThreadingTCPServer):
    """Load a GGUF model file and serve it until the process ends. llama.cpp checks the API key."""

    # On Windows, reusing an address would let two servers listen on the same port.
    allow_reuse_address = os.name != "nt"
    daemon_threads = True

    def __init__(self, path: str, adapter: str, port: int = 0, key: str = "") -> None:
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
        self.engine = Engine(path, adapter, self.key)
        self.busy, self.last_used = Lock(), time.time()
        Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        """Free the model, but not during a request: llama.cpp would wait for that one for ever."""
        if self.busy.acquire(timeout=5):
            self.engine.close()


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # If the client disconnects, there is nobody to answer.
            try:
                self._route()
            except LlamaError as error:
                self._send(*error.args)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                message = f"The local model can't take this request: {error!r}"
                self._send(400, {"type": "error", "error": {"message": message}})

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _route(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        route, cap = self.path.partition("?")[0], self.server.engine.reply_tokens
        changes = prepare(request, cap) if route.startswith("/v1/messages") else []
        if route == "/v1/messages":
            with self.server.busy, self._reporting_progress(request):
                try:
                    self._reply(request, changes)
                finally:
                    self.server.last_used = time.time()
        elif route.startswith("/v1/models/"):
            # Clients use this route to learn how many tokens a request may hold.
            self._send(200, {"type": "model", "max_input_tokens": CONTEXT_TOKENS})
        else:
            self._send(200, self._json(self.path, request))

    def _reply(self, request: Json, changes: list[str]) -> None:
        if schema := request.get("output_config", {}).get("format", {}).get("schema"):
            reply = self._held_to(schema, request)
            if request.get("stream"):
                return self._stream(_as_events(reply))
        elif request.get("stream"):
            with closing(self._llama("/v1/messages", request)) as events:
                return self._stream(events)
        else:
            reply = self._json("/v1/messages", request)
        limit, written = request.get("max_tokens", 0), reply["usage"]["output_tokens"]
        if reply["stop_reason"] == "max_tokens" and written < limit:  # It has one name for both.
            reply["stop_reason"] = "model_context_window_exceeded"
        local = self._texts() | {"changes": changes}
        return self._send(200, reply | {"model": request["model"], "local": local})

    def _texts(self) -> dict[str, str]:
        """Return all that the model read for its latest reply, and what it wrote."""
        [slot] = self._json("/slots")
        return {"read": slot["prompt"], "wrote": slot.get("generated", "")}

    def _held_to(self, schema: Json, request: Json) -> Json:
        """Answer through /completion, because llama.cpp's Messages route ignores a JSON schema."""
        if request.get("tools"):
            raise ValueError("It can't follow a schema and call tools at once.")
        # Only the Messages route knows how to write every kind of block, so let it read first.
        first: Json = self._json("/v1/messages", request | {"max_tokens": 1, "stream": False})
        body = {"prompt": self._texts()["read"], "stop": request.get("stop_sequences", [])}
        # Unless it is lenient, llama.cpp ignores a whole schema for one keyword like `uniqueItems`.
        body["json_schema"] = schema | {"x-guidance": {"lenient": True}}
        done = self._json("/completion", body | {"n_predict": request["max_tokens"]})
        return first | {
            "content": [{"type": "text", "text": done["content"]}],
            "stop_reason": "max_tokens" if done["stop_type"] == "limit" else "end_turn",
            "usage": first["usage"] | {"output_tokens": done["tokens_predicted"]},
        }

    @contextmanager
    def _reporting_progress(self, request: Json) -> Iterator[None]:
        """During the block, log how much of a long request llama.cpp has read."""
        finished, started = Event(), time.monotonic()

        def report() -> None:
            with suppress(LlamaError, OSError, ValueError):  # The request itself reports these.
                while not finished.wait(PROGRESS_SECONDS):
                    whole = self._json("/v1/messages/count_tokens", request)["input_tokens"]
                    [slot] = self._json("/slots")
                    done = slot.get("n_prompt_tokens_processed", 0)
                    total = whole - slot.get("n_prompt_tokens_cache", 0)
                    left = done and (time.monotonic() - started) * (total - done) / done
                    if left > 2:
                        log.info(PROGRESS, done, total, left)

        Thread(target=report, daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def _json(self, route: str, body: Json | None = None) -> Any:
        return json.load(self._llama(route, body))

    def _llama(self, route: str, body: Json | None) -> HTTPResponse:
        """Call llama.cpp with the client's API key. Cancel the call if the client disconnects."""
        keys = {name: self.headers[name] or "" for name in ("Authorization", "X-Api-Key")}
        llama = self.server.engine.send(route, body, keys)
        if llama.sock not in select.select([llama.sock, self.connection], [], [])[0]:
            llama.close()
            raise ConnectionError
        if (response := llama.getresponse()).status != 200:
            raise LlamaError(response.status, json.load(response))
        return response

    def _send(self, status: int, body: object) -> None:
        self._begin(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def _stream(self, lines: Iterable[bytes]) -> None:
        self._begin(200, "text/event-stream")
        self.wfile.writelines(lines)

    def _begin(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()


def _as_events(reply: Json) -> Iterator[bytes]:
    """Write a finished reply of one text block as a stream."""
    text = reply["content"][0]["text"]
    events: dict[str, Json] = {
        "message_start": {"message": reply | {"content": []}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": reply["stop_reason"]}, "usage": reply["usage"]},
        "message_stop": {},
    }
    for name, fields in events.items():
        yield f"event: {name}\ndata: {json.dumps({'type': name} | fields)}\n\n".encode()
