"""What the local server makes of a request. llama.cpp is a stand-in, so no model is needed."""

import json
import os
import re
import shutil
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from unittest.mock import Mock

import pytest
from anthropic import APIStatusError, AuthenticationError, BadRequestError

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
    """Return each text that the model was asked to continue, after its first reading."""
    return [body["prompt"] for _, body in llama.requests if body.get("stream")][1:]


@pytest.mark.parametrize("lesson", ["s03", "s05", "s07", "s09"])
def test_every_step_reads_the_whole_prompt_once(ask, llama, workspace, lesson):
    rules = RULES + "\n- Keep the tea dry." * 200
    write(workspace, {"AGENTS.md": rules, "a.txt": "apples " * 200})
    llama.writes += ["Step: call read_file\n", '{"path": "a.txt"}']
    assert ask(lesson, "Why?").stdout == "ok\n"
    assert [text.count(rules) for text in texts(llama)] == [1] * 7
    assert "apples " * 200 in texts(llama)[3]


def test_the_text_of_a_conversation_only_grows(ask, llama, workspace):
    llama.writes += ["Step: call write_file\n", '{"path": "茶.txt", "content": "hi"}']
    ask("s05", "--yes", stdin="First?\nSecond?\n")
    read = texts(llama)
    assert len(read) == 11 and read[0].startswith(EXAMPLES)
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


def step_grammars(llama):
    return [body["grammar"] for _, body in llama.requests if "answers" in body.get("grammar", "")]


def test_only_the_requests_own_tools_and_lines_can_be_named(llama, workspace):
    client, model = connect()
    note = {"type": "text", "text": '<note name="a">\nBe "calm".\n</note>\n'}
    messages = [{"role": "user", "content": [note, {"type": "text", "text": "Tea?"}]}]
    system = "# Ours\n\n---\n- Reply in verse. Use v1.2\n1. 用中文"
    client.messages.create(
        model=model, tools=[BREW], system=system, max_tokens=9, messages=messages
    )
    options = json.loads(
        f"[{step_grammars(llama)[0].removeprefix('root ::=').replace(' | ', ',')}]"
    )
    quotes = ["Reply in verse.", "Use v1.2", "用中文", 'Be "calm".', "none"]
    assert options == [" call brew\n", *(f' answer. My rule for answers: "{q}" In' for q in quotes)]


def test_a_request_with_no_tools_never_meets_the_examples(llama, workspace):
    client, model = connect()
    assert [block.text for block in client.messages.create(model=model, **TEA).content] == ["ok"]
    assert ["kiln" in text for text in texts(llama)] == [False]


@pytest.mark.parametrize(
    ("drafted", "is_kept"),
    [
        (["We rebuilt a Thumbnail."], False),
        (["1. Be calm."], False),
        (["I changed it."], False),
        ([" Spanish"], False),
        (["Step: call read_file\n", '{"path": "gripes.txt"}'], False),
        (["Our kiln is in Leeds."], True),
    ],
)
def test_a_draft_with_a_word_of_the_examples_is_written_again_without_them(
    ask, llama, workspace, drafted, is_kept
):
    write(workspace, {"AGENTS.md": "We have a kiln."})
    again = '{"path": "again"}' if len(drafted) == 2 else "again"
    llama.writes += [*drafted, again]
    result = ask("s03", "What have we done so far?")
    shown = result.stdout + result.stderr
    assert ("again" in shown, "Leeds" in shown) == (not is_kept, is_kept)
    assert not re.search("Thumbnail|calm|wrote|gripes", shown)
    alone = [body for _, body in llama.requests if body.get("id_slot") == 1]
    assert len(alone) == (not is_kept)
    for body in alone:
        assert "We have a kiln." in body["prompt"] and "crest" not in body["prompt"]


def test_only_a_control_token_is_changed(ask, llama, workspace):
    write(workspace, {"AGENTS.md": "f <| x |> g"})
    ask("s03", "Why?")
    assert "f <| x |> g" in texts(llama)[0]


