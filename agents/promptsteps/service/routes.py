"""The HTTP routes, and the threads behind them."""

import asyncio
import hashlib
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any

from anthropic import NotFoundError
from fastapi import Depends, FastAPI, Header, HTTPException
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent
from limits import RateLimitItemPerMinute
from limits.strategies import RateLimiter
from pydantic import BaseModel, Field

from promptsteps.agent.loop import Agent
from promptsteps.errors import RunError
from promptsteps.service.questions import Event, Job, Question
from promptsteps.service.store import STORE_ERRORS, Store

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 128 * 1024
QUESTIONS_A_MINUTE = 60
THREADS = 64
_THREADS_A_USER = 8


class User(BaseModel, extra="forbid"):
    role: str
    token: str = Field(pattern="^[!-~]{16,}$")


def make_app(agent: Agent, store: Store, users: Mapping[str, User], rates: RateLimiter) -> FastAPI:
    workers = _Workers(THREADS, _THREADS_A_USER)
    app = FastAPI(
        lifespan=workers.lifespan,
        title="promptsteps",
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for kind in (*STORE_ERRORS, RunError):
        app.exception_handler(kind)(_store_failed)
    app.exception_handler(RequestValidationError)(_bad_request)
    names = {_digest(user.token): name for name, user in users.items()}

    def caller(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
        if (name := names.get(_digest(bearer.credentials))) is None:
            raise HTTPException(401, "Unknown token.", {"WWW-Authenticate": "Bearer"})
        if not rates.hit(RateLimitItemPerMinute(QUESTIONS_A_MINUTE), "questions", name):
            raise HTTPException(429, "Too many questions. Wait a minute.", {"Retry-After": "60"})
        return name

    def accept(
        body: Question,
        name: Annotated[str, Depends(caller)],
        idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
    ) -> Job:
        return Job(store, name, users[name].role, body, idempotency_key)

    async def start(job: Annotated[Job, Depends(accept)]) -> AsyncIterator[Event]:
        # Start the work here. The stream may never begin, if the client has already left.
        loop, events = asyncio.get_running_loop(), asyncio.Queue[Event | None]()

        def emit(name: str, data: dict[str, Any]) -> None:
            loop.call_soon_threadsafe(events.put_nowait, (name, data))

        async def follow() -> AsyncIterator[Event]:
            while event := await events.get():
                yield event
            yield outcome.result()

        outcome = workers.start(job.chat.user, lambda: job.run(agent, emit))
        outcome.add_done_callback(lambda _: events.put_nowait(None))
        return follow()

    @app.post("/ask", response_class=EventSourceResponse)
    async def ask(
        events: Annotated[AsyncIterator[Event], Depends(start)],
    ) -> AsyncIterator[ServerSentEvent]:
        """Stream `thinking` and `tool_call` events, then one `answer` or `error`."""
        async for name, data in events:
            yield ServerSentEvent(event=name, data=data)

    @app.get("/live")
    async def live() -> dict[str, str]:
        return {"status": "live"}

    @app.get("/ready")
    def ready() -> dict[str, str]:
        if workers.full:
            raise HTTPException(503, "Every thread is busy with a question.")
        client, model = agent.connect()
        part = "store"
        try:
            store.get("ready")
            part = "model"
            with suppress(NotFoundError):  # A gateway may lack the route, and still it answered.
                client.with_options(max_retries=0, timeout=5).models.list(limit=1)
        except Exception as error:
            log.error("The %s is out of reach: %s", part, error)
            raise HTTPException(503, f"The {part} is out of reach.") from None
        return {"status": "ready", "model": model}

    return app


def _store_failed(_: object, error: Exception) -> JSONResponse:
    log.error("The store failed: %s", error)
    return JSONResponse({"detail": "The store failed. The service's log has the cause."}, 503)


def _bad_request(_: object, error: RequestValidationError) -> JSONResponse:
    """Answer 422 without quoting the input. FastAPI's own reply does, and fails on bad text."""
    faults = [{key: each[key] for key in ("loc", "msg", "type")} for each in error.errors()]
    return JSONResponse({"detail": faults}, 422)


def _digest(token: str) -> bytes:
    """Hash a token, so that the time of a look-up doesn't tell how much of it was right."""
    return hashlib.sha256(token.encode()).digest()


class _Workers:
    """The threads that answer questions, shared out so that no user can take them all."""

    def __init__(self, threads: int, for_one_user: int) -> None:
        self._pool, self._free = ThreadPoolExecutor(threads), asyncio.Semaphore(threads)
        self._shares = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(for_one_user))
        self._tasks: set[asyncio.Task[Event]] = set()

    @property
    def full(self) -> bool:
        return self._free.locked()

    def start(self, user: str, work: Callable[[], Event]) -> asyncio.Task[Event]:
        """Run `work` on a thread. It goes on if the client leaves, so a retry finds the answer."""

        async def run() -> Event:
            async with self._shares[user], self._free:
                return await asyncio.get_running_loop().run_in_executor(self._pool, work)

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    @asynccontextmanager
    async def lifespan(self, _app: object) -> AsyncIterator[None]:
        """At shutdown, finish every question. uvicorn waits only for those with a client."""
        yield
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._pool.shutdown()
