"""A daily allowance of tokens for each user."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from promptsteps.agent.middleware import CallContext, Middleware, Send
from promptsteps.errors import UnavailableError, require
from promptsteps.model.usage import token_counts

if TYPE_CHECKING:
    from anthropic.types import Message
    from limits.strategies import RateLimiter


def counters(redis_url: str = "") -> RateLimiter:
    """Counts in memory end with the process. In Redis, every replica shares them."""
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
        # A call's size is known only afterwards, so the last one may overshoot.
        if not self.counters.test(self.limit, "tokens", ctx.user):
            raise UnavailableError(f"Your quota of {self.limit.amount:,} tokens a day is used up.")
        response = proceed(params)
        self.counters.hit(self.limit, "tokens", ctx.user, cost=sum(token_counts(response).values()))
        return response
