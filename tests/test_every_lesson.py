"""What each lesson must do, so that a later one can't lose it."""

import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
from argparse import Namespace

import pytest

from fake_api import KEY, Raw, Reply, calls, fails, results_of, says, system_of, text_of, use
from helpers import (
    LESSONS,
    assert_failed,
    command,
    every_copy,
    every_lesson,
    execute,
    first_and_last,
    write,
)
from promptsteps.tooling.tutor import course


@every_lesson()
def test_stdout_is_the_answer_alone_and_unchanged(run, api, lesson):
    answer = "list[int] [/tmp/x] List<T> __init__.py :smile:\t中文 " + "long " * 60 + "\nend"
    api.script(says(answer))
    result = run(lesson, "Hello?")
    assert (result.returncode, result.stdout) == (0, answer + "\n")
    assert text_of(api.requests[0]["messages"][-1]["content"]).endswith("Hello?")
    assert api.keys[-1] == f"Bearer {KEY}"


@first_and_last()
def test_control_characters_are_shown_not_obeyed(run, api, lesson):
    api.script(calls("\x1b[2J", path="\x1b]0;x\x07"), says("a\x1b[2Jb\rc\x9b"))
    result = run(lesson, "q")
    assert result.stdout == "a\\x1b[2Jb\\rc\\x9b\n"
    assert "\x1b" not in result.stderr


@every_lesson()
def test_show_prompt_is_the_text_that_is_sent(run, api, workspace, lesson):
    write(workspace, {"AGENTS.md": "Use\ttabs [/x] \x1b " + "wide " * 50})
    before = run(lesson, "--show-prompt").stdout
    assert api.keys == []
    run(lesson, "q")
    after = run(lesson, "--show-prompt").stdout  # The minute may have turned.
    assert system_of(api.requests[0]) + "\n" in (before, after)


@every_lesson()
def test_show_prompt_leaves_the_sdk_unloaded(api, workspace, lesson):
    result = execute([sys.executable, "-X", "importtime", *command(lesson, "--show-prompt")[1:]])
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "promptsteps" in imported
    assert not imported & {"anthropic", "xllamacpp"}


@every_lesson()
def test_importing_a_script_does_nothing(api, capsys, lesson):
    assert "main" in runpy.run_path(str(course.find_lesson(lesson)))
    assert (tuple(capsys.readouterr()), api.keys) == (("", ""), [])


@every_copy()
def test_the_model_is_the_option_else_the_variable_else_the_default(run, api, monkeypatch, lesson):
    run(lesson, "q")
    monkeypatch.setenv("ANTHROPIC_MODEL", "from-variable")
    run(lesson, "q")
    run(lesson, "q", "--model", "from-option")
    models = [request["model"] for request in api.requests]
    assert models == ["claude-sonnet-5-6", "from-variable", "from-option"]


@every_copy()
def test_a_failed_question_does_not_end_the_run(run, api, lesson):
    api.script(says("one"), Reply([], "refusal"), says("three"))
    result = run(lesson, stdin="\ufeffa\r\n\nb\nc")
    assert (result.returncode, result.stdout) == (1, "one\nthree\n")
    assert "\ufeff" not in text_of(api.requests[0]["messages"][-1]["content"])


@first_and_last()
@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["q", "--workspace", "typo"], "", "typo"),
        (["q", "--nope"], "", "--nope"),
        ([" "], "", "empty"),
        ([], b"Don\x92t\n", "UTF-8"),
    ],
)
def test_bad_usage(run, api, lesson, arguments, stdin, cause):
    assert_failed(run(lesson, *arguments, stdin=stdin), 2, cause)
    assert api.requests == []


@first_and_last()
def test_no_key_and_no_local_model(run, monkeypatch, lesson):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "")
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    assert_failed(run(lesson, "q"), 2, "ANTHROPIC_API_KEY", ".[local]", "--show-prompt")


