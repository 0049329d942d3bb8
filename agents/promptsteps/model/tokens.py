"""Asking an endpoint how much fits and how much a text takes. A gateway may know neither."""

from functools import lru_cache

from promptsteps.model.endpoint import LOCAL_CONTEXT_TOKENS, Endpoint, local_model

ASSUMED_WINDOW = 200_000
ASK_SECONDS = 10


@lru_cache(maxsize=16)
def context_window(model: str, endpoint: Endpoint | None) -> int:
    if model == local_model():
        return LOCAL_CONTEXT_TOKENS
    if endpoint is None:
        return ASSUMED_WINDOW
    from anthropic import APIError

    try:
        info = endpoint.client.with_options(max_retries=0).models.retrieve(
            model, timeout=ASK_SECONDS
        )
    except APIError:
        return ASSUMED_WINDOW
    return getattr(info, "max_input_tokens", None) or ASSUMED_WINDOW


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
