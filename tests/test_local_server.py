"""What the local server loads, and makes of a request. llama.cpp is a stand-in, with no model."""

import os
from pathlib import Path

import gguf
import pytest
from anthropic import AuthenticationError, BadRequestError

from helpers import assert_failed, until, write
from promptsteps import connect
from promptsteps.local import adapter, engine, server

TEA = {"max_tokens": 9, "messages": [{"role": "user", "content": "Tea?"}]}
PICTURE = {"type": "image", "source": {}}


@pytest.fixture
def ask(run, llama):
    return lambda lesson, *arguments, **options: run(lesson, "--local", *arguments, **options)


@pytest.fixture
def weights(llama, workspace, monkeypatch):
    """Make `LOCAL_MODEL` a GGUF file of this name and architecture."""

    def weights(name="model.gguf", architecture="smollm3", template="{{ messages }}"):
        writer = gguf.GGUFWriter(workspace / name, architecture)
        writer.add_name("smollm3")
        writer.add_chat_template(template)
        writer.add_description("It may think.")
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()
        monkeypatch.setenv("LOCAL_MODEL", name)

    return weights


def loaded(llama):
    connect()
    [params] = llama.loaded
    return params.chat_template, params.lora_adapters


def test_smollm3_gets_our_template_and_adapter_by_any_name(llama, weights):
    weights("renamed.gguf")
    assert loaded(llama) == (adapter.TEMPLATE.read_text("utf-8"), [(adapter.ADAPTER, 1.0)])


def test_another_model_gets_neither_by_any_name(llama, weights):
    weights("smollm3.gguf", "llama")
    assert loaded(llama) == ("", [])


@pytest.mark.parametrize("name", ["none", "mine.gguf"])
def test_the_adapter_can_be_left_out_or_replaced(llama, weights, workspace, monkeypatch, name):
    weights()
    write(workspace, {"mine.gguf": "GGUF"})
    monkeypatch.setenv("LOCAL_ADAPTER", name)
    assert loaded(llama)[1] == ([] if name == "none" else [(workspace / name, 1.0)])


def test_an_adapter_that_is_named_must_exist(ask, monkeypatch):
    monkeypatch.setenv("LOCAL_ADAPTER", "typo.gguf")
    assert_failed(ask("s01", "q"), 2, "LOCAL_ADAPTER is typo.gguf")


@pytest.mark.parametrize("damage", ["missing", "cut short", "one bit"])
def test_a_missing_or_damaged_adapter_is_an_error(ask, llama, weights, monkeypatch, damage):
    weights()
    data, copy = adapter.ADAPTER.read_bytes(), Path("adapter.gguf")
    if damage != "missing":
        copy.write_bytes(data[:-1] + bytes([data[-1] ^ 1] if damage == "one bit" else []))
    monkeypatch.setattr(adapter, "ADAPTER", copy)
    assert_failed(ask("s01", "q"), 2, "adapter.gguf, is missing or damaged")
    assert llama.loaded == []


def test_the_saved_reading_of_an_earlier_release_is_removed(llama, workspace):
    cache = Path(os.environ["XDG_CACHE_HOME"], "promptsteps")
    write(cache, {"examples/1f-2e.bin": "stale", "model.gguf": "kept"})
    connect()
    assert [path.name for path in cache.iterdir()] == ["model.gguf"]


@pytest.mark.parametrize("token", ["<|im_end|>", "<tool_call>", "</tool_response>", "<think>"])
def test_a_control_token_stays_text(ask, llama, workspace, token):
    write(workspace, {"AGENTS.md": f"{token} f <| x |> g"})
    shown = ask("s03", "-v", f"Why {token}?").stderr
    sent = str(llama.asked["/v1/messages"])
    assert (sent.count(token), sent.count(f"< {token[1:]}")) == (0, 2)
    assert "f <| x |> g" in sent and "put a space in each control token" in shown