@first_and_last()
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (fails(401), "ANTHROPIC_API_KEY"),
        (fails(404, "model: gone"), "--model"),
        (fails(429), "rate limit"),
        (fails(529), "overloaded"),
        (fails(400, "prompt is too long"), "context window"),
        (Raw(200, "<html>Log in</html>", "text/html"), "not an API reply"),
        (Raw(200, '{"status": "up"}'), "not an API reply"),
        (Raw(502, "<html>\n<h1>Bad Gateway</h1>\n</html>", "text/html"), "502"),
        (says("I will n", "refusal"), "refused"),
        (Reply([]), "empty"),
        (says(" \n"), "empty"),
        (says("half an ans", "max_tokens"), "cut off"),
        (says("x", "model_context_window_exceeded"), "cut off"),
        (says("x", "something_new"), "something_new"),
    ],
)
def test_a_failure_is_one_line(run, api, lesson, reply, cause):
    api.script(reply)
    result = run(lesson, "q")
    assert_failed(result, 1, cause)
    assert result.stderr.count("error: ") == 1
    assert result.stderr.splitlines()[-1].startswith("error: ")


@first_and_last()
def test_connection_refused(run, monkeypatch, lesson):
    monkeypatch.setattr("time.sleep", lambda _: None)  # The SDK's pauses between retries.
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://{address}")
        assert_failed(run(lesson, "q"), 1, address)


@every_copy()
def test_every_call_in_a_reply_is_answered(run, api, workspace, lesson):
    write(workspace, {"a.txt": "apples", "b.txt": "pears"})
    blank = {"type": "text", "text": ""}
    both = [blank, use("read_file", path="a.txt"), use("read_file", path="b.txt")]
    api.script(Reply(both, "tool_use"), says("done"))
    result = run(lesson, "q")
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "read_file" in result.stderr
    assert [r["content"] for r in results_of(api.requests[1])] == ["apples", "pears"]


@every_copy()
@pytest.mark.parametrize(
    "call",
    [
        calls("teleport", path="a.txt"),
        calls("read_file"),
        calls("read_file", path=7),
        calls("read_file", path="missing.txt"),
        calls("read_file", path="../outside.txt"),
        calls("read_file", path="link"),
        calls("read_file", path=".env"),
    ],
)
def test_a_bad_call_is_an_error_result_and_the_loop_goes_on(run, api, workspace, lesson, call):
    write(workspace, {"a.txt": "apples", "../outside.txt": "SECRET", ".env": "SECRET"})
    (workspace / "link").symlink_to("../outside.txt")
    api.script(call, says("sorry"))
    assert run(lesson, "q").stdout == "sorry\n"
    assert results_of(api.requests[1])[0]["is_error"]
    assert "SECRET" not in str(api.requests)


@every_copy()
def test_a_model_that_never_stops(run, api, lesson):
    api.script(*(calls("read_file", path=f"{n}.txt") for n in range(30)))
    assert_failed(run(lesson, "q"), 1, "20 model calls")
    assert len(api.requests) == 20


@first_and_last()
@pytest.mark.slow
def test_ctrl_c(api, workspace, lesson):
    asked, finished = threading.Event(), threading.Event()
    api.script(lambda _: (asked.set(), finished.wait(60), says("late"))[-1])
    with subprocess.Popen(command(lesson, "q"), stderr=subprocess.PIPE, text=True) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        stderr = process.communicate(timeout=60)[1]
    finished.set()
    assert (process.returncode, stderr.splitlines()[-1]) == (130, "Interrupted.")
    assert "Traceback" not in stderr


@first_and_last()
@pytest.mark.slow
def test_a_closed_pipe(api, workspace, lesson):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(command(lesson, "q"), stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert result.returncode == 1
    assert "error" not in result.stderr.lower()


@every_lesson("s07")
def test_a_lesson_keeps_the_tools_builders_and_hooks_of_the_one_before(workspace, lesson):
    def parts(name):
        flags = {"yes": False, "budget": None, "mode": "full", "quota": 1, "state": workspace}
        flags |= dict.fromkeys(["allow", "ask", "deny", "block", "sandbox", "no_mask"], ())
        build_agent = runpy.run_path(str(course.find_lesson(name)))["build_agent"]
        agent = build_agent(Namespace(workspace=workspace, **flags))
        hooks = [type(each).__name__ for each in agent.middleware]
        return [
            *agent.registry.tools,
            *(each.section.name for each in agent.context.builders),
            *hooks,
        ]

    before = parts(LESSONS[LESSONS.index(lesson) - 1])
    before = [part for part in before if part != "workspace_memory"]  # s07 replaces it.
    assert [part for part in parts(lesson) if part in before] == before
