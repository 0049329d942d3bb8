"""Asking an endpoint how much fits and how much a text takes. A gateway may know neither."""

import os
import re
from functools import lru_cache

from promptsteps import local
from promptsteps.errors import InputError
from promptsteps.model.endpoint import Endpoint

ASSUMED_WINDOW = 200_000
ASK_SECONDS = 10
_WINDOWS = {"claude-sonnet-5-6": 1_000_000, "claude-haiku-5-5": 1_000_000}  # For --show-prompt.


def context_window(model: str, endpoint: Endpoint | None) -> int:
    return _known_window(model, endpoint) or ASSUMED_WINDOW


def _known_window(model: str, endpoint: Endpoint | None) -> int | None:
    if model == local.model_name():
        return local.CONTEXT_TOKENS
    if setting := os.getenv("CONTEXT_WINDOW", "").strip():
        if not re.fullmatch(r"[1-9]\d*([,_]\d{3})*", setting):
            raise InputError(f"CONTEXT_WINDOW is {setting}. Give a number of tokens, such as 4096.")
        return int(setting.replace(",", ""))
    return (_stated_window(model, endpoint) if endpoint else None) or _WINDOWS.get(model)


@lru_cache(maxsize=16)
def _stated_window(model: str, endpoint: Endpoint) -> int | None:
    from anthropic import APIError

    client = endpoint.client.with_options(max_retries=0, timeout=ASK_SECONDS)
    try:
        return getattr(client.models.retrieve(model), "max_input_tokens", None)
    except APIError:
        return None


@lru_cache(maxsize=128)
def count_tokens(system: str, endpoint: Endpoint) -> int | None:
    """Count a system prompt, plus the few tokens of the shortest message. None if it can't."""
    from anthropic import APIError

    try:
        counted = endpoint.client.messages.count_tokens(
            model=endpoint.model,
            system=system,
            messages=[{"role": "user", "content": "."}],
            timeout=ASK_SECONDS,
        )
    except APIError:
        return None
    return getattr(counted, "input_tokens", None)
