"""The real thing: llama.cpp, the default model and its adapter, through the real SDK."""

import json
import os
import sys
from typing import Literal

import pytest
from anthropic import APIStatusError
from pydantic import BaseModel, Field, TypeAdapter

from helpers import assert_failed, command, execute, write
from promptsteps import connect


@pytest.mark.local_model
def test_the_answer_follows_an_edit_with_no_key_and_no_network(default_model, workspace):
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    for name, other in [("miso", "bruno"), ("bruno", "miso")]:
        write(workspace, {"AGENTS.md": f"## Rules\n- The release branch is `{name}`.\n"})
        result = execute(command("s03", "What is the release branch called?"), env=offline)
        assert result.returncode == 0, result.stderr
        assert "local model" in result.stderr
        assert name in result.stdout
        assert other not in result.stdout


@pytest.mark.local_model
def test_a_rule_decides_the_command(default_model, workspace):
    write(workspace, {"AGENTS.md": "- The command that runs the tests is `touch tested`.\n"})
    result = execute(command("s03", "--yes", "Run the tests."))
    assert result.returncode == 0 and (workspace / "tested").exists(), result.stderr


@pytest.mark.local_model
def test_smollm2_still_answers(small_model, workspace):
    write(workspace, {"AGENTS.md": "## Rules\n- The release branch is `miso`.\n"})
    assert "miso" in execute(command("s03", "What is the release branch called?")).stdout


@pytest.mark.local_model
def test_an_adapter_of_your_own_that_will_not_load(default_model, workspace):
    write(workspace, {"junk.gguf": "not an adapter"})
    result = execute(command("s01", "q"), env=os.environ | {"LOCAL_ADAPTER": "junk.gguf"})
    assert_failed(result, 2, "junk.gguf", "LOCAL_ADAPTER")


@pytest.mark.local_model
def test_local_wins_over_a_key_and_a_long_file_is_explained(default_model, api, workspace):
    write(workspace, {"AGENTS.md": "A rule. " * 9000})
    result = execute(command("s03", "q", "--local"))
    assert_failed(result, 1, "context window", "AGENTS.md")
    assert api.keys == []


@pytest.mark.local_model
def test_the_server_wants_its_key_and_caps_a_reply(default_model):
    program = """
import anthropic, promptsteps
from promptsteps.local import engine
engine.REPLY_TOKENS = 5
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
def test_a_schema_a_stream_and_the_text_that_was_read(default_model):
    client, model = connect()
    ask = {"model": model, "max_tokens": 30, "messages": [{"role": "user", "content": "Say hi"}]}
    shape = {"format": {"type": "json_schema", "schema": {"const": {"hi": 1}}}}
    assert json.loads(client.messages.create(**ask, output_config=shape).content[0].text)["hi"] == 1
    reply = client.messages.create(**ask)
    assert "user\nSay hi<|im_end|>\n<|im_start|>assistant\n" in reply.local["read"]
    counted = client.messages.count_tokens(model=model, messages=ask["messages"]).input_tokens
    assert counted == reply.usage.input_tokens + reply.usage.cache_read_input_tokens
    with client.messages.stream(**ask) as stream:
        assert len(list(stream.text_stream)) > 1


@pytest.mark.local_model
def test_a_streamed_call_of_a_tool_with_nested_arguments(default_model):
    class Pot(BaseModel):
        cups: int = Field(description="How many cups it holds.")
        size: Literal["small", "large"] | None = None

    def brew(pots: list[Pot]): ...

    client, model = connect()
    tool = {"name": "brew", "description": "Brew.", "input_schema": TypeAdapter(brew).json_schema()}
    question = {"role": "user", "content": "Brew one pot of 3 cups."}
    ask = {"model": model, "max_tokens": 60, "tools": [tool], "messages": [question]}
    with client.messages.stream(**ask) as stream:
        assert stream.get_final_message().content[0].input["pots"][0]["cups"] == 3
    assert (
        'brew(pots: Pot[]): Brew.\n  Pot is {cups: integer, [size: "small" | "large" | null]}\n'
        "  cups: How many cups it holds.\n"
    ) in client.messages.create(**ask | {"max_tokens": 1}).local["read"]


@pytest.mark.local_model
def test_a_schema_after_a_call_and_a_stream_that_does_not_fit(default_model):
    client, model = connect()
    call = {"type": "tool_use", "id": "a", "name": "count_tins", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "417"}
    turns = [("user", "How many tins?"), ("assistant", [call]), ("user", [result])]
    ask = {"model": model, "max_tokens": 30}
    ask["messages"] = [{"role": role, "content": content} for role, content in turns]
    shape = {"format": {"type": "json_schema", "schema": {"enum": [3, 417]}}}
    reply = client.messages.create(**ask, output_config=shape)
    assert json.loads(reply.content[0].text) == 417
    assert reply.local["read"] == client.messages.create(**ask).local["read"]
    with (
        pytest.raises(APIStatusError, match="context size"),
        client.messages.stream(**ask, system="A rule. " * 9000) as stream,
    ):
        stream.until_done()


@pytest.mark.local_model
def test_a_schema_with_an_uncommon_keyword_is_still_held_to(default_model):
    client, model = connect()
    tags = {"type": "array", "items": {"const": "zq"}, "minItems": 1, "maxItems": 1}
    shape = {"format": {"type": "json_schema", "schema": tags | {"uniqueItems": True}}}
    ask = {"model": model, "max_tokens": 30, "messages": [{"role": "user", "content": "Say hi"}]}
    assert json.loads(client.messages.create(**ask, output_config=shape).content[0].text) == ["zq"]


def test_starting_the_server_looks_up_no_name(llama, monkeypatch):
    monkeypatch.setattr("socket.getfqdn", lambda *_: pytest.fail("It takes 35 s on some Macs."))
    assert connect().client.base_url.host == "127.0.0.1"


@pytest.mark.local_model
def test_a_model_inside_the_script_is_freed_before_it_exits(default_model):
    program = """
import atexit, psutil, promptsteps
atexit.register(lambda: print(psutil.Process().memory_info().rss))  # This one runs last.
promptsteps.connect()
print(psutil.Process().memory_info().rss)
"""
    result = execute([sys.executable, "-c", program])
    loaded, at_exit = map(int, result.stdout.split())
    assert result.returncode == 0 and loaded - at_exit > 300_000_000
