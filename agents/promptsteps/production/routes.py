"""The HTTP service: its routes, and the jobs and threads that answer and save questions."""

import asyncio
import hashlib
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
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

from promptsteps.agent import Agent, Ask, CallContext, Middleware
from promptsteps.conversation import Conversation
from promptsteps.production.many_users import Emit, Progress
from promptsteps.production.store import STORE_ERRORS, Record, Store
from promptsteps.support.errors import InputError, RunError

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 128 * 1024
QUESTIONS_A_MINUTE = 60
THREADS = 64
_THREADS_A_USER = 8

Event = tuple[str, dict[str, Any]]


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
        # Start answering here, and not in the `ask` function below. FastAPI may skip `ask` if the
        # client disconnects, and a question that we have accepted must still be answered.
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
            # Some servers can't list their models, but a 404 reply still shows that they are up.
            with suppress(NotFoundError):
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
    """Tell the client what is wrong with its request, without repeating the request's text.

    FastAPI's default error reply repeats the text, and crashes if the text is not valid Unicode.
    """
    faults = [{key: each[key] for key in ("loc", "msg", "type")} for each in error.errors()]
    return JSONResponse({"detail": faults}, 422)


def _digest(token: str) -> bytes:
    """Hash a user's access token, so that tokens are never compared directly.

    A direct comparison takes longer the more characters match, which helps an attacker to guess.
    """
    return hashlib.sha256(token.encode()).digest()


class _Workers:
    """The threads that answer questions. Each user has a limit, so that nobody takes them all."""

    def __init__(self, threads: int, for_one_user: int) -> None:
        self._pool, self._free = ThreadPoolExecutor(threads), asyncio.Semaphore(threads)
        self._shares = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(for_one_user))
        self._tasks: set[asyncio.Task[Event]] = set()

    @property
    def full(self) -> bool:
        return self._free.locked()

    def start(self, user: str, work: Callable[[], Event]) -> asyncio.Task[Event]:
        """Run `work` on a thread. It keeps running even if the client disconnects."""

        async def run() -> Event:
            async with self._shares[user], self._free:
                return await asyncio.get_running_loop().run_in_executor(self._pool, work)

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    @asynccontextmanager
    async def lifespan(self, _app: object) -> AsyncIterator[None]:
        """At shutdown, wait for every question. uvicorn skips those whose client has left."""
        yield
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._pool.shutdown()


class Question(BaseModel, extra="forbid"):
    question: str = Field(pattern=r"\S")
    conversation_id: str | None = Field(None, pattern="^[0-9a-f]{32}$", examples=[None])


class Job:
    """One question to answer. The constructor rejects a bad request, and `run` does the work."""

    def __init__(self, store: Store, user: str, role: str, body: Question, key: str | None) -> None:
        self.store = store
        self.question, self.chat = body.question, Conversation(user, role)
        self.id = body.conversation_id or self.chat.id
        self.saved = Record(store, "conversation", user, self.id)
        if body.conversation_id:
            if not self.saved.value:
                raise HTTPException(404, "You have no such conversation. It may have expired.")
            self.chat = Conversation.from_stored(self.saved.value)
            if self.chat.role != role:
                raise HTTPException(409, "Your role has changed. Start a new conversation.")
        self.reply = Record(store, "reply", user, key) if key else None
        if self.reply:
            _claim(self.reply, hashlib.sha256(body.model_dump_json().encode()).hexdigest())

    def run(self, agent: Agent, emit: Emit) -> Event:
        if self.reply and (earlier := self.reply.value["event"]):
            return earlier[0], earlier[1]
        save, known = _Save(self.chat, self.saved), len(self.chat.messages)
        # Each item in this list wraps the items after it. Put `save` last, so that the item that
        # writes the audit log sees any error from saving.
        agent = replace(agent, middleware=[Progress(emit), *agent.middleware, save])
        event: Event
        try:
            text = agent.ask(self.question, self.chat)
            event = "answer", {"text": text, "conversation_id": self.id}
            if not save.done:
                event[1]["warning"] = "This answer was not saved in the conversation."
        except (InputError, RunError) as error:
            event = "error", {"message": str(error)}
        except Exception as error:
            # Don't show the user this error. It may reveal the API key, model or database.
            log.error("%s: %s", type(error).__name__, error)
            event = "error", {"message": "The service failed. Its log has the cause."}
        if event[0] == "error" and (notes := self.chat.messages[known:]):
            event[1]["conversation_id"] = self.id
            with suppress(*STORE_ERRORS):
                self._save_notes(notes)
        if self.reply:
            # Store the reply in case the client retries. If storing fails, a retry is refused.
            with suppress(*STORE_ERRORS):
                self.reply.save(self.reply.value | {"event": event})
        return event

    def _save_notes(self, notes: list[Any]) -> None:
        """After a question fails, record in the stored conversation which tool calls it made."""
        while True:  # Retry if another request changed the conversation in the meantime.
            record = Record(self.store, "conversation", self.chat.user, self.id)
            stored = record.value or self.chat.to_stored() | {"messages": []}
            if record.save(stored | {"messages": stored["messages"] + notes}):
                return


@dataclass
class _Save(Middleware):
    chat: Conversation
    record: Record
    done: bool = False

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        text = proceed(question)
        if ctx.conversation is self.chat:  # Don't save a sub-agent's own conversation.
            try:
                if not self.record.save(self.chat.to_stored()):
                    raise RunError("Another question finished first. Ask again.")
                self.done = True
            except STORE_ERRORS as error:
                # Saving failed, but still return the answer, because the model call cost money.
                log.error("The store failed: %s", error)
        return text


def _claim(reply: Record, request: str) -> None:
    """Record the id that the client gave its request, so that a resent request never runs twice."""
    if reply.value is None and reply.save({"request": request, "event": None}):
        return
    if reply.value and reply.value["request"] != request:
        raise HTTPException(422, "This Idempotency-Key was used for another request.")
    if not (reply.value and reply.value["event"]):
        raise HTTPException(409, "This request is still running, or was interrupted.")
