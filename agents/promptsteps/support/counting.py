"""Asking the endpoint how much fits and how many tokens a text takes. A gateway may not know."""

from functools import lru_cache
from typing import Any

from promptsteps.support.endpoint import Endpoint
from promptsteps.support.settings import chosen_window
from promptsteps.support.window import ASK_SECONDS, small_window

# `--show-prompt` reaches no endpoint, so it takes these models' windows from here.
_WINDOWS = {"claude-sonnet-5-6": 1_000_000, "claude-haiku-5-5": 1_000_000}


def known_window(model: str, endpoint: Endpoint | None) -> int | None:
    """Return the model's context window in tokens, if a setting or the endpoint states it."""
    if window := small_window(endpoint.client, model) if endpoint else chosen_window():
        return window
    return (_stated_window(model, endpoint) if endpoint else None) or _WINDOWS.get(model)


@lru_cache(maxsize=16)
def _stated_window(model: str, endpoint: Endpoint) -> int | None:
    from anthropic import APIError

    client = endpoint.client.with_options(max_retries=0, timeout=ASK_SECONDS)
    try:
        return getattr(client.models.retrieve(model), "max_input_tokens", None)
    except (APIError, ValueError):  # A gateway may answer an unknown route with no JSON.
        return None


@lru_cache(maxsize=128)
def count_system(system: str, endpoint: Endpoint) -> int | None:
    """Count what a system prompt adds to a request. Any API failure gives None."""
    from anthropic import APIError

    try:
        whole = count_request(endpoint, system=system, timeout=ASK_SECONDS)
        return whole and whole - _empty_request(endpoint)
    except APIError:
        return None


@lru_cache(maxsize=16)
def _empty_request(endpoint: Endpoint) -> int:
    """Count what a server adds to every request, such as its chat template's own words."""
    return count_request(endpoint, timeout=ASK_SECONDS) or 0


def count_request(endpoint: Endpoint, **parts: Any) -> int | None:
    """Count the shortest request that has these parts, or return None if the endpoint can't."""
    from anthropic import NotFoundError

    parts = {name: value for name, value in parts.items() if value}
    try:
        counted = endpoint.client.messages.count_tokens(
            model=endpoint.model, messages=[{"role": "user", "content": "."}], **parts
        )
    except (NotFoundError, ValueError):
        return None
    # A gateway may send a web page, or always count 0. A word takes at least one token.
    tokens = getattr(counted, "input_tokens", None)
    return (
        tokens if type(tokens) is int and tokens >= len(parts.get("system", "").split()) else None
    )
