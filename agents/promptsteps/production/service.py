"""Lesson s15: checking the options, and starting the HTTP service."""

from __future__ import annotations

import os
import re
import secrets
import signal
import socket
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from promptsteps.agent import Agent
from promptsteps.production.quota import counters
from promptsteps.production.state import state_folder
from promptsteps.support.errors import InputError, require
from promptsteps.support.files import read_toml
from promptsteps.support.output import say
from promptsteps.support.session import finish
from promptsteps.support.settings import load_settings

if TYPE_CHECKING:
    from promptsteps.production.routes import User


def redis_url() -> str:
    load_settings()
    url = os.getenv("REDIS_URL", "").strip()
    if url and not url.startswith(("redis://", "rediss://")):
        raise InputError("REDIS_URL must start with redis:// or rediss://.")
    # Reject a Redis URL whose password has an unescaped `/`, `?` or `#`. The Redis client would
    # misread the URL, and print part of the password in its error message.
    if url and not re.fullmatch(r"rediss?://([^/?#]*@)?(\[.+\]|[^:/?#@]*)(:\d*)?([/?][^@]*)?", url):
        raise InputError("REDIS_URL is not a URL. In a password, write / ? and # as %2F %3F %23.")
    if url:
        require("service", "redis")
    return url


def serve(args: Namespace, build_agent: Callable[[Namespace], Agent]) -> NoReturn:
    finish(lambda: _serve(args, build_agent(args)))


def _serve(args: Namespace, agent: Agent) -> None:
    require("service", "fastapi", "uvicorn", "redis", "circuitbreaker")
    import uvicorn

    from promptsteps.production.many_users import for_many_users
    from promptsteps.production.routes import make_app
    from promptsteps.production.store import RedisStore, SqliteStore

    folder = args.state or state_folder()
    if args.yes:
        raise InputError("A service takes no --yes. Name each tool that it may run, with --allow.")
    if "shell" in args.allow and not args.sandbox:
        raise InputError("--allow shell needs --sandbox, or one user could read another's data.")
    for option, path in [("--state", folder), ("--users", args.users)]:
        if path and path.resolve().is_relative_to(args.workspace):
            raise InputError(f"Every user can read {path}. Give a {option} outside the workspace.")
    users, url = _users(args.users), redis_url()
    store = RedisStore(url) if url else SqliteStore(folder / "service.db")
    app = make_app(for_many_users(agent, store, _timeout()), store, users, counters(url))
    with _listen(args.host, args.port) as listener:
        agent.connect()
        say(f"Serving on http://{args.host}:{listener.getsockname()[1]} (the routes are at /docs)")
        # Exit normally when told to stop (SIGTERM), so that the last timing records still get sent.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _timeout() -> int:
    from promptsteps.production.many_users import CALL_SECONDS

    text = os.getenv("MODEL_TIMEOUT", "").strip() or str(CALL_SECONDS)
    if not (text.isdecimal() and 0 < int(text) <= 3600):
        raise InputError(f"MODEL_TIMEOUT is {text}. Give a number of seconds, from 1 to 3600.")
    return int(text)


def _users(path: Path | None) -> dict[str, User]:
    from promptsteps.production.routes import User

    if path is None:
        owner = User(role="owner", token=secrets.token_urlsafe())
        say(f"There is no --users file, so the one token for this run is {owner.token}")
        return {"owner": owner}
    users = read_toml(path, dict[str, User])
    if not users or len({user.token for user in users.values()}) < len(users):
        raise InputError(f"{path} must list at least one user, each with a token of their own.")
    return users


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Try another --port.") from None
    # Send small packets immediately. Otherwise each event would arrive 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
