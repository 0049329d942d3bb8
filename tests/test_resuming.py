"""A conversation that outlasts its program: in agent.py, and in the page "Build your own"."""

import ast
import json
import re
import signal
import sqlite3
from contextlib import ExitStack, closing
from itertools import count, islice
from pathlib import Path
from threading import Event, main_thread
from unittest.mock import patch

import pytest

import promptsteps
from fake_api import Reply, all_text, calls, fails, results_of, says, system_of, use
from helpers import ONE_FILE, ROOT, assert_failed, command, execute, full_disk, write
from promptsteps import Conversation, InputError, add_skills

REFUNDS = ROOT / "public/examples/refund_agent.py"
SAVED = "--conversation", "talk.json"
both = pytest.mark.parametrize("program", [ONE_FILE, REFUNDS], ids=lambda file: file.stem)


def without_marks(messages):
    return json.dumps(messages).replace(', "cache_control": {"type": "ephemeral"}', "")


@pytest.mark.parametrize("source", [ONE_FILE, ROOT / "agents/s06_middleware.py"])
def test_the_past_is_kept_and_an_edit_arrives_as_a_note(run, api, workspace, source):
    program = workspace / "program.py"
    program.write_text(source.read_text().replace("(__doc__, ", '(__doc__, "--conversation", '))
    for rule in ["<old>", "<new>", "<new>", ""]:
        write(workspace, {"AGENTS.md": rule})
        assert run(program, "q", *SAVED).stdout == "ok\n"
    first, second, third, last = api.requests
    assert "<old>" in system_of(first) == system_of(last) and first["tools"] == last["tools"]
    assert without_marks(last["messages"][:5]) == without_marks(third["messages"])
    assert "<new>" in str(second["messages"][-1]) and all_text(last).count("<new>") == 1
    assert "no longer applies" in str(last["messages"][-1])
    assert (workspace / "talk.json").stat().st_mode & 0o077 == 0


@both
def test_a_failed_question_is_left_out_and_the_next_goes_on(run, api, program):
    api.script(says("one"), calls("nope"), fails(400), says("three"))
    result = run(program, stdin="<1>\n<2>\n<3>\n")
    assert (result.returncode, result.stdout) == (1, "one\nthree\n")
    assert [n in all_text(api.requests[-1]) for n in ("<1>", "<2>", "<3>")] == [True, False, True]


@both
@pytest.mark.parametrize("text", ["# My notes", "[]", '{"format": 1, "value": {"messages": 3}}'])
def test_another_file_is_never_overwritten(run, api, workspace, program, text):
    write(workspace, {"talk.json": text})
    assert_failed(run(program, "q", *SAVED), 1 if program == ONE_FILE else 2, "not a saved")
    assert ((workspace / "talk.json").read_text(), api.requests) == (text, [])


@pytest.mark.parametrize(
    ("program", "line", "tool"),
    [
        (ONE_FILE, "tools.read_file,", "read_file"),
        (REFUNDS, "registry.register(look_up_order)", "look_up_order"),
    ],
)
def test_a_tool_that_is_added_later_is_not_announced(run, api, workspace, program, line, tool):
    older = program.read_text().replace(line, "")
    write(workspace, {"old.py": older, "talk.json": "", "refunds/prompt.md": "A clerk."})
    run(workspace / "old.py", "q", *SAVED)
    result = run(program, "q", *SAVED)
    assert "new conversation" in result.stderr and "/new" not in result.stderr
    assert len(api.requests[-1]["messages"]) == 3 and tool not in json.dumps(api.requests[-1])


def test_nor_are_skills_that_are_added_later(agent, api, workspace):
    write(workspace, {"skills/s/SKILL.md": "---\ndescription: D\n---\nBody"})
    agent.ask("q", chat := Conversation())
    agent.registry.register(add_skills(agent.context))
    agent.ask("q", chat)
    assert "load_skill" not in json.dumps(api.requests[-1])


