"""Masking: keeping personal data out of the conversation, the memory files and the log."""

from __future__ import annotations

import hmac
import logging
import re
import secrets
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_lowercase
from threading import Lock
from typing import TYPE_CHECKING, Any

from promptsteps.agent import (
    Act,
    Ask,
    CallContext,
    Middleware,
    Reason,
    Stage,
    current_question,
    tool_result,
)
from promptsteps.builders import Section
from promptsteps.production.personal_data import (
    PLACEHOLDER,
    each_string,
    mask,
    mask_all,
    spans,
    swap,
)
from promptsteps.support.content import as_blocks
from promptsteps.support.errors import InputError, require
from promptsteps.support.files import confine, locate, read_text

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock

log = logging.getLogger(__name__)

MAX_VALUES = 100_000
MEMORY_FILES = ("MEMORY.md", "USER.md", "EXPERIENCE.md")
UNKNOWN = (
    "Denied: {} stands for a value that can't be restored. Read the file that holds the value "
    "and copy its placeholder exactly, or tell the user."
)


class Masking(Middleware):
    """Show the model placeholders for personal data, and give the tools the real values.

    In `Agent.middleware`, put this class before `Permissions`. The real values are then back in a
    tool call by the time the user is asked to approve it.
    """

    prompt_stage = Stage.MASK

    def __init__(self, enabled: bool = True) -> None:
        require("guards", "phonenumbers", "publicsuffixlist", "stdnum")
        self.enabled = enabled
        self._vault = Vault()
        if enabled and not isinstance(factory := logging.getLogRecordFactory(), _MaskedRecords):
            logging.setLogRecordFactory(_MaskedRecords(factory))

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        if not self.enabled:
            return proceed(question)
        # An eval's cases are written with the real values.
        ctx.state["unmask"] = lambda data: self._vault.restore(ctx.user, data)[0]
        try:
            if current_question.get(None):
                # A parent agent gets this answer, and its tools need the placeholders' tags.
                return proceed(self._vault.hide(ctx.user, question))
            return mask(proceed(self._vault.hide(ctx.user, question, from_outside=True)))
        except BaseException:
            # The note of a failed question quotes its calls.
            self._mask_latest_calls(ctx)
            raise

    def _mask_latest_calls(self, ctx: CallContext) -> None:
        """Hide personal data in the latest tool calls, before the next request repeats them."""
        # Leave older messages alone. The API can reject a conversation whose past has changed.
        for message in ctx.conversation.messages[-2:]:
            for call in as_blocks(message["content"]):
                if call["type"] == "tool_use":
                    call["input"] = self._vault.hide(ctx.user, call["input"])

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        if not self.enabled:
            return sections
        # These placeholders get no tag, which would change at each restart and lose the cache.
        try:
            prompt = ctx.prompt
            prompt.before, prompt.after = mask_all(prompt.before), mask_all(prompt.after)
            return [replace(each, name=mask(each.name), text=mask(each.text)) for each in sections]
        except Exception as error:
            raise InputError(f"Cannot mask personal data: {error}") from error

    def on_reasoning(self, ctx: CallContext, proceed: Reason) -> Message:
        if not self.enabled:
            return proceed()
        if ctx.step > 1:
            self._mask_latest_calls(ctx)
        response = proceed()
        for block in response.content:
            if block.type == "text":
                block.text = self._vault.hide(ctx.user, block.text)
        return response

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        if not self.enabled:
            return proceed(call)
        call.input, unknown = self._vault.restore(ctx.user, call.input)
        if refusal := _check_restored(ctx, call, unknown):
            return refusal
        from_outside = _brings_outside_text(ctx, call)
        result = proceed(call)
        result["content"] = self._vault.hide(ctx.user, result["content"], from_outside)
        return result


def _check_restored(
    ctx: CallContext, call: ToolUseBlock, unknown: list[str]
) -> ToolResultBlockParam | None:
    """Make a restored call safe to run, or return the result that refuses it."""
    if (memory := memory_name(ctx, call)) and call.name in ("write_file", "edit_file"):
        unknown = _mask_memory(call, memory, unknown)
    # `delegate` only passes text on, and the sub-agent's own calls get this same check.
    if unknown and call.name != "delegate":
        log.warning("Did not run %s: %s can't be restored. See --no-mask.", call.name, unknown[0])
        return tool_result(call, UNKNOWN.format(unknown[0]), failed=True)
    if call.name == "read_file":
        _start_outside_values(ctx, call)
    return None


def _brings_outside_text(ctx: CallContext, call: ToolUseBlock) -> bool:
    """Placeholders in a memory file or a sub-agent's answer are ours. Any others are just words."""
    return not memory_name(ctx, call) and call.name != "delegate"