def test_a_schema_is_held_to_leniently(ask, llama):
    llama.writes += ["Step: call read_file\n", '{"path": "a"}']
    ask("s02", "q")
    [schema] = [body["json_schema"] for _, body in llama.requests if "json_schema" in body]
    assert (schema["x-guidance"], schema["required"]) == ({"lenient": True}, ["path"])


@pytest.mark.parametrize(
    ("truncated", "reason"), [(True, "model_context_window_exceeded"), (False, "max_tokens")]
)
def test_a_reply_that_is_cut_off_says_by_what(llama, workspace, truncated, reason):
    client, model = connect()
    end = {"stop_type": "limit", "truncated": truncated, "timings": llama.COUNTS}
    llama.writes.append([{"content": "Half", **end}])
    assert client.messages.create(model=model, **TEA).stop_reason == reason


@pytest.mark.parametrize("ending", [[{"error": {"message": "Out of memory"}}], []])
def test_a_failure_during_a_stream_raises(llama, workspace, ending):
    client, model = connect()
    llama.writes.append([{"content": "Half"}, *ending])
    with (
        pytest.raises(APIStatusError, match="Out of memory" if ending else "in the middle"),
        client.messages.stream(model=model, **TEA) as stream,
    ):
        stream.until_done()


def test_a_long_reading_shows_its_progress(ask, llama, monkeypatch):
    monkeypatch.setattr(engine, "time", Mock(monotonic=partial(next, count(step=11))))
    read = {"content": "", "prompt_progress": {"total": 900, "cache": 100, "processed": 300}}
    llama.writes.append([read, {"content": "ok", "stop_type": "eos", "timings": llama.COUNTS}])
    assert "Reading the prompt: 200 of 800 tokens, 66 s to go." in ask("s01", "q").stderr


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Only Linux has `taskset`.")
def test_it_takes_no_more_threads_than_it_may_use(llama, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    params = engine.Engine(os.environ["LOCAL_MODEL"], True, "k")._llama.params
    assert (params.cpuparams.n_threads, params.cpuparams_batch.n_threads) == (1, 1)


def test_a_call_that_was_made_twice_is_followed_by_an_answer(ask, llama):
    llama.writes += ["Step: call read_file\n", '{"path": "a.txt"}'] * 2
    assert "only an answer" in ask("s01", "-v", "Read a.txt").stderr
    steps = [body["grammar"] for _, body in llama.requests if "none" in body.get("grammar", "")]
    assert ["read_file" in grammar for grammar in steps[1:]] == [True, True, False]


def test_verbose_shows_the_text_once_and_the_cap(ask, llama, workspace):
    write(workspace, {"a.txt": "apples"})
    llama.writes += ["Step: call read_file\n", '{"path": "a.txt"}']
    shown = ask("s01", "-v", "Read a.txt").stderr
    assert all(line.strip() in shown for line in texts(llama)[3].splitlines())
    assert shown.count(EXAMPLES.splitlines()[1]) == 1
    assert "capped max_tokens from 16000 to 512" in shown and "mended" not in shown


def test_a_count_includes_the_examples(llama, workspace):
    client, model = connect()
    counted = client.messages.count_tokens(model=model, messages=TEA["messages"], tools=[BREW])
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


def test_a_new_server_reuses_the_reading_of_the_examples(llama, monkeypatch, tmp_path):
    def start():
        llama.requests.clear()
        engine.Engine(model, own_template=False, key="k")
        return [route.rpartition("=")[2] for route, _ in llama.requests]

    model = os.environ["LOCAL_MODEL"]
    assert [start(), start()] == [["/completion", "save"], ["restore"]]
    (copied := tmp_path / "another laptop").mkdir()
    model = shutil.copy(model, copied)
    assert start() == ["restore"]
    monkeypatch.setattr(engine, "EXAMPLES", "Other examples.")
    assert start() == ["/completion", "save"]
    saved = engine.saved_reading(Path(model))
    assert list(saved.parent.iterdir()) == [saved]
