import threading

import pytest

import teams
from fake_api import all_text, calls, last_text, results_of, says, system_of
from helpers import first_and_last, write
from promptsteps import RunError, subagents

NAMES = ["AGENTS", "TOOLS", "SOUL", "USER", "IDENTITY", "MEMORY"]
FILES = {f"{name}.md": f"<{name}>" for name in NAMES}
FILES["skills/s/SKILL.md"] = "---\ndescription: <SKILL>\n---\n"


def found_in(text):
    return [name for name in [*NAMES, "SKILL"] if f"<{name}>" in text]


@first_and_last("s11")
def test_the_three_modes(run, api, workspace, lesson):
    write(workspace, FILES)
    for mode in ("full", "minimal", "none"):
        run(lesson, "q", "--mode", mode)
    full, minimal, none = map(all_text, api.requests)
    assert (found_in(full), found_in(minimal)) == ([*NAMES, "SKILL"], ["AGENTS", "TOOLS"])
    assert "Current time" in minimal and str(workspace) in minimal
    assert none == "You are a coding assistant. Answer briefly.\nq"


@first_and_last("s11")
def test_a_sub_agent_starts_afresh_with_no_more_rights(run, api, workspace, lesson):
    write(workspace, FILES)
    api.script(
        calls("delegate", task="<task>"),
        calls("delegate", task="again"),
        calls("write_file", path="made", content="x"),
        says("<answer>"),
        says("done"),
    )
    assert run(lesson, "<question>").stdout == "done\n"
    _, child, nested, denied, parent = api.requests
    assert found_in(all_text(child)) == ["AGENTS", "TOOLS"]
    assert "<question>" not in all_text(child) and last_text(child).endswith("<task>")
    assert "delegate" not in str(child["tools"]) + system_of(child).rpartition("---")[2]
    assert results_of(nested)[0]["is_error"] and results_of(denied)[0]["is_error"]
    assert not (workspace / "made").exists()
    assert (len(parent["messages"]), results_of(parent)[0]["content"]) == (3, "<answer>")


@first_and_last("s11")
def test_a_sub_agent_has_its_own_limits(run, api, monkeypatch, lesson):
    steps = [calls("read_file", path=f"{n}") for n in range(8)]
    api.script(calls("delegate", task="t"), *steps, says("done"))
    assert run(lesson, "q").stdout == "done\n"
    assert "8 model calls" in results_of(api.requests[-1])[0]["content"]

    finished = threading.Event()
    monkeypatch.setattr(subagents, "SUB_SECONDS", 1)

    def reply(request):
        if last_text(request).endswith("<slow>"):
            finished.wait(60)
        return says("done")

    api.script(calls("delegate", task="<slow>"), reply)
    assert run(lesson, "q").stdout == "done\n"
    assert "time" in results_of(api.requests[-1])[0]["content"]
    finished.set()


def test_the_pipeline(agent, api):
    api.script(says("outline"), says("essay"))
    assert teams.pipeline(agent, "topic", ["Plan:", "Write:"]) == "essay"
    assert last_text(api.requests[1]).endswith("Write:\n\noutline")
    assert "topic" not in all_text(api.requests[1])


def test_the_writer_and_reviewer_stop(agent, api):
    api.script(says("first"), says("NOT APPROVED"), says("second"), says("APPROVED."), says("no"))
    assert teams.write_and_review(agent, "task") == "second"
    with pytest.raises(RunError, match="3 rounds"):
        teams.write_and_review(agent, "task")
    assert len(api.requests) == 4 + 6
