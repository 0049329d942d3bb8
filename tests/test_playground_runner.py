"""What the playground's Python works out, without a browser."""

import json
import logging
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT
from playground import assemble, runner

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


@given(texts, texts, texts, texts)
def test_an_edit_is_marked_in_whole_lines_and_all_else_is_unchanged(head, old, new, tail):
    old, new = head + old + tail, head + new + tail
    result = runner.after_edit([("x", old)], [("x", new)])
    start, marked, end = result["parts"][0]["pieces"]
    assert start + marked + end == new
    assert old.startswith(start) and old[len(start) :].endswith(end)
    assert old.removeprefix(start).removesuffix(end).strip("\n") == result["removed"]
    if old == new:
        assert marked == ""
    else:
        assert start[-1:] in "\n"
        assert end[:1] in "\n" or (start + marked)[-1:] in "\n"


def test_a_new_last_line_removes_nothing(ask):
    result = ask(agents=STATE["agents"] + "- Always answer in French.")
    assert (result["added"], result["removed"]) == ("- Always answer in French.", "")
    assert result["change"] == sum(part["change"] for part in result["parts"] if part["source"]) > 0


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


def test_what_the_class_prints_is_shown(ask):
    assert (
        "4 parts"
        in ask(code=STATE["code"].replace(RETURN, f"print(len(sections), 'parts'); {RETURN}"))[
            "log"
        ]
    )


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
