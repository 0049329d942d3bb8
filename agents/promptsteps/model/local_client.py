"""Pointing the SDK at the local model."""

import secrets
from dataclasses import dataclass
from typing import Any

from anthropic import APIRequest, APIResponse, CallNext

from promptsteps import local
from promptsteps.local import background
from promptsteps.local.server import Server
from promptsteps.local.weights import find_model
from promptsteps.waiting import waiting


def serve_here() -> tuple[str, str]:
    """Serve `LOCAL_MODEL` from this process, and return its URL and key."""
    path, own_template = find_model(local.model_name())
    key = secrets.token_urlsafe()
    with waiting("Loading the model"):
        return Server(str(path), own_template, key).url, key


@dataclass
class FollowServer:
    """SDK middleware that sends each request to the background server's present address.

    The server may have exited since the client was made. Its successor has another port and key.
    """

    minutes: float
    first: tuple[str, str]

    def __call__(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        if (now := background.ensure(self.minutes)) != self.first:
            url, key = now
            headers = {**request.headers, "authorization": f"Bearer {key}"}
            request = request.copy(url=url + request.url, headers=headers)
        return call_next(request)
