"""The service's records, in SQLite or Redis. A write fails if another write got there first."""

import json
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, Protocol, cast

import redis

from promptsteps.production.state import open_database
from promptsteps.support.errors import InputError, RunError

STORE_ERRORS = (sqlite3.Error, redis.RedisError)
FORMAT = 1
DAY = 24 * 60 * 60
LIFETIMES = {"conversation": 7 * DAY, "reply": DAY, "memory": None}


class Store(Protocol):
    def get(self, key: str) -> str | None: ...

    def swap(self, key: str, old: str | None, new: str, seconds: int | None) -> bool:
        """Store `new` under `key` only if the value is still `old`. Return True on success."""


class SqliteStore:
    def __init__(self, path: Path) -> None:
        self.lock = Lock()
        self.db = open_database(
            path,
            "CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, value TEXT, expires REAL);"
            "CREATE INDEX IF NOT EXISTS by_expiry ON items (expires);",
        )

    def get(self, key: str) -> str | None:
        query = "SELECT value FROM items WHERE key = ? AND (expires IS NULL OR expires > ?)"
        with self.lock:
            row = self.db.execute(query, [key, time.time()]).fetchone()
        return row[0] if row else None

    def swap(self, key: str, old: str | None, new: str, seconds: int | None) -> bool:
        expires = None if seconds is None else time.time() + seconds
        with self.lock, self.db:
            # This DELETE locks the database, so no other process can write before the REPLACE.
            self.db.execute("DELETE FROM items WHERE expires <= ?", [time.time()])
            row = self.db.execute("SELECT value FROM items WHERE key = ?", [key]).fetchone()
            if (row[0] if row else None) != old:
                return False
            self.db.execute("REPLACE INTO items VALUES (?, ?, ?)", [key, new, expires])
            return True


class RedisStore:
    SWAP = """
        if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
        redis.call('SET', KEYS[1], ARGV[2])
        if ARGV[3] ~= '' then redis.call('EXPIRE', KEYS[1], ARGV[3]) end
        return 1
    """

    def __init__(self, url: str) -> None:
        self.redis = redis.Redis.from_url(url, decode_responses=True, socket_timeout=5)
        # Let the service start even if Redis is down. The /ready route reports the outage.
        with suppress(redis.RedisError):
            policy = self.redis.info("memory").get("maxmemory_policy")
            if policy not in (None, "noeviction"):
                raise InputError(
                    f"When it is full, this Redis would drop quotas and memories ({policy}). "
                    "Set its maxmemory-policy to noeviction."
                )

    def get(self, key: str) -> str | None:
        return cast(str | None, self.redis.get(f"promptsteps:{key}"))

    def swap(self, key: str, old: str | None, new: str, seconds: int | None) -> bool:
        values = old or "", new, str(seconds or "")
        return bool(self.redis.eval(self.SWAP, 1, f"promptsteps:{key}", *values))


class Record:
    """A value in the database that belongs to one user. No other user can read or change it."""

    def __init__(self, store: Store, kind: str, user: str, name: str = "") -> None:
        self._store, self._seconds = store, LIFETIMES[kind]
        self._key = json.dumps([kind, user, name])
        self._raw = store.get(self._key)
        stored = json.loads(self._raw) if self._raw else {"format": FORMAT, "value": None}
        if stored["format"] != FORMAT:
            raise RunError(f"This {kind} was saved by a newer release. Upgrade the service.")
        self.value: Any = stored["value"]

    def save(self, value: object) -> bool:
        """Save `value` and return True, or return False if the record changed after being read."""
        raw = json.dumps({"format": FORMAT, "value": value})
        if saved := self._store.swap(self._key, self._raw, raw, self._seconds):
            self._raw, self.value = raw, value
        return saved