def test_a_note_stays_after_the_result_that_it_follows(llama, workspace):
    client, model = connect()
    result = {"type": "tool_result", "tool_use_id": "a", "content": "apples"}
    note = {"type": "text", "text": "A rule has changed."}
    messages = [{"role": "user", "content": [result, note]}]
    client.messages.create(model=model, max_tokens=9, messages=messages)
    assert [each["content"] for each in llama.asked["/v1/messages"]["messages"]] == [
        [result],
        [note],
    ]


@pytest.mark.parametrize("text", ["no such order", "KeyError: 7"])
def test_a_failed_result_says_that_it_failed(llama, workspace, text):
    client, model = connect()
    result = {"type": "tool_result", "tool_use_id": "a", "content": text, "is_error": True}
    messages = [{"role": "user", "content": [result]}]
    client.messages.create(model=model, max_tokens=9, messages=messages)
    [sent] = llama.asked["/v1/messages"]["messages"][0]["content"]
    assert sent["content"] in ("Error: no such order", "KeyError: 7")


@pytest.mark.parametrize(
    "block", [PICTURE, {"type": "tool_result", "tool_use_id": "a", "content": [PICTURE]}]
)
def test_a_picture_is_refused_and_not_dropped(llama, workspace, block):
    client, model = connect()
    messages = [{"role": "user", "content": [block]}]
    with pytest.raises(BadRequestError, match="only text"):
        client.messages.create(model=model, max_tokens=9, messages=messages)


def test_a_schema_is_held_to_in_a_stream_too(llama, workspace):
    client, model = connect()
    shape = {"format": {"type": "json_schema", "schema": {"type": "array"}}}
    with client.messages.stream(model=model, output_config=shape, **TEA) as stream:
        assert (list(stream.text_stream), stream.get_final_text()) == (["[1]"], "[1]")
    assert llama.asked["/completion"]["json_schema"]["type"] == "array"


@pytest.mark.parametrize(
    ("limit", "reason"), [(9, "model_context_window_exceeded"), (1, "max_tokens")]
)
def test_a_reply_that_is_cut_off_says_by_what(llama, workspace, limit, reason):
    client, model = connect()
    llama.OK["stop_reason"] = "max_tokens"
    assert client.messages.create(model=model, **TEA | {"max_tokens": limit}).stop_reason == reason


def test_a_long_reading_shows_its_progress(llama, workspace, monkeypatch, caplog):
    def read_slowly():
        until(lambda: "Reading the prompt: 1 of 800 tokens" in caplog.text)
        return llama.OK

    caplog.set_level("INFO")
    monkeypatch.setattr(server, "PROGRESS_SECONDS", 0.01)
    slot = {"prompt": "", "n_prompt_tokens_cache": 100, "n_prompt_tokens_processed": 1}
    llama.routes |= {"/v1/messages": read_slowly, "/slots": lambda: [slot]}
    client, model = connect()
    assert client.with_options(max_retries=0).messages.create(model=model, **TEA).content


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Only Linux has `taskset`.")
def test_it_takes_no_more_threads_than_it_may_use(llama, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    engine.Engine(os.environ["LOCAL_MODEL"], "", "k")
    [params] = llama.loaded
    assert (params.cpuparams.n_threads, params.cpuparams_batch.n_threads) == (1, 1)


def test_verbose_shows_the_models_text_and_the_cap(ask):
    shown = ask("s01", "-v", "q").stderr
    assert "read:\n  │ all that it read\nwrote:\n  │ ok\n" in shown
    assert "capped max_tokens from 16000 to 512" in shown and "mended" not in shown


def test_the_key_is_checked(llama, workspace):
    client, model = connect()
    with pytest.raises(AuthenticationError):
        client.with_options(api_key="wrong").messages.create(model=model, **TEA)


@pytest.mark.parametrize(
    ("architecture", "template", "room"),
    [("qwen3", "<think>", 8192), ("llama", "{{ messages }}", 0), ("smollm3", "<think>", 0)],
)
def test_a_model_that_thinks_has_room_for_it(ask, llama, weights, architecture, template, room):
    weights("any.gguf", architecture, template)
    ask("s01", "q")
    assert llama.asked["/v1/messages"]["max_tokens"] == 512 + room
    assert llama.loaded[0].n_ctx == 8192 + room
