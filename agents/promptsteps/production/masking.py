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

    List this middleware before `Permissions`, so that the user approves a call's real values.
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
        # An evaluation calls this function to compare a tool call's real values with a test case.
        ctx.state["unmask"] = lambda data: self._vault.restore(ctx.user, data)[0]
        try:
            if current_question.get(None):
                # This is a sub-agent, so leave the placeholders in its answer for its parent to
                # use.
                return proceed(self._vault.hide(ctx.user, question))
            return mask(proceed(self._vault.hide(ctx.user, question, from_outside=True)))
        except BaseException:
            # A failed question's tool calls are quoted to the model later, so mask them too.
            self._mask_latest_calls(ctx)
            raise

    def _mask_latest_calls(self, ctx: CallContext) -> None:
        """Replace personal data in the latest tool calls with placeholders.

        Editing these calls is safe, because they have not yet been sent back to the API.
        """
        for message in ctx.conversation.messages[-2:]:
            for call in as_blocks(message["content"]):
                if call["type"] == "tool_use":
                    call["input"] = self._vault.hide(ctx.user, call["input"])

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        if not self.enabled:
            return sections
        # Use plain placeholders in the prompt, without the tag that identifies a value. Tags differ
        # in each process, so a prompt with tags would miss the API's cache after every restart.
        try:
            prompt = ctx.prompt  # The prompt's builders may have added messages, so mask those too.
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
        if (memory := memory_name(ctx, call)) and call.name in ("write_file", "edit_file"):
            unknown = _mask_memory(call, memory, unknown)
        # Refuse a call with an unknown placeholder. A sub-agent's calls get this check themselves.
        if unknown and call.name != "delegate":
            why = f"{unknown[0]} can't be restored"
            log.warning("Did not run %s: %s. See --no-mask.", call.name, why)
            return tool_result(call, UNKNOWN.format(unknown[0]), failed=True)
        if call.name == "read_file":
            _start_outside_values(ctx, call)
        result = proceed(call)
        # Placeholders in a memory file or a sub-agent's answer are genuine, so leave them alone.
        from_outside = not memory and call.name != "delegate"
        result["content"] = self._vault.hide(ctx.user, result["content"], from_outside)
        return result


class Vault:
    """Remembers which personal value each placeholder stands for. Nothing is written to disk."""

    def __init__(self) -> None:
        # A placeholder's tag is a hash of its value under this secret key, so nobody can test a
        # guess against it. Numbering the values would hide them too, but after a restart the same
        # numbers would stand for other values, and a saved conversation would get the wrong ones.
        self._key = secrets.token_bytes()
        self._values: OrderedDict[tuple[str, str], str] = OrderedDict()
        self._lock = Lock()

    def hide(self, user: str, data: Any, from_outside: bool = False) -> Any:
        """Replace each personal value in `data` with a unique placeholder, and remember it.

        Text from a user or a file may only look like a placeholder. With `from_outside`, such text
        is replaced too, so that `restore` gives the same text back.
        """

        def tagged(kind: str, value: str) -> str:
            found = PLACEHOLDER.fullmatch(value)
            if found and (not from_outside or (user, found[2]) in self._values):
                return value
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
        """Return `data` with the user's real values restored, and any unknown placeholders."""
        unknown: list[str] = []

        def value(found: re.Match[str]) -> str:
            if (known := self._values.get((user, found[2]))) is None:
                unknown.append(found[0])
            return known or found[0]

        def restored(text: str) -> str:
            # A placeholder's tag (its eight letters) found alone means that the model escaped or
            # misspelt the placeholder. Report the tag as unknown.
            tags = re.findall("_([a-z]{8})", PLACEHOLDER.sub("", text).lower())
            unknown.extend(tag for tag in tags if (user, tag) in self._values)
            return PLACEHOLDER.sub(value, text)

        return each_string(data, restored), unknown


def target_of(ctx: CallContext, call: ToolUseBlock) -> Path | None:
    """Return the real file that a call's `path` leads to, or None if the tool would refuse it."""
    workspace = ctx.agent.context.workspace
    try:
        return confine(locate(str(call.input["path"]), workspace), workspace)
    except (InputError, KeyError, ValueError):
        return None


def memory_name(ctx: CallContext, call: ToolUseBlock) -> str | None:
    """Return the name of the memory file, such as MEMORY.md, that a call's `path` is, or None."""
    path = target_of(ctx, call)
    for name in MEMORY_FILES if path else []:
        # Compare real paths, because the memory file may be a symbolic link.
        real = (ctx.agent.context.workspace / name).resolve()
        if path and (path.parent, path.name.lower()) == (real.parent, real.name.lower()):
            return name
    return None


def _mask_memory(call: ToolUseBlock, name: str, unknown: list[str]) -> list[str]:
    """Mask the personal data that a tool call would add to a memory file.

    A value that is already in the text being replaced may stay. Return the unknown placeholders if
    the call would erase such a value, so that the call is refused. Otherwise return [].
    """
    argument = "content" if call.name == "write_file" else "new"
    if not isinstance(text := call.input.get(argument), str):
        return unknown
    quoted = _values_in(str(call.input.get("old", "")))
    call.input[argument] = swap(text, lambda kind, value: value if value in quoted else f"<{kind}>")
    if _values_in(text) - quoted:
        log.warning("Personal data is not added to %s: a placeholder stands for it.", name)
    return unknown if quoted - _values_in(text) else []


def _start_outside_values(ctx: CallContext, call: ToolUseBlock) -> None:
    """If read_file would start inside a piece of personal data, move its `offset` to the start.

    Half of an e-mail address or a phone number would not be recognised, and so not be masked.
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
            # Mask before formatting, which can cut a phone number so short that it isn't noticed.
            record.args = mask_all(record.args)
            record.msg, record.args = mask(record.getMessage()), ()
        return record
