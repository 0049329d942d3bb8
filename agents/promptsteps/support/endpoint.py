"""Making the SDK's client, for the hosted API or for another server."""

from __future__ import annotations

import logging
import os
from dataclasses import dataclass, field
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from promptsteps.support import privacy
from promptsteps.support.errors import InputError, proxy_advice
from promptsteps.support.failures import require_message, wait_notice
from promptsteps.support.gateways import add_key_header, mark_last_block, mend_reply
from promptsteps.support.transcript import Transcript
from promptsteps.support.window import fit_window

if TYPE_CHECKING:
    import httpx2
    from anthropic import Anthropic, MiddlewareCallable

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


def client_for_key_or_url() -> Anthropic | None:
    """Return a client for the user's key or server, or None if they have set neither."""
    from anthropic import AnthropicError

    url = os.environ.get("ANTHROPIC_BASE_URL", "").strip()
    if url and not url.lower().startswith(("http://", "https://")):
        raise InputError("ANTHROPIC_BASE_URL must start with http:// or https://.")
    url = url.rstrip("/").removesuffix("/v1")  # The SDK adds /v1 itself.
    try:
        client = make_client(url)
    except _ProxyError:
        probe = make_client(url, direct=True)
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
    return make_client(url, key="none") if url else None  # The SDK sends nothing without some key.


class _ProxyError(InputError):
    """The HTTP client can't use the proxy that the environment names."""


def make_client(
    url: str, key: str | None = None, first: MiddlewareCallable | None = None, direct: bool = False
) -> Anthropic:
    """Make the SDK's client. Each request passes through `first`, or else the window's check."""
    from anthropic import Anthropic, DefaultHttpxClient

    host = urlsplit(url).hostname
    gateway = host not in (None, "api.anthropic.com")
    plain_key = gateway and (key or os.getenv("ANTHROPIC_API_KEY"))
    mending = [mend_reply] if gateway else []
    try:
        http_client = DefaultHttpxClient(
            # HTTP_PROXY would otherwise capture traffic that is meant for this machine.
            trust_env=not (direct or host in ("127.0.0.1", "::1", "localhost")),
            event_hooks={"request": [add_key_header] if plain_key else [], "response": [_say_wait]},
        )
    except (ImportError, ValueError) as error:
        raise _ProxyError(proxy_advice()) from error
    client: Anthropic = Anthropic(
        base_url=url or None,
        api_key=key,
        http_client=http_client,
        middleware=[
            first or (lambda request, call_next: fit_window(client, request, call_next)),
            mark_last_block,
            *mending,
            Transcript(),
            require_message,
        ],
    )
    privacy.known.update(filter(None, [client.api_key, client.auth_token]))
    return client


def _say_wait(response: httpx2.Response) -> None:
    if notice := wait_notice(response):
        log.warning("%s", notice)
