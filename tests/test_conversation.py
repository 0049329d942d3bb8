"""From s05, a conversation only grows."""

import signal
import threading
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import pytest
from anthropic import APIError
from hypothesis import given
from hypothesis import strategies as st

from fake_api import Reply, all_text, calls, fails, history, last_text, says, system_of
from helpers import at_a_terminal, command, every_lesson, first_and_last, write
from promptsteps import Contribution, Conversation, Middleware, RunError, Section
from promptsteps.layers import StageHint


def after(action, reply):
    return lambda _: (action(), reply)[1]


@first_and_last("s05")
def test_the_clock_travels_with_the_question(run, api, workspace, time_machine, lesson):
    time_machine.move_to(0, tick=False)
    write(workspace, {"EXPERIENCE.md": "- Tea is hot."})
    api.script(after(lambda: time_machine.shift(60), says("ok")))
    result = run(lesson, stdin="one\ntwo\n/new\ntea error\n")
    one, two, three = api.requests
    assert one["system"] == two["system"] == three["system"]
    assert [len(request["messages"]) for request in api.requests] == [1, 3, 1]
    assert "cache_control" in two["system"][-1].keys() & two["messages"][-1]["content"][-1].keys()
    assert all(f":0{n} (UTC" in last_text(request) for n, request in enumerate(api.requests))
    assert result.stderr.count("10 fresh, 0 cache-written, 200 cache-read") == 3


@first_and_last("s05")
def test_an_edit_and_a_deletion_are_each_told_once(run, api, workspace, lesson):
    path = workspace / "AGENTS.md"
    path.write_text("Old rule")
    ok = says("ok")
    api.script(after(lambda: path.write_text("New rule"), ok), ok, after(path.unlink, ok), ok)
    assert run(lesson, stdin="a\nb\nc\nd\ne\n").returncode == 0
    sent = [last_text(request) for request in api.requests]
    assert ["New rule" in text for text in sent] == [False, True, False, False, False]
    assert ["no longer applies.\n" in text for text in sent] == [False, False, False, True, False]
    assert all_text(api.requests[-1]).count("Old rule") == 1


@first_and_last("s05")
@pytest.mark.parametrize(
    "failure",
    [[fails(400)], [Reply([])], [calls("read_file", path=f"{n}") for n in range(20)]],
    ids=["api", "empty", "steps"],
)
def test_a_failed_question_is_rolled_back_with_its_notes(run, api, workspace, lesson, failure):
    edit = after(lambda: write(workspace, {"AGENTS.md": "New rule"}), says("one"))
    api.script(edit, *failure, says("three"))
    assert run(lesson, stdin="a\ndoomed\nc\n").stdout == "one\nthree\n"
    assert "doomed" not in all_text(api.requests[-1])
    assert "New rule" in last_text(api.requests[-1])


@every_lesson("s05", "s06")
@pytest.mark.slow
def test_ctrl_c_rolls_the_question_back(api, workspace, lesson):
    asked, finished = threading.Event(), threading.Event()
    hang = after(lambda: (asked.set(), finished.wait(60)), says("late"))
    api.script(calls("remove", path="x"), hang, says("recovered"))
    with at_a_terminal(command(lesson)) as screen:
        screen.type("doomed")
        assert asked.wait(60)
        screen.process.send_signal(signal.SIGINT)
        screen.until("Stopped")
        screen.type("next")
        screen.until("recovered")
    finished.set()
    note, _ = api.requests[-1]["messages"]
    assert "remove" in note["content"] and "doomed" not in str(api.requests[-1]["messages"])


def test_a_second_edit_says_that_it_replaces_the_first(agent, api, workspace):
    chat = Conversation()
    for rules in ("one", "two", "three"):
        write(workspace, {"AGENTS.md": rules})
        agent.ask("q", chat)
    assert 'begins "## Workspace Memory" no longer applies' in last_text(api.requests[1])
    assert "replaces the last note" in last_text(api.requests[2])


def test_contributed_messages_are_sent_once(agent, api, caplog):
    example = [{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "four"}]
    reminder = [{"role": "user", "content": "Be brief."}]
    agent.context.builder(1)(lambda _: Contribution("", "", example, reminder))
    api.script(calls("read_file", path="x"), says("ok"))
    chat = Conversation()
    agent.ask("a", chat)
    example[1] = {"role": "assistant", "content": "five"}
    agent.ask("b", chat)
    text = all_text(api.requests[-1])
    assert [text.count(words) for words in ("four", "five", "Be brief.")] == [1, 0, 1]
    assert "a new conversation" in caplog.text


class Meddler(Middleware):
    def __init__(self, how):
        self.how = how

    def on_system_prompt(self, ctx, sections):
        return {
            "add": lambda: [*sections, Section("extra", f"step {ctx.step}")],
            "drop": lambda: sections[1:],
            "shout": lambda: [replace(s, text=s.text.upper()) for s in reversed(sections)],
            "break": lambda: 1 / 0,
        }[self.how]()


questions = st.fixed_dictionaries(
    {
        "rules": st.lists(st.sampled_from(["", "one", "two\n\n---\n\nthree"]), min_size=1),
        "tool_calls": st.integers(0, 3),
        "ending": st.sampled_from([says("ok"), says("ok"), fails(400), Reply([], "refusal")]),
        "middleware": st.lists(st.sampled_from(["add", "drop", "shout", "break"]), max_size=2),
    }
)


@given(st.lists(questions, min_size=2, max_size=5))
def test_every_request_extends_the_last_answered_history(agent, api, workspace, plan):
    chat, answered = Conversation(), None
    for question in plan:
        edits = iter(question["rules"] * 5)

        def edit(edits=edits):
            write(workspace, {"AGENTS.md": next(edits)})

        edit()
        replies = [calls("remove", path="x") for _ in range(question["tool_calls"])]
        api.script(*(after(edit, reply) for reply in [*replies, question["ending"]]))
        api.requests.clear()
        agent.middleware = [StageHint(), *map(Meddler, question["middleware"])]
        before = deepcopy(chat)
        with suppress(RunError, APIError):
            agent.ask("q", chat)
        assert len(api.requests) == len(replies) + 1
        earlier = answered
        for request in api.requests:
            if earlier:
                assert history(request)[: len(earlier["messages"])] == history(earlier)
                assert system_of(request) == system_of(earlier)
                assert request["tools"] == earlier["tools"]
            earlier = request
        if question["ending"] == says("ok"):
            answered = earlier
        else:
            assert replace(chat, messages=chat.messages[: len(before.messages)]) == before
            assert len(chat.messages) - len(before.messages) == bool(replies)  # A note of calls.


@first_and_last("s05")
def test_only_a_changed_rule_follows_a_tool_result(run, api, workspace, time_machine, lesson):
    def time_passes():
        time_machine.shift(60)
        write(workspace, {"new.txt": ""})

    time_machine.move_to(0, tick=False)
    write(workspace, {"AGENTS.md": "Old rule"})
    edit = after(lambda: write(workspace, {"AGENTS.md": "New rule"}), calls("read_file", path="b"))
    api.script(after(time_passes, calls("read_file", path="a")), edit, says("ok"))
    run(lesson, stdin="one\ntwo\n")
    _, quiet, changed, question = map(last_text, api.requests)
    assert quiet == ""
    assert changed.count("<note") == 1 and "New rule" in changed
    assert "Current time" in question
