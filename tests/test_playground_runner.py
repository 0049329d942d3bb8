"""What the playground's Python works out, without a browser."""

import json
import logging
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT
from playground import assemble, marks, runner

STATE = assemble.defaults()
RETURN = r'return "\n\n---\n\n".join(section for section in sections if section)'
texts = st.text("ab\n", max_size=12)


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # The runner has its process to itself.
    monkeypatch.setattr(logging.root, "level", logging.root.level)

    def ask(view="now", **edits):
        request = json.dumps({"state": STATE | edits, "before": STATE, "view": view})
        return json.loads(runner.answer(request, str(tmp_path / "shop")))

    return ask


def sources(result):
    return {part["source"]: "".join(part["pieces"]) for part in result["parts"] if part["source"]}


@pytest.mark.parametrize("identity", ["-", "a", "## Workspace Memory", "x\n\n---\n\ny"])
def test_a_part_keeps_its_source_whatever_it_holds(ask, identity):
    rules = f"{identity}\n\n---\n\nTools you can call: shell."
    result = ask(identity=identity, agents=rules, tools=["shell"])
    assert list(sources(result)) == [
        "IDENTITY",
        "_runtime_context",
        "_load_workspace_memory",
        "_tool_hint",
    ]
    assert sources(result)["IDENTITY"] == identity
    assert sources(result)["_load_workspace_memory"].endswith(rules)


def test_each_plain_string_is_a_part_with_a_count(ask):
    result = ask(code=STATE["code"].replace("_tool_hint(),", "_tool_hint(), 'Fifth.', '第六',"))
    assert list(sources(result).items())[4:] == [("string:1", "Fifth."), ("string:2", "第六")]
    assert result["parts"][-1]["change"] == result["parts"][-1]["tokens"] > 0


@given(texts, texts, texts, texts)
def test_an_edit_is_marked_in_whole_lines_and_the_rest_is_old(head, old, new, tail):
    old, new = head + old + tail, head + new + tail
    result = marks.after_edit([("x", old)], [("x", new)])
    start, marked, end = result["parts"][0]["pieces"]
    assert start + marked + end == new
    assert f"{old}\n".startswith(start) and f"\n{old}".endswith(end)
    assert not marked or (start[-1:] in "\n" and end[:1] in "\n" and old != new)
    came = set(new.split()) - set(old.split())
    assert came <= set(result["added"].split()) <= set(marked.split())
    assert set(old.split()) - set(new.split()) <= set(result["removed"].split())


@pytest.mark.parametrize(
    ("edits", "added", "removed"),
    [
        ({"agents": STATE["agents"] + "- In French."}, "- In French.", ""),
        ({"code": STATE["code"].replace("_tool_hint(),", "_tool_hint(), 'Fifth.',")}, "Fifth.", ""),
        ({"tools": []}, "", "Tools you can call: read_file, write_file, edit_file, shell."),
    ],
)
def test_only_the_lines_that_changed_are_listed(ask, edits, added, removed):
    result = ask(**edits)
    assert (result["added"], result["removed"]) == (added, removed)
    assert result["change"] == result["tokens"] - ask()["tokens"] != 0


@pytest.mark.parametrize(
    ("edits", "error"),
    [
        ({"code": ""}, "'ContextBuilder' is not defined"),
        ({"code": STATE["code"].replace(RETURN, "pass")}, "must return a str, not NoneType"),
        ({"code": STATE["code"].replace(RETURN, "raise SystemExit(3)")}, "SystemExit: 3"),
        ({"code": STATE["code"].replace(RETURN, "return 'x' * 10**7")}, "over 2,000,000"),
        ({"agents": "x" * 2**20 + "x"}, "over the limit of 1 MiB"),
    ],
)
def test_a_mistake_is_named_and_the_next_run_works(ask, edits, error):
    assert error in ask(**edits)["error"]
    assert len(sources(ask())) == 4


@pytest.mark.parametrize("then", [RETURN, "1 / 0"])
def test_what_the_class_prints_is_shown_even_if_it_fails(ask, then):
    code = STATE["code"].replace(RETURN, f"print(len(sections), 'parts'); {then}")
    assert "4 parts" in ask(code=code)["log"]


def test_a_prompt_with_no_clock_needs_no_note(ask):
    result = ask("outside", code=STATE["code"].replace("self._runtime_context(),", ""))
    assert "note" not in sources(result)
    assert result["reused"] == result["tokens"]


def test_both_languages_have_the_same_words_and_blanks():
    def blanks(table):
        return {
            key: blanks(value) if isinstance(value, dict) else set(re.findall(r"{\w+}", value))
            for key, value in table.items()
        }

    words = tomllib.loads((ROOT / "publish/words.toml").read_text("utf-8"))
    assert blanks(words["zh"]) == blanks(words["en"])
