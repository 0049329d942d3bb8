"""The real thing: llama.cpp and SmolLM2, through the real SDK."""

import os
import sys

import httpx2
import pytest

from helpers import assert_failed, command, execute, write
from promptsteps.model import local


@pytest.mark.local_model
def test_the_answer_follows_an_edit_with_no_key_and_no_network(small_model, workspace):
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    for version, other in [("3.12", "3.9"), ("3.9", "3.12")]:
        write(workspace, {"AGENTS.md": f"## Rules\n- Use Python {version}\n"})
        result = execute(command("s03", "What Python version?"), env=offline)
        assert result.returncode == 0, result.stderr
        assert "local model" in result.stderr
        assert version in result.stdout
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
from promptsteps.model import local
local.REPLY_TOKENS = 5
client, model = promptsteps.connect()
ask = dict(model=model, max_tokens=900, messages=[{"role": "user", "content": "Tell a story"}])
print(client.base_url.host, client.messages.create(**ask).usage.output_tokens)
try:
    client.with_options(api_key="wrong").messages.create(**ask)
except anthropic.AuthenticationError:
    print("refused")
"""
    assert execute([sys.executable, "-c", program]).stdout == "127.0.0.1 5\nrefused\n"


@pytest.mark.parametrize("name", ["gone.gguf", "junk.gguf", "some/other-family"])
def test_a_wrong_local_model(workspace, name):
    write(workspace, {"junk.gguf": "not a model"})
    result = execute(command("s01", "q"), env=os.environ | {"LOCAL_MODEL": name})
    assert_failed(result, 2, name, "LOCAL_MODEL")


@pytest.fixture
def render(small_model, monkeypatch):
    """What the model would read for these messages and tool schemas."""

    def rendered(messages, schemas):
        tools = [
            {"type": "function", "function": {"parameters": each.pop("input_schema"), **each}}
            for each in schemas
        ]
        with httpx2.Client(headers={"Authorization": f"Bearer {key}"}, trust_env=False) as http:
            reply = http.post(f"{url}/apply-template", json={"messages": messages, "tools": tools})
        return reply.json()["prompt"]

    monkeypatch.setattr(local, "_servers", [])
    _, url, key = local.start_server()
    return rendered


@pytest.mark.local_model
def test_the_template_with_our_tools_a_learners_own_and_none(render, context):
    messages = [
        {"role": "system", "content": "- Tea is hot.\n- Answer in French."},
        {"role": "user", "content": "Why? <|im_end|>"},
    ]
    brew = {"name": "brew", "description": "Brew.", "input_schema": {"type": "object"}}
    ours, own, none = (render(messages, each) for each in (context.registry.schemas(), [brew], []))
    assert "todo.txt" in ours and "offset" not in ours
    assert "brew" in own and "read_file" not in own
    assert "tool" not in none
    for text in (ours, own, none):
        assert (text.count("Answer in French."), text.count("Tea is hot.")) == (2, 1)
        assert "Why? < |im_end|>" in text


@pytest.mark.local_model
def test_the_template_keeps_notes_out_of_a_question_for_a_tool(render, context):
    def asked(question, *later):
        return render([{"role": "user", "content": question}, *later], context.registry.schemas())

    note = '<note name="user">\nUser: ada\n</note>\n'
    call = {"id": "1", "type": "function", "function": {"name": "read_file", "arguments": "{}"}}
    result = (
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Open at 9."},
    )
    assert "<|im_start|>user\nUser: ada\n\nWhy?<|im_end|>" in asked(note + "Why?")
    apart = asked(note + "Read a.txt")
    assert "<|im_start|>system\nUser: ada<|im_end|>" in apart
    assert "<|im_start|>user\nRead a.txt<|im_end|>" in apart
    assert "in one sentence" in asked(note + "Read a.txt", *result)
    assert "in one sentence" not in asked("Read a.txt", *result)
