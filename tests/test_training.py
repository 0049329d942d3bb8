"""The adapter's conversations are well formed, and hold nothing that we test the model with."""

import re
import tomllib

import pytest

from conversations import FILES, Project, read_projects
from helpers import ROOT
from promptsteps import connect

TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_conversation_parses_and_keeps_to_its_tools(path):
    projects = read_projects(path)
    assert projects and all(project.system and project.chats for project in projects)
    for project in projects:
        schemas = {tool["name"]: tool["parameters"] for tool in project.tools}
        for chat in project.chats:
            # A call is followed by its result, and every question gets an answer.
            turns = "".join("c" if "tool_calls" in each else each["role"][0] for each in chat)
            assert re.fullmatch(r"(u+(ctu?)*a)+", turns), chat
            for call in (call["function"] for each in chat for call in each.get("tool_calls", [])):
                schema = schemas[call["name"]]
                assert set(schema["required"]) <= set(call["arguments"]), call
                for name, value in call["arguments"].items():
                    field = schema["properties"][name]
                    assert isinstance(value, TYPES[field["type"]]), call
                    assert value in field.get("enum", [value]), call


def test_only_what_the_model_writes_is_learned():
    call = {"function": {"name": "ring", "arguments": {"who": "<é>"}}}
    chat = [
        {"role": "user", "content": "Ring them."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "content": "Busy."},
        {"role": "assistant", "content": "No luck."},
    ]
    project = Project("Be brief.")
    pieces = list(project.pieces(chat))
    assert project.text([]) + "".join(text for text, _ in pieces) + "\n" == project.text(chat)
    assert [text for text, written in pieces if written] == [
        '<tool_call>\n{"name": "ring", "arguments": {"who": "<é>"}}\n</tool_call><|im_end|>',
        "No luck.<|im_end|>",
    ]


def words(text):
    return " ".join(re.findall(r"\w+", text.lower()))


def test_no_question_of_a_page_or_a_benchmark_is_trained_on():
    patterns = ["README.md", "lessons/**/*.md", "docs/*.md", "benchmarks/*.py", "public/**/*.toml"]
    sources = [path.read_text("utf-8") for each in patterns for path in ROOT.glob(each)]
    tested = [quoted for source in sources for quoted in re.findall(r'"([^"\n]+)"', source)]
    for path in ROOT.glob("benchmarks/cases/*.toml"):
        tested += [case["ask"][0] for case in tomllib.loads(path.read_text("utf-8"))["cases"]]
    chats = [chat for path in FILES for project in read_projects(path) for chat in project.chats]
    # A question comes after any notes. Later turns, such as "yes", mean nothing alone.
    trained = {words(chat[0]["content"].rpartition("</note>")[2]) for chat in chats}
    assert {each for each in trained & set(map(words, tested)) if " " in each} == set()


def test_the_shop_and_the_clerk_are_not_trained_on():
    ours = re.compile(r"\b(tea|teashop|sencha|oolong|refund\w*|shelf \d)\b", re.IGNORECASE)
    assert [path.name for path in FILES if ours.search(path.read_text("utf-8"))] == []


@pytest.mark.local_model
def test_llama_cpp_makes_the_same_text_as_the_trainer(default_model):
    [project, *_] = read_projects(ROOT / "training/data/tools-1.txt")
    chat = next(chat for chat in project.chats if "tool_calls" in chat[1])[:3]
    question, call, result = chat[0], chat[1]["tool_calls"][0]["function"], chat[2]["content"]
    use = {"type": "tool_use", "id": "a", "name": call["name"], "input": call["arguments"]}
    # Replies that were saved by earlier releases begin with a block like this.
    thought = {"type": "thinking", "thinking": "Step: call", "signature": "local"}
    messages = [
        question,
        {"role": "assistant", "content": [thought, use]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "a", "content": result}],
        },
    ]
    tools = [tool | {"input_schema": tool["parameters"]} for tool in project.tools]
    client, model = connect()
    request = {"model": model, "system": project.system, "tools": tools, "messages": messages}
    reply = client.messages.create(**request, max_tokens=1)
    assert reply.local["read"] == project.text(chat, open_a_reply=True)
