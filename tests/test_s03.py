import runpy
import shutil
from pathlib import Path

import pytest

from fake_api import Reply, calls, results_of, says, use
from helpers import every_lesson, write
from promptsteps import InputError, ToolRegistry, Tools, ask_first
from promptsteps.tooling.tutor import course


def test_the_four_sections_in_order(run, workspace):
    write(workspace, {"AGENTS.md": "Be kind.\n"})
    identity, runtime, memory, hint = run("s03", "--show-prompt").stdout.split("\n\n---\n\n")
    assert identity + "\n" == run("s02", "--show-prompt").stdout
    assert runtime.startswith("## Runtime Context\n")
    assert memory == "## Workspace Memory\n\nBe kind."
    assert "read_file, write_file, edit_file, shell" in hint


def test_the_hint_follows_the_registry(workspace):
    s03 = runpy.run_path(str(course.find_lesson("s03")))
    registry = s03["ToolRegistry"]()
    context = s03["ContextBuilder"](workspace, registry)
    assert context.build_system_prompt().count("---") == 1

    def brew() -> str:
        return "tea"

    registry.register(brew)
    assert "brew" in context.build_system_prompt()
    assert "read_file" not in context.build_system_prompt()


@every_lesson("s03", "s06")
def test_agents_md_wins_and_stderr_says_so(run, workspace, lesson):
    write(workspace, {"AGENTS.md": "first", "CLAUDE.md": "second"})
    result = run(lesson, "--show-prompt")
    assert "first" in result.stdout
    assert "second" not in result.stdout
    assert "Loaded AGENTS.md, passed over CLAUDE.md" in result.stderr


@pytest.fixture
def copied(api, workspace, tmp_path):
    """s03's names, from a copy of the script in another folder."""
    return runpy.run_path(shutil.copy(course.find_lesson("s03"), tmp_path))


def ask(copied, *tools):
    registry = copied["ToolRegistry"]()
    for tool in tools:
        registry.register(tool)
    return copied["agent_loop"]("q", registry, copied["ContextBuilder"](Path(), registry))


def test_called_as_a_function_it_overwrites_nothing(copied, api, workspace):
    write(workspace, {"f": "mine"})
    tools, guess = Tools(workspace), use("write_file", path="f", content="guess")
    api.script(Reply([use("read_file", path="f"), guess], "tool_use"), says("ok"))
    ask(copied, tools.read_file, tools.write_file)
    api.script(calls("write_file", path="f", content="guess"), says("ok"))
    ask(copied, tools.write_file)
    assert (workspace / "f").read_text() == "mine"


@pytest.mark.parametrize(("value", "text"), [(4, "4"), (["a"], "['a']"), ("", "(no output)")])
def test_whatever_a_tool_returns_becomes_text(copied, api, value, text):
    def count_words(text: str):
        return value

    api.script(calls("count_words", text="a b"), says("ok"))
    ask(copied, count_words)
    [result] = results_of(api.requests[1])
    assert (result["content"], result["is_error"]) == (text, False)


async def waits() -> str:
    return "never"


def yields():
    yield "never"


@pytest.mark.parametrize("tool", [waits, yields])
def test_a_tool_that_would_never_run_is_refused(copied, tool):
    for registry in (copied["ToolRegistry"](), ToolRegistry()):
        with pytest.raises(InputError, match="never run"):
            registry.register(tool)
    with pytest.raises(InputError, match="never run"):
        ask_first(tool, yes=True)


def test_an_approved_tool_takes_positional_arguments(workspace):
    ask_first(Tools(workspace).write_file, yes=True)("f", content="x")
    assert (workspace / "f").read_text() == "x"
    with pytest.raises(PermissionError):
        ask_first(Tools(workspace).edit_file, yes=False)("f", "x", "y")


def test_a_results_size_does_not_depend_on_earlier_requests(copied, api, workspace, monkeypatch):
    monkeypatch.setenv("CONTEXT_WINDOW", "4096")
    write(workspace, {"f": "tea " * 9000})
    read_file = Tools(workspace).read_file
    before = read_file("f")
    api.script(Reply([use("read_file", path="f") for _ in range(2)], "tool_use"), says("ok"))
    ask(copied, read_file)
    assert before == results_of(api.requests[1])[0]["content"] == read_file("f")
    assert len(before) < 4096
