"""What stderr tells a learner about a request, a tool call and a bug."""

import sys

import pytest

from fake_api import KEY, Reply, calls, fails, says, use
from helpers import ROOT, execute, first_and_last, write
from promptsteps import connect
from promptsteps.tooling.tutor import course


@first_and_last()
def test_verbose_shows_each_thing_once(run, api, workspace, lesson):
    write(workspace, {"a.txt": "apples " * 300 + f"\n{KEY}\x1b\nlast line"})
    api.script(calls("read_file", path="a.txt"), says("done"))
    result = run(lesson, "What is in it?", "-v")
    assert result.stdout == "done\n"
    for once in [
        "You are a coding assistant",
        "Read a text file in the workspace.",
        "What is in it?",
        'read_file {"path": "a.txt"}',
        "apples " * 299,
        "last line",
        "stop_reason=tool_use",
        "stop_reason=end_turn",
    ]:
        assert result.stderr.count(once) == 1, once
    assert result.stderr.count("output_tokens=5") == 2
    assert KEY not in result.stderr
    assert "\x1b" not in result.stderr


def test_verbose_follows_conversations_and_failures(run, api):
    api.script(says("one"), fails(400), says("three"))
    shown = run("s05", "--verbose", stdin="first\ndoomed\nthird\n/new\nfirst\n").stderr
    assert shown.count("You are a coding assistant") == shown.count("│ first") == 2
    assert shown.count("│ one") == shown.count("│ third") == shown.count("reply: HTTP 400") == 1
    assert '<note name="clock">' in shown


@first_and_last()
def test_each_call_is_followed_by_one_line_of_its_result(run, api, workspace, lesson):
    write(workspace, {"a.txt": f"{KEY}\n" + "apples\n" * 300})
    api.script(calls("read_file", path="a.txt"), calls("read_file", path="b.txt"), says("done"))
    lines = run(lesson, "q").stderr.splitlines()
    good, bad = (lines[n + 1] for n, line in enumerate(lines) if line.startswith("> read_file"))
    assert good.startswith("  [key] apples apples")
    assert len(good) < 110
    assert bad.startswith("  failed: ")
    assert "No such file" in bad


@first_and_last("s03")
def test_a_workspace_with_no_rules_is_named(run, workspace, lesson):
    assert f"No AGENTS.md or CLAUDE.md with any text in {workspace}\n" in run(lesson, "q").stderr
    write(workspace, {"CLAUDE.md": "A rule."})
    assert "No AGENTS.md" not in run(lesson, "q").stderr


@pytest.mark.parametrize(
    ("lesson", "right", "wrong", "code"),
    [
        ("s01", "system=SYSTEM,", "system=SYSTME,", 1),
        ("s03", "now = datetime.now().astimezone()", "now = Path('gone').read_text()", 1),
        ("s04", 'names = ", ".join(request.tools)', "names = 1 / 0", 0),
        ("s06", "UserContext(),", "UserContext(1),", 1),
    ],
)
@pytest.mark.slow
def test_a_learners_bug_points_at_their_line(api, workspace, lesson, right, wrong, code):
    source = course.find_lesson(lesson).read_text("utf-8")
    write(workspace, {"mine.py": source.replace(right, wrong)})
    line = source.partition(right)[0].count("\n") + 1
    result = execute([sys.executable, "mine.py", "q"])
    assert result.returncode == code
    assert (f'mine.py", line {line}' if code else f"mine.py line {line}") in result.stderr
    assert ("Traceback" in result.stderr) == bool(code)  # A builder that is skipped gets a warning.


def test_verbose_shows_a_reply_as_it_was_sent_and_then_each_mend(run, api):
    call = use("read_file") | {"input": '{"path": "a.txt"}'}
    api.script(Reply([call], "end_turn"), says("done"))
    shown = run("s01", "q", "-v").stderr
    assert shown.index("reply: stop_reason=end_turn") < shown.index("mended: stop_reason was end_t")
    assert shown.count("mended: ") == 2 and "reply: stop_reason=tool_use" not in shown
    assert api.requests[1]["messages"][1]["content"][1]["input"] == {"path": "a.txt"}


def test_a_reply_from_anthropics_own_host_is_not_mended(api, monkeypatch):
    """The client believes that it has the default host, and its requests go to loopback."""
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    api.script(Reply([use("read_file", path="a")], "end_turn"))
    client = connect().client.with_options(base_url=api.url)
    hello = [{"role": "user", "content": "q"}]
    assert client.messages.create(model="m", max_tokens=9, messages=hello).stop_reason == "end_turn"


@pytest.mark.slow
def test_what_connect_stands_for_with_a_key(api):
    assert execute([sys.executable, ROOT / "public/examples/plain_client.py"]).stdout == "ok\n"
    assert (api.keys, api.requests[0]["model"]) == ([f"Bearer {KEY}"], connect().model)
