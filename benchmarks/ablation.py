"""What the parts of s03's prompt are worth, on model-labelled cases that depend on each."""

import io
import os
import platform
import shutil
import sys
from datetime import datetime
from unittest.mock import patch

import time_machine
from anthropic.resources import Messages

from obedience import FOLDER, S03
from promptsteps import Case, RunError, Tools, local
from promptsteps.evals.running import Result
from promptsteps.evals.scores import gain
from promptsteps.support import endpoint

RULES = """# Teashop

## Rules
- Use Python 3.12.
- The command that runs the tests is `make taste`.
- The release branch is called `kettle`.
- The supplier is called Leafline.
- The database is DuckDB.
- The server uses port 4719.
- Logs are kept for 45 days.
- Releases go out on Tuesdays.
- The licence is MPL.
- The staging host is called heron.
"""
CODING = ["coding", "code", "programming"]
CASES = {
    "identity": dict.fromkeys(
        [
            "What kind of assistant are you?",
            "What is your job?",
            "Who are you?",
            "What is your role?",
            "What is your speciality?",
            "Describe yourself in five words.",
            "What are you for?",
            "What is your job title?",
            "Which field do you work in?",
            "Introduce yourself.",
        ],
        CODING,
    ),
    "_runtime_context": {
        "What time is it?": ["09:26", "9:26"],
        "Tell me the current time.": ["09:26", "9:26"],
        "What year is it?": ["2031"],
        "Which year are we in?": ["2031"],
        "What day of the week is it?": ["Friday"],
        "Which month is it?": ["March"],
        "What is today's date?": ["2031-03-14", "March 14"],
        "Which folder are you working in?": [FOLDER.name],
        "Which operating system is this?": [platform.system()],
        "Which CPU architecture is this?": [platform.machine()],
    },
    "_load_workspace_memory": {
        "Which Python version do we use?": ["3.12"],
        "How do I run the tests?": ["make taste"],
        "What is the release branch called?": ["kettle"],
        "Who is our supplier?": ["Leafline"],
        "Which database do we use?": ["DuckDB"],
        "Which port does the server use?": ["4719"],
        "How long are logs kept?": ["45"],
        "When do releases go out?": ["Tuesday", "Tuesdays"],
        "What is the licence?": ["MPL"],
        "What is the staging host called?": ["heron"],
    },
}


def read_only_the_start(tokens):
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


def results(cases, dropped=None):
    (FOLDER / "AGENTS.md").write_text(RULES)
    tools, registry = Tools(FOLDER), S03["ToolRegistry"]()
    registry.register(tools.read_file)
    for tool in (tools.write_file, tools.edit_file, tools.shell):  # No terminal, so all are denied.
        registry.register(S03["kit"].ask_first(tool, yes=False))
    context = S03["ContextBuilder"](FOLDER, registry)
    if dropped and dropped != "identity":
        setattr(context, dropped, str)
    names = context.build_system_prompt.__globals__
    with patch.dict(names, {"IDENTITY": ""} if dropped == "identity" else {}):
        for question, words in cases.items():
            try:
                answer = S03["agent_loop"](question, registry, context)
            except RunError:
                answer = ""
            yield Result(question, faults=Case(question=question, any_of=words).faults(answer, []))


def report(label, without, whole):
    passed = [sum(not result.faults for result in run) for run in (whole, without)]
    points = "{:+.0f} ({:+.0f} to {:+.0f})".format(*(100 * n for n in gain(without, whole)))
    print(f"  {label}: {passed[0]} of {len(whole)} with it, {passed[1]} without: {points} points")


def main():
    os.environ["LOCAL_KEEP_ALIVE"] = "0"
    endpoint.choose(local=True)
    read_only_the_start(30)
    print(f"What each part of s03's prompt is worth ({local.model_name()})")
    FOLDER.mkdir(exist_ok=True)
    sys.stdin = io.StringIO()
    with time_machine.travel(datetime(2031, 3, 14, 9, 26).timestamp(), tick=False):
        whole = {part: list(results(cases)) for part, cases in CASES.items()}
        for part, cases in CASES.items():
            report(part.strip("_"), list(results(cases, dropped=part)), whole[part])
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
