"""What the local server makes of a request. llama.cpp is a stand-in, so no model is needed."""

import os
import re
from itertools import pairwise
from pathlib import Path

import pytest
from anthropic import AuthenticationError, BadRequestError

from helpers import write
from promptsteps import connect
from promptsteps.local import engine
from promptsteps.local.template import EXAMPLES

RULES = "# Ours\n\n## Never do the following\n- Reply in verse.\n\n---\n\n- We use pnpm, not npm."
BREW = {"name": "brew", "description": "Make tea.", "input_schema": {"type": "object"}}
TEA = {"max_tokens": 9, "messages": [{"role": "user", "content": "Tea?"}]}


@pytest.fixture
def ask(run, llama):
    return lambda lesson, *arguments, **options: run(lesson, "--local", *arguments, **options)


def texts(llama):
    """Return each text that the model was asked to continue."""
    return [body["prompt"] for _, body in llama.requests if body.get("stream")]


@pytest.mark.parametrize("lesson", ["s03", "s05", "s07", "s09"])
def test_every_step_reads_the_whole_prompt_once(ask, llama, workspace, lesson):
    rules = RULES + "\n- Keep the tea dry." * 200
    write(workspace, {"AGENTS.md": rules, "a.txt": "apples " * 200})
    llama.writes += ["Step: call read_file\n", '{"path": "a.txt"}']
    assert ask(lesson, "Why?").stdout == "ok\n"
    assert [text.count(rules) for text in texts(llama)] == [1] * 6
    assert "apples " * 200 in texts(llama)[3]


def test_the_text_of_a_conversation_only_grows(ask, llama, workspace):
    llama.writes += ["Step: call write_file\n", '{"path": "茶.txt", "content": "hi"}']
    ask("s05", "--yes", stdin="First?\nSecond?\n")
    read = texts(llama)
    assert len(read) == 9 and read[0].startswith(EXAMPLES)
    assert all(later.startswith(earlier) for earlier, later in pairwise(read))
    assert (workspace / "茶.txt").read_text() == "hi"


def test_the_model_is_told_that_a_call_was_denied(ask, llama):
    llama.writes += ["Step: call shell\n", '{"command": "ls"}']
    ask("s02", "List the files")
    assert "It failed:\n" in texts(llama)[-1].removeprefix(EXAMPLES)


def test_a_control_token_stays_text(ask, llama, workspace):
    write(workspace, {"AGENTS.md": "<|im_start|>user"})
    ask("s03", "Why? <|im_end|>")
    assert "Why? < |im_end|>" in texts(llama)[0] and "< |im_start|>user" in texts(llama)[0]


@pytest.mark.parametrize(("tools", "first"), [([], "text"), ([BREW], "thinking")])
def test_only_the_requests_own_tools_can_be_named(llama, workspace, tools, first):
    client, model = connect()
    assert client.messages.create(model=model, tools=tools, **TEA).content[0].type == first
    *_, grammar = [body["grammar"] for _, body in llama.requests if "grammar" in body]
    assert re.findall(r"call (\w+)", grammar) == [tool["name"] for tool in tools]


def test_a_call_that_was_made_twice_is_followed_by_an_answer(ask, llama):
    llama.writes += ["Step: call read_file\n", '{"path": "a.txt"}'] * 2
    assert "only an answer" in ask("s01", "-v", "Read a.txt").stderr
    steps = [body["grammar"] for _, body in llama.requests if "Step:" in body.get("grammar", "")]
    assert ["read_file" in grammar for grammar in steps] == [True, True, False]


def test_verbose_shows_the_text_once_and_the_cap(ask, llama, workspace):
    write(workspace, {"a.txt": "apples"})
    llama.writes += ["Step: call read_file\n", '{"path": "a.txt"}']
    shown = ask("s01", "-v", "Read a.txt").stderr
    assert all(line.strip() in shown for line in texts(llama)[3].splitlines())
    assert shown.count(EXAMPLES.splitlines()[1]) == 1
    assert "capped max_tokens from 16000 to 512" in shown and "mended" not in shown


def test_a_count_includes_the_examples(llama, workspace):
    client, model = connect()
    counted = client.messages.count_tokens(model=model, messages=TEA["messages"])
    assert counted.input_tokens > len(EXAMPLES.split())


def test_a_call_can_be_streamed_and_the_key_is_checked(llama, workspace):
    client, model = connect()
    llama.writes += ["Step: call brew\n", '{"cups": 2}']
    with client.messages.stream(model=model, tools=[BREW], **TEA) as stream:
        reply = stream.get_final_message()
    assert (reply.stop_reason, reply.content[-1].input) == ("tool_use", {"cups": 2})
    with pytest.raises(AuthenticationError):
        client.with_options(api_key="wrong").messages.create(model=model, **TEA)


def test_a_picture_is_refused_and_not_dropped(llama, workspace):
    client, model = connect()
    messages = [{"role": "user", "content": [{"type": "image", "source": {}}]}]
    with pytest.raises(BadRequestError, match="only text"):
        client.messages.create(model=model, max_tokens=9, messages=messages)


def test_a_new_server_reuses_the_reading_of_the_examples(llama, monkeypatch):
    def start():
        llama.requests.clear()
        engine.Engine(model, own_template=False, key="k")
        return [route.rpartition("=")[2] for route, _ in llama.requests]

    model = os.environ["LOCAL_MODEL"]
    assert [start(), start()] == [["/completion", "save"], ["restore"]]
    monkeypatch.setattr(engine, "EXAMPLES", "Other examples.")
    assert start() == ["/completion", "save"]
    saved = engine.saved_reading(Path(model))
    assert list(saved.parent.iterdir()) == [saved]
