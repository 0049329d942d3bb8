"""One question to the service: load its conversation, answer once, and save before replying."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from fastapi import HTTPException
from pydantic import BaseModel, Field

from promptsteps.agent.conversation import Conversation
from promptsteps.agent.loop import Agent
from promptsteps.agent.middleware import Ask, CallContext, Middleware
from promptsteps.errors import InputError, RunError
from promptsteps.production.audit import Audit
from promptsteps.service.serving import Emit, Progress
from promptsteps.service.store import STORE_ERRORS, Record, Store

log = logging.getLogger(__name__)

Event = tuple[str, dict[str, Any]]


class Question(BaseModel, extra="forbid"):
    question: str = Field(pattern=r"\S")
    conversation_id: str | None = Field(None, pattern="^[0-9a-f]{32}$", examples=[None])


class Job:
    """One question. Making it raises an HTTP error for a bad request, and `run` answers it."""

    def __init__(self, store: Store, user: str, role: str, body: Question, key: str | None) -> None:
        self.question, self.chat = body.question, Conversation(user, role)
        self.id = body.conversation_id or self.chat.id
        self.saved = Record(store, "conversation", user, self.id)
        if body.conversation_id:
            if not self.saved.value:
                raise HTTPException(404, "You have no such conversation. It may have expired.")
            self.chat = Conversation(**self.saved.value)
            if self.chat.role != role:
                raise HTTPException(409, "Your role has changed. Start a new conversation.")
        self.reply = Record(store, "reply", user, key) if key else None
        if self.reply:
            _claim(self.reply, hashlib.sha256(body.model_dump_json().encode()).hexdigest())

    def run(self, agent: Agent, emit: Emit) -> Event:
        if self.reply and (earlier := self.reply.value["event"]):
            return earlier[0], earlier[1]
        try:
            event = self._answer(replace(agent, middleware=[Progress(emit), *agent.middleware]))
        except (InputError, RunError) as error:
            event = "error", {"message": str(error)}
        except Exception as error:  # Its text may name the key, model or store, so only log it.
            log.error("%s: %s", type(error).__name__, error)
            event = "error", {"message": "The service failed. Its log has the cause."}
        if self.reply:
            with suppress(*STORE_ERRORS):  # The key stays claimed, so it still can't run twice.
                self.reply.save(self.reply.value | {"event": event})
        return event

    def _answer(self, agent: Agent) -> Event:
        # Put the save just inside `Audit`, so that the log records a failed save as a failure.
        layers = list(agent.middleware)
        place = max((n for n, each in enumerate(layers, 1) if isinstance(each, Audit)), default=0)
        layers.insert(place, _Save(self.chat, self.saved))
        text = replace(agent, middleware=layers).ask(self.question, self.chat)
        return "answer", {"text": text, "conversation_id": self.id}


@dataclass
class _Save(Middleware):
    chat: Conversation
    record: Record

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        text = proceed(question)
        # A sub-agent comes through here too, with a conversation that is not kept.
        if ctx.conversation is self.chat and not self.record.save(asdict(self.chat)):
            raise RunError("Another question on this conversation finished first. Ask again.")
        return text


def _claim(reply: Record, request: str) -> None:
    """Reserve an Idempotency-Key, so that the same request is never answered twice."""
    if reply.value is None and reply.save({"request": request, "event": None}):
        return
    if reply.value and reply.value["request"] != request:
        raise HTTPException(422, "This Idempotency-Key was used for another request.")
    if not (reply.value and reply.value["event"]):
        raise HTTPException(409, "This request is still running, or was interrupted.")
