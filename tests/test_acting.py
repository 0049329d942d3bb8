"""Writes and commands, in every lesson that has them."""

import pytest

from fake_api import KEY, Reply, calls, results_of, says, use
from helpers import assert_failed, at_a_terminal, command, every_copy, every_lesson, first_and_last
from promptsteps.support import process

ACTIONS = [calls("write_file", path="made", content="x"), calls("shell", command="echo x > made")]


@every_lesson("s02")
@pytest.mark.parametrize("action", ACTIONS)
def test_an_action_needs_approval(run, api, workspace, lesson, action):
    api.script(action, says("done"), action, says("done"))
    assert "--yes" in run(lesson, "q", stdin="y\n").stderr
    assert results_of(api.requests[1])[0]["is_error"]
    assert not (workspace / "made").exists()
    assert run(lesson, "q", "--yes").returncode == 0
    assert (workspace / "made").read_text().strip() == "x"


@every_lesson("s02")
def test_an_edit_needs_approval(run, api, workspace, lesson):
    (workspace / "a").write_text("one two")
    api.script(*[calls("edit_file", path="a", old="two", new="2"), says("done")] * 2)
    for options, text in [([], "one two"), (["--yes"], "one 2")]:
        run(lesson, "q", *options)
        assert (workspace / "a").read_text() == text


@first_and_last("s02")
@pytest.mark.slow
def test_the_approval_prompt_hides_nothing(api, workspace, lesson):
    sly = "touch no # \r\x1b[2K\u202e\u200b\u3164" + "x" * 300 + "\n# the end"
    api.script(calls("shell", command=sly), calls("shell", command="touch yes"), says("finished"))
    with at_a_terminal(command(lesson, "q")) as screen:
        shown = screen.until("[y/N]").partition("command:")[2]
        screen.type("")
        screen.until("[y/N]")
        screen.type("y")
        screen.until("finished")
    assert "touch no # \\r\\x1b[2K\\u202e\\u200b\\u3164" + "x" * 300 in shown
    assert "# the end" in shown
    assert [path.name for path in workspace.iterdir()] == ["yes"]


@every_copy("s02")
def test_a_call_that_was_cut_off_does_not_run(run, api, workspace, lesson):
    api.script(Reply([use("write_file", path="made", content="hal")], "max_tokens"))
    assert_failed(run(lesson, "q", "--yes"), 1, "cut off")
    assert not (workspace / "made").exists()


@every_copy("s02")
def test_schemas_come_from_type_hints_and_docstrings(run, api, lesson):
    run(lesson, "q")
    tool = next(tool for tool in api.requests[0]["tools"] if tool["name"] == "write_file")
    assert tool["description"] == "Create a new text file in the workspace."
    assert tool["input_schema"]["required"] == ["path", "content"]
    assert tool["input_schema"]["properties"]["content"]["type"] == "string"


@first_and_last("s02")
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cat; echo after", "after\n"),
        (r"printf 'a\377b'", "a\ufffdb"),
        ("echo oops >&2; exit 3", "[exit code 3]\noops\n"),
        ('echo "key=$ANTHROPIC_API_KEY"', "key=\n"),
    ],
)
def test_what_a_command_returns(run, api, lesson, line, expected):
    api.script(calls("shell", command=line), says("done"))
    run(lesson, "q", "--yes", stdin="not for the command\n")
    assert results_of(api.requests[1])[0]["content"] == expected
    assert KEY not in str(api.requests)


@first_and_last("s02")
def test_a_command_that_hangs_or_floods(run, api, monkeypatch, lesson):
    monkeypatch.setattr(process, "MAX_COMMAND_SECONDS", 0.2)
    api.script(calls("shell", command="yes"), says("done"))
    assert run(lesson, "q", "--yes").stdout == "done\n"
    [result] = results_of(api.requests[1])
    assert result["is_error"]
    assert "Timed out" in result["content"]
    assert 29_900 < len(result["content"]) <= 30_000