def test_save_and_load(agent, api, workspace):
    write(workspace, {"a.txt": "茶"})
    api.script(calls("read_file", path="a.txt"), says("ok"))
    agent.ask("q", chat := Conversation("mei", "owner"))
    chat.save("talk.json")
    with full_disk(), pytest.raises(InputError):
        Conversation().save("talk.json")
    assert Conversation.load("talk.json") == chat


def test_new_leaves_the_saved_conversation_alone(run, workspace):
    run(REFUNDS, *SAVED, stdin="<kept>\n/new\n<other>\n")
    saved = (workspace / "talk.json").read_text()
    assert ("<kept>" in saved, "<other>" in saved) == (True, False)


@pytest.fixture(autouse=True)
def ledger(monkeypatch, tmp_path):
    """Keep the clerk's database, which lies beside its script, out of the checkout."""

    def connect(path, *args, real=sqlite3.connect, **options):
        is_it = path == REFUNDS.with_name("refunds.db")
        return real(tmp_path / "refunds.db" if is_it else path, *args, **options)

    monkeypatch.setattr(sqlite3, "connect", connect)
    return tmp_path / "refunds.db"


def test_the_pages_program_asks_first_and_refunds_once(run, api, ledger, monkeypatch):
    for number, options in enumerate([[], ["--yes"], ["--yes"]]):
        Path(str(number)).mkdir()
        monkeypatch.chdir(str(number))
        api.script(calls("refund_order", order=1042), says("ok"))
        run(REFUNDS, "q", *options)
    denied, done, again = (results_of(request)[0]["content"] for request in api.requests[1::2])
    assert "Denied" in denied and "now refunded" in done and "earlier" in again
    with closing(sqlite3.connect(ledger)) as db:
        assert db.execute("SELECT * FROM refunds").fetchall() == [(1042,)]


def test_the_pages_program_sends_only_the_parts_that_it_names(run, api, workspace):
    write(workspace, {"AGENTS.md": "Use tabs.", "EXPERIENCE.md": "- A refund can fail."})
    run(REFUNDS, "Why did my refund fail?")
    [request] = api.requests
    assert system_of(request) == (REFUNDS.parent / "refunds/prompt.md").read_text().strip()
    assert "<note" not in all_text(request)


def test_it_uses_public_names_only():
    nodes = [n for n in ast.parse(REFUNDS.read_text()).body if isinstance(n, ast.ImportFrom)]
    [ours] = [node for node in nodes if node.module.startswith("promptsteps")]
    assert {each.name for each in ours.names} <= set(promptsteps.__all__)


@both
@pytest.mark.slow
def test_a_second_terminal_is_refused_while_the_first_waits(run, api, workspace, program):
    second = []
    api.script(lambda _: second.append(execute(command(program, "<B>", *SAVED))) or says("ok"))
    assert run(program, "<A>", *SAVED).stdout == "ok\n"
    assert_failed(second[0], 1 if program == ONE_FILE else 2, "talk.json", "nother run")
    assert "<A>" in (workspace / "talk.json").read_text() and len(api.requests) == 1


ACTS = {ONE_FILE: calls("shell", command="echo 1042"), REFUNDS: calls("refund_order", order=1042)}


@both
@pytest.mark.parametrize("ctrl_c", [False, True])
def test_a_later_process_is_told_which_calls_ran(run, api, program, ctrl_c):
    ended = Event()

    def fail(_):
        if ctrl_c:  # Hold the reply back, or it might arrive before the signal does.
            signal.pthread_kill(main_thread().ident, signal.SIGINT)
            ended.wait(60)
        return fails(400)

    api.script(ACTS[program], fail, says("ok"))
    assert run(program, "<failed>", "--yes", *SAVED).returncode == (130 if ctrl_c else 1)
    ended.set()
    run(program, "Go on.", *SAVED)
    told = all_text(api.requests[-1])
    assert "1042" in told and "<failed>" not in told


@both
def test_thinking_that_another_model_signed_is_dropped_once(run, api, workspace, program):
    api.script(ACTS[program], says("ok"))
    run(program, "q", "--yes", *SAVED)
    saved = workspace / "talk.json"
    saved.write_text(re.sub("[0-9a-f]{64}", "local", saved.read_text()))
    assert [run(program, "q", *SAVED).stdout for _ in range(2)] == ["ok\n"] * 2
    assert len(api.requests) == 5 and "local" not in str(api.requests[-1]["messages"])
    api.rejected.clear()


