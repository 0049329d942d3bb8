"""A real model on loopback: llama.cpp's server speaks the Messages API itself."""

import secrets
from pathlib import Path
from typing import Any

import xllamacpp
from anthropic import APIRequest, APIResponse, CallNext

from promptsteps.errors import InputError
from promptsteps.model.endpoint import LOCAL_CONTEXT_TOKENS, local_model
from promptsteps.model.weights import fetch_gguf

REPLY_TOKENS = 512

_servers: list[object] = []  # A server stops when its last reference goes.


def cap_reply(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """SDK middleware. A small model can ramble for minutes, and the server obeys `max_tokens`."""
    body = request.json
    if isinstance(body, dict) and body.get("max_tokens", 0) > REPLY_TOKENS:
        request = request.copy(body=body | {"max_tokens": REPLY_TOKENS})
    return call_next(request)


def start_server() -> tuple[str, str, str]:
    """Serve `LOCAL_MODEL` from this process. Return its name, the URL and the key."""
    name = local_model()
    path = Path(name).expanduser()
    if not (path.is_file() or path.suffix.lower() == ".gguf"):
        path = fetch_gguf(name)
    elif not path.is_file():
        raise InputError(f"LOCAL_MODEL names {path}, and there is no such file.")

    key = secrets.token_urlsafe()
    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.n_ctx = LOCAL_CONTEXT_TOKENS
    params.n_parallel = 1
    params.cache_ram_mib = 1024  # The default lets old prompts fill 8 GB.
    params.sampling.temp = 0
    params.warmup = False
    params.verbosity = 0
    params.use_jinja = True
    if "smollm2" in path.name.lower():  # Its own template has no tools.
        params.chat_template = Path(__file__).with_name("smollm2.jinja").read_text("utf-8")
    try:
        server = xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(f"Cannot load {path}. Delete it, or change LOCAL_MODEL.") from error
    _servers.append(server)
    return name, server.listening_address, key
