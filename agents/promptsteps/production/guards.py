"""Guards: checks in code that apply whatever the prompt says and whatever the model decides."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from promptsteps.agent import Act, Ask, CallContext, Middleware, Reason, ToolRegistry, tool_result
from promptsteps.production.words import has_word
from promptsteps.support.approval import with_real_path
from promptsteps.support.content import text_of
from promptsteps.support.errors import InputError, RunError

if TYPE_CHECKING:
    from anthropic.types import Message, ToolResultBlockParam, ToolUseBlock

log = logging.getLogger(__name__)

# These need no approval by default. `delegate` is safe because a sub-agent's calls are checked too.
HARMLESS = ("read_file", "load_skill", "delegate")
FILE_TOOLS = ("read_file", "write_file", "edit_file")
MAX_QUESTION_CHARS = 20_000
MAX_REPEATS = 3


class DeniedError(RunError):
    """Raised when a safety check stops the agent. `calls` lists the tool calls that it blocked."""

    def __init__(self, message: str, *calls: ToolUseBlock) -> None:
        super().__init__(message)
        self.calls = calls


def make_rules(
    registry: ToolRegistry, allow: Collection[str], ask: Collection[str], deny: Collection[str]
) -> dict[str, str]:
    """Map each tool to "allow", "ask" or "deny". If two rules name a tool, the stricter wins."""
    if unknown := {*allow, *ask, *deny} - registry.tools.keys():
        raise InputError(f"A rule names {min(unknown)}. The tools are {', '.join(registry.tools)}.")
    rules = {name: "allow" if name in HARMLESS else "ask" for name in registry.tools}
    for rule, names in [("allow", allow), ("ask", ask), ("deny", deny)]:
        rules |= dict.fromkeys(names, rule)
    if "write_file" in rules and "edit_file" not in {*allow, *ask, *deny}:
        # edit_file can create a file too, so by default it gets the same rule as write_file.
        rules["edit_file"] = rules["write_file"]
    return rules


@dataclass
class Permissions(Middleware):
    """Put this after any middleware that edits a call, or it could change once approved."""

    rules: Mapping[str, str]
    approve: Callable[[str, Mapping[str, object]], bool]

    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        rule = self.rules.get(call.name, "ask")
        if call.name not in ctx.agent.registry.tools or rule == "allow":
            return proceed(call)  # An unknown tool only gets the registry's error.
        if call.name in FILE_TOOLS:
            call.input = with_real_path(call.input, ctx.agent.context.workspace)
        if rule == "ask" and self.approve(call.name, call.input):
            return proceed(call)
        why = "it was not approved" if rule == "ask" else "a rule forbids it"
        log.warning("Did not run %s: %s.", call.name, why)
        return tool_result(call, f"Denied: {why}.", failed=True)


@dataclass
class TextChecks(Middleware):
    blocked: Collection[str] = ()

    def on_agent(self, ctx: CallContext, question: str, proceed: Ask) -> str:
        if len(question) > MAX_QUESTION_CHARS:
            raise InputError(f"The question is over {MAX_QUESTION_CHARS:,} characters. Shorten it.")
        if self._is_blocked(question):
            raise InputError("The question holds a blocked word. Reword it.")
        return proceed(question)

    def on_reasoning(self, ctx: CallContext, proceed: Reason) -> Message:
        response = proceed()
        texts = [text_of(response.content)]
        calls = [block for block in response.content if block.type == "tool_use"]
        texts += [str(value) for call in calls for value in call.input.values()]
        if any(map(self._is_blocked, texts)):
            why = "The reply held a blocked word, and was dropped. Reword the question."
            raise DeniedError(why, *calls)
        return response

    def _is_blocked(self, text: str) -> bool:
        return any(has_word(text, word) for word in self.blocked)


class RepeatStop(Middleware):
    def on_acting(self, ctx: CallContext, call: ToolUseBlock, proceed: Act) -> ToolResultBlockParam:
        last, times = ctx.state.get("last_call", (None, 0))
        times = times + 1 if last == (call.name, call.input) else 1
        if times > MAX_REPEATS:
            why = f"The model made the same call {times} times in a row. Reword the task."
            raise DeniedError(why, call)
        ctx.state["last_call"] = (call.name, dict(call.input)), times
        return proceed(call)
