"""The real thing: llama.cpp and SmolLM2, through the real SDK."""

import json
import os
import sys

import pytest

from helpers import assert_failed, command, execute, write
from promptsteps import connect


@pytest.mark.local_model
def test_the_answer_follows_an_edit_with_no_key_and_no_network(small_model, workspace):
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    for name, other in [("Miso", "Bruno"), ("Bruno", "Miso")]:
        write(workspace, {"AGENTS.md": f"## Rules\n- Your name is {name}.\n"})
        # Asked about the project, a model this small lists the folder instead of answering.
        result = execute(command("s03", "What is your name?"), env=offline)
        assert result.returncode == 0, result.stderr
        assert "local model" in result.stderr
        assert name in result.stdout
        assert other not in result.stdout


@pytest.mark.local_model
def test_local_wins_over_a_key_and_a_long_file_is_explained(small_model, api, workspace):
    write(workspace, {"AGENTS.md": "A rule. " * 9000})
    result = execute(command("s03", "q", "--local"), env=os.environ | {"LOCAL_MODEL": small_model})
    assert_failed(result, 1, "context window", "AGENTS.md")
    assert api.keys == []


@pytest.mark.local_model
def test_the_server_wants_its_key_and_caps_a_reply(small_model):
    program = """
import anthropic, promptsteps
from promptsteps.local import turn
turn.REPLY_TOKENS = 5
client, model = promptsteps.connect()
ask = dict(model=model, max_tokens=900, messages=[{"role": "user", "content": "Tell a story"}])
print(client.base_url.host, client.messages.create(**ask).stop_reason)
try:
    client.with_options(api_key="wrong").messages.create(**ask)
except anthropic.AuthenticationError:
    print("refused")
"""
    assert execute([sys.executable, "-c", program]).stdout == "127.0.0.1 max_tokens\nrefused\n"


@pytest.mark.parametrize("name", ["gone.gguf", "junk.gguf", "some/other-family"])
@pytest.mark.slow
def test_a_wrong_local_model(workspace, name):
    write(workspace, {"junk.gguf": "not a model"})
    result = execute(command("s01", "q"), env=os.environ | {"LOCAL_MODEL": name})
    assert_failed(result, 2, name, "LOCAL_MODEL")


@pytest.mark.local_model
def test_a_schema_a_stream_and_the_text_that_was_read(small_model):
    client, model = connect()
    ask = {"model": model, "max_tokens": 30, "messages": [{"role": "user", "content": "Say hi"}]}
    shape = {"format": {"type": "json_schema", "schema": {"const": {"hi": 1}}}}
    assert json.loads(client.messages.create(**ask, output_config=shape).content[0].text)["hi"] == 1
    reply = client.messages.create(**ask)
    assert "user\nSay hi<|im_end|>\n<|im_start|>assistant\n" in reply.local["texts"][0]["read"]
    counted = client.messages.count_tokens(model=model, messages=ask["messages"]).input_tokens
    opening = reply.usage.input_tokens + reply.usage.cache_read_input_tokens - counted
    assert 0 <= opening <= 10  # The server opens the model's turn with an empty <think> block.
    with client.messages.stream(**ask) as stream:
        assert len(list(stream.text_stream)) > 1


@pytest.mark.local_model
def test_a_schema_with_an_uncommon_keyword_is_still_held_to(small_model):
    client, model = connect()
    tags = {"type": "array", "items": {"const": "zq"}, "minItems": 1, "maxItems": 1}
    shape = {"format": {"type": "json_schema", "schema": tags | {"uniqueItems": True}}}
    ask = {"model": model, "max_tokens": 30, "messages": [{"role": "user", "content": "Say hi"}]}
    assert json.loads(client.messages.create(**ask, output_config=shape).content[0].text) == ["zq"]


def test_starting_the_server_looks_up_no_name(llama, monkeypatch):
    monkeypatch.setattr("socket.getfqdn", lambda *_: pytest.fail("It takes 35 s on some Macs."))
    assert connect().client.base_url.host == "127.0.0.1"


@pytest.mark.local_model
def test_a_model_inside_the_script_is_freed_before_it_exits(small_model):
    program = """
import atexit, psutil, promptsteps
atexit.register(lambda: print(psutil.Process().memory_info().rss))  # This one runs last.
promptsteps.connect()
print(psutil.Process().memory_info().rss)
"""
    result = execute([sys.executable, "-c", program])
    loaded, at_exit = map(int, result.stdout.split())
    assert result.returncode == 0 and loaded - at_exit > 300_000_000
