"""The audit log of who did what, under which prompt. Each action is logged before it runs."""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from promptsteps.agent import Act, Ask, CallContext, Middleware, Reason
from promptsteps.production.guards import DeniedError
from promptsteps.production.personal_data import mask_all
from promptsteps.production.state import state_folder
from promptsteps.support.errors import UnavailableError

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock


class Audit(Middleware):
    def __init__(self, folder: Path | None = None) -> None:
        self.path = (folder or state_folder()) / "audit.jsonl"

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        with self._action(ctx, "question", {"characters": len(question)}):
            return proceed(question)

    def on_reasoning(self, ctx: CallContext, proceed: Reason) -> Message:
        try:
            return proceed()
        except DeniedError as error:
            # A safety check rejected the model's reply. Log the tool calls in it as denied.
            for call in error.calls:
                with self._action(ctx, call.name, call.input) as line:
                    line["outcome"] = "denied"
            raise

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        # Note how many tool calls have run so far. Some servers reuse a call's id, so an earlier
        # call could otherwise be mistaken for this one.
        already_run = len(ctx.calls_run)
        with self._action(ctx, call.name, call.input) as line:
            try:
                result = proceed(call)
            except DeniedError:
                line["outcome"] = "denied"
                raise
            if result.get("is_error"):
                line["outcome"] = "failed" if call.id in ctx.calls_run[already_run:] else "denied"
            return result

    @contextmanager
    def _action(self, ctx: CallContext, name: str, arguments: object) -> Iterator[dict[str, Any]]:
        line = {"id": uuid4().hex, **mask_all({"action": name, "arguments": arguments})}
        # Log the action first. If the log can't be written, this raises and the action never runs.
        self._write(ctx, line | {"outcome": "started"})
        try:
            yield line
            line.setdefault("outcome", "ok")
        finally:
            line.setdefault("outcome", "failed")
            self._write(ctx, line)

    def _write(self, ctx: CallContext, line: dict[str, Any]) -> None:
        system = ctx.prompt.system
        prompt_hash = hashlib.sha256(system.encode()).hexdigest() if system else None
        try:
            entry = {
                "format": 1,
                "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "user": hmac.new(self._key, ctx.user.encode(), "sha256").hexdigest()[:32],
                **line,
                "prompt_versions": ctx.state.get("prompt_versions"),
                "prompt_hash": prompt_hash,
            }
            private = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(private, "a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                # If a full disk left the last line unfinished, start this entry on a new line.
                torn = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * torn + f"{json.dumps(entry)}\n".encode())
        except OSError as error:
            raise UnavailableError(f"Cannot write {self.path}: {error.strerror}.") from error

    @cached_property
    def _key(self) -> bytes:
        """Return the secret key that is used to hash the user names in the audit log.

        Without a key, anyone reading the log could hash a name such as `ann` and find her entries.
        """
        path = self.path.with_suffix(".key")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
            draft.write(secrets.token_bytes())
            with suppress(FileExistsError):  # If another process made the key first, use that key.
                path.hardlink_to(draft.name)
        return path.read_bytes()
