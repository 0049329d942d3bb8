"""Putting a failed API call into words. The SDK has already retried what is worth retrying."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from promptsteps.support.content import as_blocks
from promptsteps.support.errors import UnavailableError
from promptsteps.support.settings import KEYS, URL, origin

if TYPE_CHECKING:
    import httpx2
    from anthropic import APIError, APIRequest, APIResponse, CallNext

ADVICE = {
    404: "The model was not found. Check --model, ANTHROPIC_MODEL and ANTHROPIC_BASE_URL.",
    429: "You are over the rate limit. Wait a little and ask again.",
    529: "The API is overloaded. Wait a little and ask again.",
}
SPENT = "A spending cap was reached, so a short wait won't help."
OVERFLOW = re.compile(r"context (size|length|window)|too long", re.IGNORECASE)


def require_message(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
    """Raise if an HTTP 200 holds no message. The SDK would return a login page as a `str`."""
    response = call_next(request)
    if response.status_code != 200 or request.path != "/v1/messages" or request.stream:
        return response
    try:
        body = response.json()
    except ValueError:
        body = None
    match body:
        case {"content": list(blocks)} if all(isinstance(block, dict) for block in blocks):
            return response
        case {"content": None} if not _message(body):
            return response
    host = response.url.host
    if cause := _message(body):
        raise UnavailableError(f"{host} reported an error: {cause}")
    raise UnavailableError(
        f"{host} sent HTML or other text, not an API reply. Check ANTHROPIC_BASE_URL and any proxy."
    )


def wait_notice(response: httpx2.Response) -> str:
    """Describe any wait that a failed request asks for. The SDK would sit it out in silence."""
    if not (response.is_error and (wait := response.headers.get("retry-after"))):
        return ""
    cause = "Rate limit" if response.status_code == 429 else f"HTTP {response.status_code}"
    how_long = f"{wait} s" if wait[0].isdigit() else f"until {wait}"
    return f"{cause}: the server says to wait {how_long}."


def describe(error: APIError) -> str:
    from anthropic import APIStatusError

    server = error.request.url.netloc.decode()
    if not isinstance(error, APIStatusError):
        return f"No reply from {server}: {error} Check the network and ANTHROPIC_BASE_URL."
    detail = _message(error.body) or error.response.reason_phrase
    if overflowed(error):
        request = json.loads(error.request.content)
        advice = "The request does not fit the model's context window. "
        if str(request.get("max_tokens")) in detail.replace(",", ""):
            advice += "The room for the reply counts too: set CONTEXT_WINDOW to the model's window."
        else:
            advice += largest_part(request)
    elif "does not support tools" in detail:
        advice = "This model can't call tools, which every lesson needs. Choose one that can."
    elif "spend_limit" in str(error.body):
        advice = SPENT
    elif error.status_code in (401, 403):
        url = f" (from {where})" if (where := origin(URL)) else ""
        key = f"the key from {where}" if (where := origin(*KEYS)) else "this request"
        fix = "Check it, and what it may do." if where else "Set ANTHROPIC_API_KEY to its key."
        advice = f"{server}{url} refused {key}. {fix}"
    elif error.status_code >= 500:
        advice = ADVICE.get(error.status_code, "The server failed. Ask again later.")
    else:
        advice = ADVICE.get(error.status_code, "The request was rejected.")
    return f"{advice} (HTTP {error.status_code}: {detail})"


def overflowed(error: APIError) -> bool:
    return bool(OVERFLOW.search(_message(error.body)))


def largest_part(request: dict[str, Any]) -> str:
    """Name the part of the request that takes the most room, and what to do about it."""
    messages = request.get("messages", [])
    asked = max((n for n, message in enumerate(messages) if _is_question(message)), default=0)
    question, rest = messages[asked : asked + 1], messages[asked + 1 :]
    start_anew = "start a new one, with /new or another --conversation file."
    parts = {
        "the system prompt: shorten AGENTS.md.": request.get("system", ""),
        f"the conversation so far: {start_anew}": messages[:asked],
        "the question: shorten it.": question,
        "what the tools returned for this question: ask about less at a time.": rest,
    }
    return f"The largest part is {max(parts, key=lambda name: len(str(parts[name])))}"


def _is_question(message: dict[str, Any]) -> bool:
    kinds = [block["type"] for block in as_blocks(message["content"])]
    return message["role"] == "user" and "tool_result" not in kinds


def _message(body: object) -> str:
    match body:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            return " ".join(text.split())[:300]
    return ""
