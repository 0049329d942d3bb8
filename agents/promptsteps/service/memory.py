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
from promptsteps.service.store import Record, Store
from promptsteps.tools.registry import tool_result
from promptsteps.tools.results import page
from promptsteps.tools.saving import replace_once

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
        record = self._record(ctx, name)
        old = self._mask(record.value or "")
        # Each line that this question has read or written, and the step at which it first did.
        known: dict[str, int] = ctx.state.setdefault(f"lines of {name}", {})
        if call.name == "read_file":
            try:
                offset = int(str(call.input.get("offset") or 0))
                text = page(old[offset:], offset)
            except (InputError, ValueError) as error:
                return tool_result(call, f"{type(error).__name__}: {error}", failed=True)
            result = tool_result(call, text or "(empty file)")
        elif call.name == "edit_file":
            try:
                text = self._mask(replace_once(old, str(call.input["old"]), str(call.input["new"])))
            except (InputError, KeyError) as error:
                return tool_result(call, f"{type(error).__name__}: {error}", failed=True)
            if not record.save(text):
                return tool_result(call, f"Not saved: {name} has just changed.", failed=True)
            return tool_result(call, "Saved.")
        else:
            if not isinstance(content := call.input.get("content"), str):
                return tool_result(call, "Not saved. Give `content` as text.", failed=True)
            text = self._mask(content)
            # Another conversation may have added a line. Only one that has seen it may drop it.
            seen = {line for line, step in known.items() if step < ctx.step}
            if _lines(old) - _lines(text) - seen or not record.save(text):
                why = f"Not saved: {name} has lines that would be lost. Read it, then write again."
                return tool_result(call, why, failed=True)
            result = tool_result(call, "Saved.")
        for line in _lines(text):
            known.setdefault(line, ctx.step)
        return result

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


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()} - {""}
