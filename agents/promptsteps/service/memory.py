"""To each user, MEMORY.md and USER.md are files of their own, kept in the store."""

from dataclasses import dataclass
from typing import cast

from anthropic.types import ToolResultBlockParam, ToolUseBlock

from promptsteps.agent.middleware import Act, CallContext, Middleware
from promptsteps.errors import InputError
from promptsteps.production.masking import target_of
from promptsteps.production.personal_data import mask
from promptsteps.prompt.builders import Contribution, Request
from promptsteps.prompt.sections import Section
from promptsteps.prompt.workspace import file_section, memory_section
from promptsteps.saving import replace_once
from promptsteps.service.store import Record, Store
from promptsteps.tools import seen
from promptsteps.tools.registry import tool_result

_RECORD_NAMES = {"MEMORY.md": "", "USER.md": "USER.md"}


@dataclass
class OwnMemory(Middleware):
    store: Store
    masked: bool = True

    def memory(self, request: Request) -> Contribution:
        """The builder that puts both files in the prompt."""
        ctx, sections = cast(CallContext, request), []
        if text := self._record(ctx, "USER.md").value:
            sections.append(file_section("memory", "USER.md", "## USER.md", text, keep=40))
        if text := self._record(ctx, "MEMORY.md").value:
            sections.append(memory_section(text))
        return Contribution(append_system=sections)

    def on_system_prompt(self, ctx: CallContext, sections: list[Section]) -> list[Section]:
        return [section for section in sections if section.name != "bootstrap:USER.md"]

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        if not (name := _own_file(ctx, call)):
            return proceed(call)
        ctx.state["last_run"] = call.id  # This hook stands in for the tool.
        try:
            return tool_result(call, self._use(ctx, name, call))
        except (InputError, ValueError) as error:
            return tool_result(call, f"{type(error).__name__}: {error}", failed=True)

    def _use(self, ctx: CallContext, name: str, call: ToolUseBlock) -> str:
        """Do to a user's record what the called tool would do to a file."""
        record, readings = self._record(ctx, name), ctx.conversation.readings
        old = self._mask(record.value or "")
        if call.name == "read_file":
            offset = int(str(call.input.get("offset") or 0))
            return seen.show(readings, name, old, offset) or "(empty file)"
        if call.name == "edit_file":
            text = replace_once(old, _text(call, "old"), _text(call, "new"))
        else:
            seen.require_whole(readings, name, old)
            text = _text(call, "content")
        if not record.save(self._mask(text)):
            raise InputError(f"Not written: {name} has just changed. Read it again.")
        if seen.is_whole(readings, name, old):
            seen.wrote(readings, name, record.value)
        return "Saved."

    def _record(self, ctx: CallContext, name: str) -> Record:
        return Record(self.store, "memory", ctx.user, _RECORD_NAMES[name])

    def _mask(self, text: str) -> str:
        return mask(text) if self.masked else text


def _own_file(ctx: CallContext, call: ToolUseBlock) -> str | None:
    if call.name in ("read_file", "write_file", "edit_file") and (path := target_of(ctx, call)):
        for name in _RECORD_NAMES:
            shared = (ctx.agent.context.workspace / name).resolve()  # It may be a link.
            if (path.parent, path.name.lower()) == (shared.parent, shared.name.lower()):
                return name
    return None


def _text(call: ToolUseBlock, argument: str) -> str:
    if not isinstance(text := call.input.get(argument), str):
        raise InputError(f"Not written: give `{argument}` as text.")
    return text
