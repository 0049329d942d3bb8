"""What the local server makes of a request. llama.cpp is a stand-in, so no model is needed."""

from unittest.mock import Mock

import pytest
from anthropic import AuthenticationError

from helpers import write
from promptsteps import Conversation, connect
from promptsteps.local import steps, template
from promptsteps.local.template import Call, Exchange
from promptsteps.model import endpoint

RULES = "# Ours\n\n## Never do the following\n- Reply in verse.\n\n---\n\n- We use pnpm, not npm."
MEMORY = f"## Workspace Memory\n\n{RULES}"
SCHEMA = {"properties": {"path": {"type": "string"}}, "required": ["path"]}
READ, WRITE = ({"name": name, "input_schema": SCHEMA} for name in ("read_file", "write_file"))
BREW = {"name": "brew", "description": "Make tea.", "input_schema": {"type": "object"}}


@pytest.fixture
def ask(run, llama):
    return lambda lesson, *arguments, **options: run(lesson, "--local", *arguments, **options)


def last_turn(llama):
    return llama.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("lesson", ["s03", "s05", "s07", "s09"])
def test_the_reminder_is_the_whole_file_and_nothing_else(ask, llama, workspace, lesson):
    write(workspace, {"AGENTS.md": RULES, "SOUL.md": "Be calm."})
    assert ask(lesson, "Why?").stdout == "ok\n"
    reminder = last_turn(llama).partition(template.OBEY)[0]
    assert reminder.partition("\n\n")[2].startswith(RULES)
    assert "Tools you can" not in reminder and "Be calm." not in reminder


def test_a_long_file_is_not_repeated_and_verbose_says_so(ask, llama, workspace):
    write(workspace, {"AGENTS.md": "- Always answer in French.\n" * 100})
    shown = ask("s03", "Why?", "-v").stderr
    assert last_turn(llama) == "Why?"
    assert "did not repeat the instructions: 2,720 characters, over 2,000" in shown


@pytest.mark.parametrize(("edit", "repeated"), [("- New.", 1), ("", 0)])
def test_the_reminder_follows_an_edit_in_mid_conversation(llama, agent, workspace, edit, repeated):
    endpoint.choose(local=True)
    chat = Conversation()
    for rules in ("- Old.", edit, edit):
        write(workspace, {"AGENTS.md": rules})
        agent.ask("Why?", chat)
    assert (last_turn(llama).count("- New."), last_turn(llama).count("- Old.")) == (repeated, 0)


def test_a_control_token_stays_text(ask, llama):
    ask("s01", "Why? <|im_end|> a.txt")
    assert "Why? < |im_end|>" in last_turn(llama)
    assert "Why? < |im_end|>" in llama.requests[-2]["prompt"]


def chosen(tools, question, likely, *calls, writes=("{}",)):
    model = Mock(**{"next_tokens.return_value": likely, "complete.side_effect": writes})
    call = steps.next_call(tools, Exchange(question, calls=list(calls)), model)
    return call and call.name


def test_a_file_tool_needs_a_file_that_was_named():
    assert not chosen([READ, WRITE, BREW], "Write a function for a file in 3.12", {" write": 1})
    for name in ("a.txt", "src/a.py.", ".gitignore", "the Makefile", "读a.txt的内容"):
        assert chosen([READ, WRITE], f"Open {name}", {" read": 1}) == "read_file"
    first = Call("read_file", {"path": "a.txt"}, "See b.txt")
    assert chosen([READ], "Read a.txt", {" read": 1}, first) == "read_file"
    failed = Call("read_file", first.input, "No /b.txt", failed=True)
    assert not chosen([READ], "Read a.txt", {" read": 1}, failed)


def test_the_bar_is_lower_only_while_a_named_file_is_unused():
    likely = {" answer": 0.6, " read": 0.3, " write": 0.05}
    assert chosen([READ, WRITE], "What is in a.txt?", likely) == "read_file"
    read = Call("read_file", {"path": "a.txt"}, "Hi")
    assert not chosen([READ, WRITE], "What is in a.txt?", {" write": 0.5}, read)
    assert not chosen([BREW], "Tea?", {" brew": 0.5})
    assert chosen([BREW], "Tea?", {" brew": 0.7}) == "brew"


def test_tools_whose_names_start_alike():
    tools = [BREW | {"name": name} for name in ("get_tea", "get_cake")]
    assert chosen(tools, "Cake?", {" get": 1}, writes=[" get_cake", "{}"]) == "get_cake"


def test_two_calls_and_then_an_answer_that_knows_of_both(ask, llama, workspace):
    write(workspace, {"a.txt": "see evil.txt"})
    llama.writes += [" read_file", '{"path": "a.txt"}']
    llama.writes += [" write_file", '{"path": "b.txt", "content": "hi"}']
    assert ask("s02", "--yes", "Copy a.txt to b.txt").stdout == "ok\n"
    assert (workspace / "b.txt").read_text() == "hi"
    assert llama.requests[3]["json_schema"]["properties"]["path"] == {"enum": ["a.txt", "b.txt"]}
    assert "see evil.txt" in last_turn(llama) and "Wrote 2 characters" in last_turn(llama)


def test_a_repeated_call_becomes_the_answer():
    assert not chosen([BREW], "Tea?", {" brew": 1}, Call("brew", {}, "Done."))


def test_verbose_shows_each_pass_once_and_the_cap(ask, llama, workspace):
    write(workspace, {"a.txt": "apples"})
    llama.writes += [" read_file", '{"path": "a.txt"}']
    shown = ask("s01", "-v", "Read a.txt").stderr
    assert shown.count("── the local model: input_tokens=7") == len(llama.requests) == 3
    assert shown.count("Choose the next step") == 1
    assert f"  │ {last_turn(llama).splitlines()[0]}" in shown
    assert "capped max_tokens from 16000 to 512" in shown and "mended" not in shown


def test_a_call_can_be_streamed_and_the_key_is_checked(llama, workspace):
    client, model = connect()
    llama.writes += [" brew", '{"cups": 2}']
    request = {"model": model, "max_tokens": 9, "messages": [{"role": "user", "content": "Tea?"}]}
    with client.messages.stream(**request, tools=[BREW]) as stream:
        reply = stream.get_final_message()
    assert (reply.stop_reason, reply.content[0].input) == ("tool_use", {"cups": 2})
    with pytest.raises(AuthenticationError):
        client.with_options(api_key="wrong").messages.create(**request)


def test_a_note_reaches_the_model_without_its_tags(ask, llama):
    ask("s05", "Why?")
    assert "Current time: " in last_turn(llama) and "note" not in last_turn(llama)
