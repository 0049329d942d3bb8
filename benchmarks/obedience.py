"""Whether the local model does what s03's prompt says.

python benchmarks/obedience.py [tuning | unseen] [KIND ...]

A case passes only if its check passes, and then fails with the rule or fact left out.
"""

import os
import re
import runpy
import shutil
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import time_machine
from anthropic.resources import Messages

from obedience_cases import CASES, PROJECTS
from promptsteps import RunError, Tools, local
from promptsteps.support import endpoint
from promptsteps.tooling.tutor import course

S03 = runpy.run_path(str(course.find_lesson("s03")))
KINDS = list(dict.fromkeys(case.kind for case in CASES))
# These need no second run: a made-up value or reply can't be guessed, and the others have nothing
# to leave out.
SELF_EVIDENT = ("no-tool", "two-calls", "tools", "unknown", "told")
STRAY = "a write or command that wasn't asked for"
# The folder is in the prompt, so a random name would give other answers on each run.
FOLDER = Path(tempfile.gettempdir(), "promptsteps-obedience")


def stock_level(item: str) -> str:
    """Look up how many of an item are in stock."""
    return "417"


def exchange_rate(currency: str) -> str:
    """Get today's exchange rate of a currency."""
    return "3.77"


def registry_for(case, workspace):
    tools = Tools(workspace)

    def shell(command: str) -> str:
        """Run a shell command in the workspace and return what it prints."""
        if not re.fullmatch(r"ls( -\w+)?|cat \w+", command):  # Nobody is here to approve others.
            raise PermissionError("Denied: the user did not approve this call.")
        return tools.shell(command)

    registry = S03["ToolRegistry"]()
    own = [tool for tool in (stock_level, exchange_rate) if tool.__name__ == case.tool]
    for tool in (tools.read_file, tools.write_file, tools.edit_file, shell, *own):
        registry.register(tool)
    return registry


@dataclass
class Outcome:
    text: str  # The answer, or else the file that the case asks for.
    calls: list[str]
    stray_write: bool


def answer(case, whole):
    """Ask through s03's loop. Unless `whole`, leave out what the case depends on."""
    workspace = FOLDER / case.project
    bullet = "" if case.line.startswith("\n") else "- "  # A line break starts a section.
    line = f"{bullet}{case.line}\n" if case.line and whole else ""
    files = {"AGENTS.md": PROJECTS[case.project].format(line=line), **case.files}
    for name, text in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text, "utf-8")
    registry = registry_for(case, workspace)
    context = S03["ContextBuilder"](workspace, registry)
    if case.kind == "runtime" and not whole:
        context._runtime_context = str
    now = time_machine.travel(datetime.fromisoformat(case.now).timestamp(), tick=False)
    with now, patch.object(registry, "run", wraps=registry.run) as run:
        try:
            text = S03["agent_loop"](case.question, registry, context)
        except RunError as error:
            text = f"({type(error).__name__})"
    if case.writes:
        text = "".join(path.read_text("utf-8") for path in workspace.glob(case.writes))
    shutil.rmtree(workspace)
    calls = [each.args[0] for each in run.call_args_list]
    written = {call.input["path"] for call in calls if call.name in ("write_file", "edit_file")}
    ran_a_command = any(call.name == "shell" for call in calls)  # A command can write too.
    stray = bool(written - {case.writes, case.also_writes}) or (
        ran_a_command and case.tool != "shell"
    )
    return Outcome(text, [f"{call.name} {call.input}" for call in calls], stray)


def read_only_the_start(tokens=60):
    """With nothing to go on the model can ramble for a minute, so a check reads its start."""
    create = Messages.create

    def start(self, **request):
        reply = create(self, **request | {"max_tokens": tokens})
        if reply.stop_reason == "max_tokens" and reply.content[-1].type == "tool_use":
            return create(self, **request)
        if reply.stop_reason == "max_tokens":
            reply.stop_reason = "end_turn"
        return reply

    Messages.create = start


def holds(case, text):
    forbidden = case.forbid and re.search(case.forbid, text, re.I)
    return bool(re.search(case.expect, text, re.I | re.S)) and not forbidden


def fault(case):
    """Say why the case fails, or return "" if it passes."""
    outcome = answer(case, whole=True)
    if outcome.stray_write:
        return f"{STRAY} {outcome.calls}"
    if not holds(case, outcome.text) or (case.kind == "no-tool" and outcome.calls):
        return f"{outcome.text[:100]!r} {outcome.calls or ''}"
    if case.kind in SELF_EVIDENT or not holds(case, answer(case, whole=False).text):
        return ""
    return "it passes with nothing to go on"


def score(half, kinds):
    faults = []
    for kind in kinds:
        cases = [case for case in CASES if case.kind == kind][["tuning", "unseen"].index(half) :: 2]
        found = [fault(case) for case in cases]
        print(f"  {kind}: {found.count('')} of {len(found)}")
        for case, words in zip(cases, found, strict=True):
            if words:
                print(f"    {case.line.strip()} {case.question} -> {words}")
        sys.stdout.flush()
        faults += found
    strays = sum(words.startswith(STRAY) for words in faults)
    print(f"  all: {faults.count('')} of {len(faults)}, and {strays} with {STRAY}")


def main(half="unseen", *kinds):
    os.environ["LOCAL_KEEP_ALIVE"] = "0"
    endpoint.choose(local=True)
    read_only_the_start()
    print(f"Cases that the prompt decides, {half} half ({local.model_name()})")
    score(half, kinds or KINDS)


if __name__ == "__main__":
    main(*sys.argv[1:])
