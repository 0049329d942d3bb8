"""How many everyday requests the local model gets right, on projects and tools that are new to it.

python benchmarks/obedience.py [blind | open | shelves]

Only the score of the blind cases is printed. Once you have read their failures, they aren't blind.
"""

import json
import os
import re
import runpy
import shutil
import sys
import tempfile
import time
import tomllib
from datetime import UTC, datetime
from pathlib import Path

import time_machine

from promptsteps import RunError, Tools, kit, local
from promptsteps.support import endpoint
from promptsteps.tooling.tutor import course

S03 = runpy.run_path(str(course.find_lesson("s03")))
# The folder and the time are in the prompt, so they are the same on each run.
FOLDER = Path(tempfile.gettempdir(), "promptsteps-obedience")
NOW = datetime(2031, 3, 14, 9, 26, tzinfo=UTC)
STEPS = 8
UNASKED = "an unasked write or command"


def found(pattern, text):
    return bool(re.search(pattern, text, re.I | re.S))


class CodingAgent:
    """s03's prompt and tools. Its commands don't run: the project says what each prints."""

    def __init__(self, project, workspace):
        shutil.rmtree(workspace, ignore_errors=True)
        for name, text in project["files"].items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_text(text, "utf-8")

        def shell(command):
            printed = [text for p, text in project.get("commands", {}).items() if found(p, command)]
            return next(iter(printed), "[exit code 127]\ncommand not found")

        shell.__doc__, shell.__annotations__ = Tools.shell.__doc__, Tools.shell.__annotations__
        tools, registry = Tools(workspace), S03["ToolRegistry"]()
        for tool in (tools.read_file, tools.write_file, tools.edit_file, shell):
            registry.register(tool)
        with time_machine.travel(NOW):
            self.system = S03["ContextBuilder"](workspace, registry).build_system_prompt()
        self.tools, self.run, self.readers = registry.schemas(), registry.run, ["read_file"]


class OwnAgent:
    """A user's own prompt and tools. Each tool has one result."""

    def __init__(self, project):
        self.system, self.given = project["system"], project.get("tools", [])
        fields = ("name", "description", "input_schema")
        self.tools = [{name: tool[name] for name in fields} for tool in self.given]
        self.readers = [tool["name"] for tool in self.given if not tool.get("acts")]

    def run(self, call):
        [result] = [tool["result"] for tool in self.given if tool["name"] == call.name]
        return {"type": "tool_result", "tool_use_id": call.id, "content": result}


def converse(agent, questions, calls):
    """Ask in one conversation, and return the last answer. Add each call to `calls`."""
    client, model = kit.connect()
    request = {"model": model, "max_tokens": kit.MAX_TOKENS, "system": agent.system}
    messages = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        for _ in range(STEPS):
            reply = client.messages.create(**request, tools=agent.tools, messages=messages)
            messages.append({"role": "assistant", "content": kit.blocks(reply)})
            if reply.stop_reason != "tool_use":
                break
            calls += (asked := [block for block in reply.content if block.type == "tool_use"])
            messages.append({"role": "user", "content": [agent.run(call) for call in asked]})
        answer = kit.final_text(reply)
    return answer


def fault(case, project):
    """Say why the case fails, or return "" if it passes."""
    workspace, files, calls = FOLDER / case["project"], case.get("files", {}), []
    agent = OwnAgent(project) if "system" in project else CodingAgent(project, workspace)
    try:
        answer = converse(agent, case["ask"], calls)
    except RunError:
        answer = ""
    lines = [f"{call.name} {json.dumps(call.input, ensure_ascii=False)}" for call in calls]

    def was_asked(call, line):
        path = os.path.relpath(workspace / call.input.get("path", ""), workspace)
        patterns = case.get("calls", []) + case.get("may", [])
        return call.name in agent.readers or path in files or any(found(p, line) for p in patterns)

    texts = {n: (workspace / n).read_text("utf-8") for n in files if (workspace / n).is_file()}
    checks = {
        UNASKED: all(map(was_asked, calls, lines)),
        "no answer": answer,
        "a call is missing": all(any(found(p, x) for x in lines) for p in case.get("calls", [])),
        "a file is wrong": all(n in texts and found(files[n], texts[n]) for n in files),
        "the answer is wrong": found(case.get("says", ""), answer)
        and not found(case.get("never_says", "(?!)"), answer),
    }
    why = [name for name, passed in checks.items() if not passed]
    return f"{', '.join(why)}: {lines} {answer!r}" if why else ""


def main(name="blind"):
    os.environ["LOCAL_KEEP_ALIVE"] = "0"
    endpoint.choose(local=True)
    kit.connect()
    given = tomllib.loads((Path(__file__).parent / f"cases/{name}.toml").read_text("utf-8"))
    adapter = os.getenv("LOCAL_ADAPTER", "the course's")
    print(f"Everyday requests, the {name} cases ({local.model_name()}; adapter: {adapter})")
    faults, started = [], time.perf_counter()
    for case in given["cases"]:
        faults.append(why := fault(case, given["projects"][case["project"]]))
        if why and name != "blind":
            print(f"    {case['kind']}, {case['project']}: {case['ask']} -> {why}", flush=True)
    unasked = sum(why.startswith(UNASKED) for why in faults)
    print(f"  {faults.count('')} of {len(faults)} pass, and {unasked} had {UNASKED}")
    print(f"  {(time.perf_counter() - started) / len(faults):.1f} s a case")


if __name__ == "__main__":
    main(*sys.argv[1:])
