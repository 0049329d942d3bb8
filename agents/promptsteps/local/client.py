"""Making the SDK's client for the local model, and starting the model's server if need be."""

from __future__ import annotations

import logging
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from promptsteps import local
from promptsteps.support.endpoint import make_client
from promptsteps.support.errors import InputError, UnavailableError, install_command, installed

if TYPE_CHECKING:
    from anthropic import Anthropic, APIRequest, APIResponse, CallNext

log = logging.getLogger(__name__)


def local_client(asked_for: bool) -> Anthropic:
    """Return a client for the local model. `asked_for` says whether the user chose it.

    The client skips our estimate of a request's size, because this server counts tokens exactly.
    """
    if not installed(*local.MODULES):
        raise InputError(
            "There is no model to ask. Set ANTHROPIC_API_KEY (and leave out --local), install the "
            f"local model with {install_command('local')}, or use --show-prompt."
        )
    from promptsteps.local import background

    why = "" if asked_for else "No API key is set. "
    log.info("%sUsing the local model %s.", why, local.model_name())
    minutes = local.keep_alive()
    first = background.ensure(minutes) if minutes else background.serve_here()

    def follow_server(request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        """If the server has exited, start another, and send the request to its port and key."""
        if minutes and request.retries_taken and background.was_stopped():
            raise UnavailableError("The local model was stopped. Ask again to start it.")
        if minutes and (now := background.ensure(minutes)) != first:
            url, key = now
            headers = {**request.headers, "authorization": f"Bearer {key}"}
            request = request.copy(url=url + request.url, headers=headers)
        with background.showing_progress() if minutes else nullcontext():
            return call_next(request)

    return make_client(*first, follow_server)