@pytest.mark.parametrize(
    ("maker", "reader", "name"), [(ONE_FILE, REFUNDS, "agent.py"), (REFUNDS, ONE_FILE, "package")]
)
def test_the_other_programs_file_names_its_maker(run, maker, reader, name):
    run(maker, "q", *SAVED)
    assert name in run(reader, "q", *SAVED).stderr.partition("error: ")[2]


@both
def test_on_a_full_disk_the_answer_comes_before_the_error(run, api, program):
    with ExitStack() as disk:
        full = patch.object(Path, "replace", no_room)
        api.script(lambda _: disk.enter_context(full) and says("ok"))
        result = run(program, "q", *SAVED)
    assert (result.stdout, "No space" in result.stderr, result.returncode > 0) == ("ok\n", 1, 1)


def no_room(*_):
    raise OSError(28, "No space left on device")


def test_a_failed_sub_agent_tells_its_parent_what_ran(run, api, workspace):
    write_it = calls("write_file", path="made", content="x")
    api.script(calls("delegate", task="t"), write_it, fails(400), says("ok"))
    run("s11", "q", "--yes")
    assert "Wrote 1 characters to made" in results_of(api.requests[-1])[0]["content"]


@pytest.fixture(params=[ONE_FILE, ROOT / "agents/s06_middleware.py"], ids=["agent.py", "package"])
def coder(request, workspace):
    source = request.param.read_text().replace("(__doc__, ", '(__doc__, "--conversation", ')
    write(workspace, {"../coder.py": source})
    return workspace.parent / "coder.py"


@pytest.mark.parametrize(("word", "at_once"), [("tea, ", 1), ("乌龙茶，好", 1), ("tea, ", 60)])
def test_a_question_that_overflowed_leaves_room_for_the_next(
    run, api, monkeypatch, coder, word, at_once
):
    monkeypatch.setenv("CONTEXT_WINDOW", "4096")
    writes = (use("write_file", content=word * 240, path=f"f{n}.txt") for n in count())
    api.script(lambda _: Reply(list(islice(writes, at_once)), "tool_use"))
    assert_failed(run(coder, "Write.", "--yes", *SAVED), 1, "4,096")
    api.script(says("hi"))
    assert run(coder, "hello", *SAVED).stdout == "hi\n"
    assert f"f{at_once - 1}.txt" in all_text(api.requests[-1])


def test_a_conversation_saved_with_a_huge_note_says_how_to_go_on(run, api, monkeypatch, coder):
    api.script(says("tea, " * 3000))
    run(coder, "q", *SAVED)
    monkeypatch.setenv("CONTEXT_WINDOW", "4096")
    assert_failed(run(coder, "hello", *SAVED), 1, "another --conversation file")


def test_the_note_leaves_out_a_denied_call(run, api, coder):
    api.script(calls("shell", command="rm log"), fails(400))
    run(coder, stdin="a\nb\n")
    assert "rm log" not in all_text(api.requests[-1])


def test_the_note_has_every_call_that_may_have_changed_something(run, api, coder):
    commands = [use("shell", command=f"echo Denied: {n}.; exit 1") for n in range(25)]
    reads = [use("read_file", path=".") for _ in range(20)]
    api.script(Reply(commands, "tool_use"), Reply(reads, "tool_use"), fails(400))
    run(coder, "--yes", stdin="a\nb\n")
    note = all_text(api.requests[-1]).partition('<note name="calls">')[2]
    assert all(f"Denied: {n}." in note for n in range(25)) and "read_file" not in note


def test_a_draft_that_a_killed_run_left_blocks_no_save(run, workspace, coder):
    write(workspace, {".talk.json.draft": "half"})
    assert run(coder, "<kept>", *SAVED).returncode == 0
    assert "<kept>" in (workspace / "talk.json").read_text()
