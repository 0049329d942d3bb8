"""A limit on how many tokens each user may spend in a day."""

from __future__ import annotations

import json
import logging
import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from promptsteps.agent import CallContext, Middleware, Send
from promptsteps.conversation import token_counts
from promptsteps.production.state import open_database, state_folder
from promptsteps.support.errors import UnavailableError, require

if TYPE_CHECKING:
    from anthropic.types import Message
    from limits.strategies import RateLimiter

log = logging.getLogger(__name__)

_PERIOD_SECONDS, _DAY_SECONDS = 600, 24 * 60 * 60


def counters(redis_url: str = "") -> RateLimiter:
    """Make usage counters in Redis, shared by all servers. With no `redis_url`, use memory."""
    require("tracing", "limits")
    from limits import storage, strategies

    kept = (
        storage.RedisStorage(redis_url, socket_timeout=5) if redis_url else storage.MemoryStorage()
    )
    return strategies.FixedWindowRateLimiter(kept)


class _SavedCounters:
    """Counts each user's tokens in SQLite, so that a restart doesn't reset the daily limit."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()

    def get(self, key: str) -> int:
        # A user may have several saved counters, each named after a different daily limit. Add them
        # all up, so that changing the limit doesn't reset what the user has spent today.
        user = key.rsplit("/", 3)[0]
        query = "SELECT key, total FROM counters WHERE key BETWEEN ? AND ? AND expires > ?"
        with self._database() as db:
            rows = db.execute(query, [f"{user}/", f"{user}0", time.time()])
            return sum(total for name, total in rows if name.rsplit("/", 3)[0] == user)

    def incr(self, key: str, expiry: int, amount: int) -> None:
        with self._database() as db:
            db.execute("DELETE FROM counters WHERE expires <= ?", [time.time()])
            db.execute(
                "INSERT INTO counters VALUES (?, ?, ?) "
                "ON CONFLICT (key) DO UPDATE SET total = total + excluded.total",
                [key, amount, time.time() + expiry],
            )

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        schema = "CREATE TABLE IF NOT EXISTS counters (key TEXT PRIMARY KEY, total, expires)"
        with self._lock, closing(open_database(self._path, schema)) as db, db:
            yield db


class Quota(Middleware):
    def __init__(self, tokens: int, redis_url: str = "", folder: Path | None = None) -> None:
        self.tokens, self.shared = tokens, counters(redis_url).storage
        saved = _SavedCounters((folder or state_folder()) / "quota.db")
        self.spent = self.shared if redis_url else saved

    def on_model_call(self, ctx: CallContext, params: dict[str, Any], proceed: Send) -> Message:
        # A model call's size is known only afterwards, so reserve the most tokens it could use.
        most = len(json.dumps(params, default=str)) + params["max_tokens"]
        key = f"LIMITER/tokens/{ctx.user}/any/1/day"
        while True:
            with self._reserve(ctx.user, most) as held_by_others:
                left = self.tokens - self.spent.get(key)
                if left <= 0:
                    raise UnavailableError(
                        f"Your quota of {self.tokens:,} tokens a day is used up."
                    )
                if left > held_by_others:
                    response = proceed(params)
                    spent = sum(token_counts(response).values())
                    _count(self.spent, key, _DAY_SECONDS, spent)
                    return response
            # This user's other model calls have reserved all the remaining tokens, so wait.
            time.sleep(random.uniform(0.02, 0.2))

    @contextmanager
    def _reserve(self, user: str, tokens: int) -> Iterator[int]:
        """Reserve part of the user's daily token limit while one model call runs.

        Yield the number of tokens that the user's other running calls have reserved.
        """
        # Reservations expire, so that a server that crashes can't hold a user's tokens for ever.
        storage, period = self.shared, int(time.time() // _PERIOD_SECONDS)
        before, now, after = (f"LIMITER/held/{user}/{period + n}" for n in (-1, 0, 1))
        others = storage.incr(now, 2 * _PERIOD_SECONDS, amount=tokens) - tokens
        try:
            yield others + storage.get(before) + storage.get(after)
        finally:
            _count(storage, now, 2 * _PERIOD_SECONDS, -tokens)


def _count(storage: Any, key: str, seconds: int, tokens: int) -> None:
    """Add `tokens` to a counter. Log errors, since raising one would lose the model's reply."""
    try:
        storage.incr(key, seconds, amount=tokens)
    except Exception as error:
        log.error("Tokens were not counted against the quota: %s", error)
