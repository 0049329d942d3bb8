"""A daily allowance of tokens for each user."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from promptsteps.agent.middleware import CallContext, Middleware, Send
from promptsteps.errors import UnavailableError, require
from promptsteps.model.replies import token_counts

if TYPE_CHECKING:
    from anthropic.types import Message
    from limits.strategies import RateLimiter

_PERIOD_SECONDS = 600


def counters(redis_url: str = "") -> RateLimiter:
    """Make counters in Redis, which every replica shares, or else in this process's memory."""
    require("tracing", "limits")
    from limits import storage, strategies

    kept = (
        storage.RedisStorage(redis_url, socket_timeout=5) if redis_url else storage.MemoryStorage()
    )
    return strategies.FixedWindowRateLimiter(kept)


class Quota(Middleware):
    def __init__(self, tokens: int, redis_url: str = "") -> None:
        self.counters = counters(redis_url)
        from limits import RateLimitItemPerDay

        self.limit = RateLimitItemPerDay(tokens)

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        # A call's size is known only afterwards, so it first reserves the most that it could take.
        most = len(json.dumps(params, default=str)) + params["max_tokens"]
        while True:
            with self._reserve(ctx.user, most) as reserved:
                left = self.counters.get_window_stats(self.limit, "tokens", ctx.user).remaining
                if left <= 0:
                    amount = self.limit.amount
                    raise UnavailableError(f"Your quota of {amount:,} tokens a day is used up.")
                if left > reserved:
                    response = proceed(params)
                    spent = sum(token_counts(response).values())
                    self.counters.hit(self.limit, "tokens", ctx.user, cost=spent)
                    return response
            time.sleep(random.uniform(0.02, 0.2))  # The running calls may leave some over.

    @contextmanager
    def _reserve(self, user: str, tokens: int) -> Iterator[int]:
        """Reserve tokens during a call, and yield what the user's other calls have reserved.

        Each period has its own counter, so the reservations of a replica that died soon expire.
        """
        storage, period = self.counters.storage, int(time.time() // _PERIOD_SECONDS)
        before, now, after = (self.limit.key_for("held", user, str(period + n)) for n in (-1, 0, 1))
        others = storage.incr(now, 2 * _PERIOD_SECONDS, amount=tokens) - tokens
        try:
            yield others + storage.get(before) + storage.get(after)
        finally:
            storage.incr(now, 2 * _PERIOD_SECONDS, amount=-tokens)
