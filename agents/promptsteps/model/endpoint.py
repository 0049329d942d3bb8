"""Choosing between the hosted API, a server of the user's own and the local model."""

from __future__ import annotations

import logging
import os
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from promptsteps import local
from promptsteps.errors import InputError, install_command, installed, proxy_advice
from promptsteps.model._settings import load_settings as load_settings
from promptsteps.model.failures import require_message
from promptsteps.model.gateways import add_key_header, mark_last_block, mend_reply
from promptsteps.model.transcript import Transcript

if TYPE_CHECKING:
    from anthropic import Anthropic, MiddlewareCallable

log = logging.getLogger(__name__)

DEFAULT_MODEL = "claude-sonnet-5-6"


class Endpoint(NamedTuple):
    client: Anthropic
    model: str


def choose(model: str | None = None, local: bool = False) -> None:
    """Record `--model` and `--local` for `connect`, which a run may never need to call."""
    global _chosen
    _chosen = model, local
    _open.cache_clear()


def connect() -> Endpoint:
    """Return this process's client and model name. The first call makes them."""
    with _connecting:
        return _open(*_chosen)


def likely_model() -> str:
    """Name the model without loading the SDK, and so without seeing the SDK's profiles."""
    model, use_local = _chosen
    load_settings()
    hosted = any(
        f"ANTHROPIC_{name}" in os.environ for name in ("API_KEY", "AUTH_TOKEN", "BASE_URL")
    )
    return _api_model(model) if hosted and not use_local else local.model_name()


def _api_model(chosen: str | None) -> str:
    return chosen or os.environ.get("ANTHROPIC_MODEL", DEFAULT_MODEL)


@cache
def _open(model: str | None, use_local: bool) -> Endpoint:
    load_settings()
    if not use_local and (client := _configured_client()):
        return Endpoint(client, _api_model(model))
    if not installed(*local.MODULES):
        raise InputError(
            "There is no model to ask. Set ANTHROPIC_API_KEY (and leave out --local), install the "
            f"local model with {install_command('local')}, or use --show-prompt, which needs none."
        )
    from promptsteps.local import background
    from promptsteps.model.local_client import FollowServer, serve_here

    name = local.model_name()
    log.info("%sUsing the local model %s.", "" if use_local else "No API key is set. ", name)
    if minutes := local.keep_alive():
        address = background.ensure(minutes)
        return Endpoint(_client(*address, FollowServer(minutes, address)), name)
    return Endpoint(_client(*serve_here()), name)


def _configured_client() -> Anthropic | None:
    from anthropic import AnthropicError

    url = os.environ.get("ANTHROPIC_BASE_URL", "").strip()
    if url and not url.lower().startswith(("http://", "https://")):
        raise InputError("ANTHROPIC_BASE_URL must start with http:// or https://.")
    url = url.rstrip("/").removesuffix("/v1")  # The SDK adds /v1 itself.
    try:
        client = _client(url)
    except _ProxyError:
        probe = _client(url, direct=True)
        if url or probe.api_key or probe.auth_token or probe.credentials:
            raise
        return None  # The local model needs no proxy.
    except (AnthropicError, ValueError) as error:
        raise InputError(f"Check the ANTHROPIC_* settings: {error}") from error
    # Credentials can also come from a profile in the home folder, so ask the client.
    if key := client.api_key or client.auth_token:
        if not (key.isascii() and key.isprintable()) or key != key.strip():
            raise InputError("The API key has a stray space or character in it. Paste it again.")
        return client
    if client.credentials:
        return client
    return _client(url, key="none") if url else None  # The SDK sends nothing without some key.


class _ProxyError(InputError):
    pass


def _client(
    url: str, key: str | None = None, *middleware: MiddlewareCallable, direct: bool = False
) -> Anthropic:
    from anthropic import Anthropic, DefaultHttpxClient

    host = urlsplit(url).hostname
    gateway = host not in (None, "api.anthropic.com")
    plain_key = gateway and (key or os.getenv("ANTHROPIC_API_KEY"))
    mending = [mend_reply] if gateway else []
    try:
        http_client = DefaultHttpxClient(
            # HTTP_PROXY would otherwise capture traffic that is meant for this machine.
            trust_env=not (direct or host in ("127.0.0.1", "::1", "localhost")),
            event_hooks={"request": [add_key_header] if plain_key else []},
        )
    except (ImportError, ValueError) as error:
        raise _ProxyError(proxy_advice()) from error
    client = Anthropic(
        base_url=url or None,
        api_key=key,
        http_client=http_client,
        middleware=[*middleware, mark_last_block, *mending, Transcript(), require_message],
    )
    _keys.update(filter(None, [client.api_key, client.auth_token]))
    return client


def _hide_keys(text: str) -> str:
    """A command can print a key, and a server can quote one in its error."""
    for key in [*_keys, os.getenv("ANTHROPIC_API_KEY", ""), os.getenv("ANTHROPIC_AUTH_TOKEN", "")]:
        if len(key) >= 8:  # A shorter one is a stand-in, such as "ollama", and an ordinary word.
            text = text.replace(key, "[key]")
    return text


_chosen: tuple[str | None, bool] = None, False
_connecting = Lock()
_keys: set[str] = set()