class Vault:
    """Remembers which personal value each placeholder stands for. Nothing is written to disk."""

    def __init__(self) -> None:
        # A tag is a hash of the value. Without a secret key, anyone could test guesses against it.
        self._key = secrets.token_bytes()
        self._values: OrderedDict[tuple[str, str], str] = OrderedDict()
        self._lock = Lock()

    def hide(self, user: str, data: Any, from_outside: bool = False) -> Any:
        """Swap personal data for placeholders such as <EMAIL_ADDRESS_abcdefgh>."""

        def tagged(kind: str, value: str) -> str:
            # A user or a file (`from_outside`) may literally say <EMAIL_ADDRESS>. Hide that text
            # too, or it would later be mistaken for one of our placeholders.
            found = PLACEHOLDER.fullmatch(value)
            if found and (not from_outside or (user, found[2]) in self._values):
                return value
            # Label each hidden value with a hash. A counter would begin again after a restart, and
            # give two people the same label.
            digest = hmac.digest(self._key, ascii((user, value)).encode(), "sha256")
            tag = "".join(ascii_lowercase[byte % 26] for byte in digest[:8])
            with self._lock:
                self._values[user, tag] = value
                self._values.move_to_end((user, tag))
                if len(self._values) > MAX_VALUES:
                    self._values.popitem(last=False)
            return f"<{kind}_{tag}>"

        return each_string(data, lambda text: swap(text, tagged))

    def restore(self, user: str, data: Any) -> tuple[Any, list[str]]:
        """Return `data` with its real values, and the placeholders that have none."""
        unknown: list[str] = []

        def value(found: re.Match[str]) -> str:
            if (known := self._values.get((user, found[2]))) is None:
                unknown.append(found[0])
            return known or found[0]

        def restored(text: str) -> str:
            # The model may miscopy a placeholder, as `EMAIL_abcdefgh`. No tool may run with that.
            tags = re.findall("_([a-z]{8})", PLACEHOLDER.sub("", text).lower())
            unknown.extend(tag for tag in tags if (user, tag) in self._values)
            return PLACEHOLDER.sub(value, text)

        return each_string(data, restored), unknown


def target_of(ctx: CallContext, call: ToolUseBlock) -> Path | None:
    """Return the file that a tool call names, or None if the file tools may not open it."""
    workspace = ctx.agent.context.workspace
    try:
        return confine(locate(str(call.input["path"]), workspace), workspace)
    except (InputError, KeyError, ValueError):
        return None


def memory_name(ctx: CallContext, call: ToolUseBlock) -> str | None:
    """If a tool call is for a memory file, such as MEMORY.md, return its name. Otherwise None."""
    path = target_of(ctx, call)
    for name in MEMORY_FILES if path else []:
        # Compare real paths, because the memory file may be a symbolic link.
        real = (ctx.agent.context.workspace / name).resolve()
        if path and (path.parent, path.name.lower()) == (real.parent, real.name.lower()):
            return name
    return None


def _mask_memory(call: ToolUseBlock, name: str, unknown: list[str]) -> list[str]:
    """Stop a tool call from adding personal data to a memory file, such as MEMORY.md."""
    argument = "content" if call.name == "write_file" else "new"
    if not isinstance(text := call.input.get(argument), str):
        return unknown
    # Personal data that the edit quotes from the file may stay, because it is not new.
    quoted = _values_in(str(call.input.get("old", "")))
    call.input[argument] = swap(text, lambda kind, value: value if value in quoted else f"<{kind}>")
    if _values_in(text) - quoted:
        log.warning("Personal data is not added to %s: a placeholder stands for it.", name)
    # Refuse an edit that would overwrite real data with a placeholder.
    return unknown if quoted - _values_in(text) else []


def _start_outside_values(ctx: CallContext, call: ToolUseBlock) -> None:
    """If read_file would start in the middle of personal data, make it start just before the data.

    Half of an e-mail address or a phone number would not be recognised, and so not be hidden.
    """
    with suppress(InputError, ValueError):
        if (offset := int(str(call.input.get("offset")))) > 0 and (path := target_of(ctx, call)):
            first = max(offset - 400, 0)
            for start, end, _ in spans(read_text(path, head=800, start=first)):
                if start < offset - first < end:
                    call.input["offset"] = first + start


def _values_in(text: str) -> set[str]:
    found = {text[start:end] for start, end, _ in spans(text)}
    return {value for value in found if not PLACEHOLDER.fullmatch(value)}


@dataclass
class _MaskedRecords:
    """Masks personal data in this package's log records before any log handler can see them."""

    make: Callable[..., logging.LogRecord]

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self.make(*args, **kwargs)
        if str(record.name).partition(".")[0] == "promptsteps":
            # Hide personal data first. A format such as `%.20s` could cut an e-mail address in
            # half, and half an address would not be recognised.
            record.args = mask_all(record.args)
            record.msg, record.args = mask(record.getMessage()), ()
        return record
