"""Choosing between the hosted API, a server of the user's own and the local model."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from promptsteps import local
from promptsteps.support import privacy
from promptsteps.support.errors import (
    InputError,
    UnavailableError,
    install_command,
    installed,
    proxy_advice,
)
from promptsteps.support.failures import require_message
from promptsteps.support.gateways import add_key_header, mark_last_block, mend_reply
from promptsteps.support.settings import KEYS, URL, load_settings
from promptsteps.support.transcript import Transcript
from promptsteps.support.window import fit_window

if TYPE_CHECKING:
    from anthropic import Anthropic, APIRequest, APIResponse, CallNext, MiddlewareCallable

log = logging.getLogger(__name__)

DEFAULT_MODEL = "claude-sonnet-5-6"


class Endpoint(NamedTuple):
    client: Anthropic
    model: str


@dataclass
class Choice:
    """What `--model` and `--local` ask for, and the endpoint once `connect` has made it."""

    model: str | None = None
    local: bool = False
    endpoint: Endpoint | None = None
    lock: Lock = field(default_factory=Lock)


chosen = Choice()


def choose(model: str | None = None, local: bool = False) -> None:
    global chosen
    chosen = Choice(model, local)


def likely_model() -> str:
    """Guess the model that `connect` would choose. It loads no SDK, so it sees no SDK profile."""
    load_settings()
    if chosen.local or not any(name in os.environ for name in (*KEYS, URL)):
        return local.model_name()
    return chosen.model or os.getenv("ANTHROPIC_MODEL", DEFAULT_MODEL)


def client_for_local_model() -> Anthropic:
    """Start the local model's server, unless it is running, and return a client for it."""
    if not installed(*local.MODULES):
        raise InputError(
            "There is no model to ask. Set ANTHROPIC_API_KEY (and leave out --local), install the "
            f"local model with {install_command('local')}, or use --show-prompt."
        )
    from promptsteps.local import background

    why = "" if chosen.local else "No API key is set. "
    log.info("%sUsing the local model %s.", why, local.model_name())
    if not (minutes := local.keep_alive()):
        return _client(*background.serve_here())
    first = background.ensure(minutes)

    def follow_server(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        """If the server has exited, start another, and send the request to its port and key."""
        if request.retries_taken and background.was_stopped():
            raise UnavailableError("The local model was stopped. Ask again to start it.")
        if (now := background.ensure(minutes)) != first:
            url, key = now
            headers = {**request.headers, "authorization": f"Bearer {key}"}
            request = request.copy(url=url + request.url, headers=headers)
        return call_next(request)

    return _client(*first, follow_server)


def client_for_key_or_url() -> Anthropic | None:
    """Return a client for the user's key or server, or None if they have set neither."""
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
    """The HTTP client can't use the proxy that the environment names."""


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
    client: Anthropic = Anthropic(
        base_url=url or None,
        api_key=key,
        http_client=http_client,
        middleware=[
            *middleware,
            mark_last_block,
            lambda request, call_next: fit_window(client, request, call_next),
            *mending,
            Transcript(),
            require_message,
        ],
    )
    privacy.known.update(filter(None, [client.api_key, client.auth_token]))
    return client
