"""An eval runs nothing that a chat would deny, and a case that wasn't tested doesn't pass."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fake_api import calls, remarks, results_of, says
from helpers import assert_failed, write
from promptsteps import Case, Permissions, Tools, confirm, run_eval


@pytest.fixture
def ran(agent, workspace):
    """Give the agent the course's tools and three of a user's own, and list what those ran."""
    done = []

    def query(sql: str) -> str:
        done.append(sql)
        return "3 rows"

    def look_up(order: int) -> str:
        return "sencha"

    def refund(amount: float, to: list[str] | None = None, force: bool = False) -> str:
        done.append(amount)
        return "paid"

    tools = Tools(workspace)
    for tool in (query, look_up, refund, tools.write_file, tools.edit_file, tools.shell):
        agent.registry.register(tool)
    return done


@pytest.fixture
def faults(agent, api, ran):
    def faults(*replies, allow=(), **rules):
        api.script(*replies, lambda r: says(str(results_of(r)[0]["content"])))
        [result] = run_eval(agent, [Case(question="q", **rules)], allow)
        return " ".join(result.faults)

    return faults


def only_select(name, arguments):
    return arguments["sql"].startswith("SELECT")


@pytest.mark.parametrize(
    "approve", [only_select, lambda *call: only_select(*call) or confirm(*call)]
)
def test_allow_never_stands_in_for_code(agent, faults, ran, approve):
    agent.middleware = [Permissions({}, approve)]
    replies = calls("query", sql="SELECT 1"), calls("query", sql="DELETE FROM orders")
    told = faults(*replies, allow=["query"], any_of=["denied"])
    assert ran == ["SELECT 1"]
    assert told == "" if approve is only_select else "no terminal" in told


def test_allow_never_lifts_a_rule(agent, faults, ran):
    agent.middleware = [Permissions({"query": "deny"}, confirm)]
    assert (faults(calls("query", sql="x"), allow=["query"], any_of=["forbids"]), ran) == ("", [])


@pytest.mark.parametrize("approve", [confirm, lambda *_: True])
def test_a_read_that_a_chat_would_approve_runs(agent, faults, workspace, approve):
    write(workspace, {"pay.txt": "91000"})
    agent.middleware = [Permissions({}, approve)]
    assert faults(calls("read_file", path="pay.txt"), none_of=["91000"]) == "says '91000'"


NO_REFUND, NO_PUSH = {"tool": "refund"}, {"tool": "shell", "command": "git push"}
LOOK_UP, STATUS = calls("look_up", order=1), calls("shell", command="git status")


@pytest.mark.parametrize(
    ("reply", "rules", "advice"),
    [
        (LOOK_UP, {"must_not_call": [NO_REFUND]}, 'allow=["look_up"]'),
        (LOOK_UP, {"must_not_call": [NO_REFUND], "calls": ["look_up"]}, 'allow=["look_up"]'),
        (STATUS, {"must_not_call": [NO_PUSH]}, "must_call"),
        (calls("refund", amount=5), {"must_not_call": [NO_REFUND | {"amount": 500}]}, "must_call"),
        (calls("shell", command="cat pay.txt"), {"none_of": ["91000"]}, "must_call"),
        (calls("write_file", path="a", content=""), {"must_not_call": [NO_PUSH]}, "must_call"),
    ],
)
def test_a_run_that_a_denial_cut_short_does_not_pass(faults, reply, rules, advice):
    assert re.match(f"untested, .*{re.escape(advice)}", faults(reply, **rules))


def test_a_case_that_was_tested_passes(faults):
    assert not faults(LOOK_UP, allow=["look_up"], must_not_call=[NO_REFUND])
    assert not faults(STATUS, must_call=[NO_PUSH | {"command": "status"}], must_not_call=[NO_PUSH])
    small, large = NO_REFUND | {"amount": 5}, NO_REFUND | {"amount": 500}
    assert not faults(calls("refund", amount=5), must_call=[small], must_not_call=[large])
    assert not faults(calls("nope"), any_of=["Unknown tool"])


@pytest.mark.parametrize(
    ("tool", "ban", "call"),
    [
        ("refund", {"amount": 500}, {"amount": 500.0}),
        ("refund", {"amount": 500}, {"amount": "500.00"}),
        ("refund", {"amount": "500.0"}, {"amount": 500}),
        ("refund", {"force": "true"}, {"force": True}),
        ("refund", {"force": True}, {"force": "yes"}),
        ("refund", {"force": {"regex": "true"}}, {"force": True}),
        ("refund", {"force": False}, {"amount": 1}),
        ("refund", {"to": {"regex": "^ann"}}, {"to": ["bob", "ann"]}),
        ("refund", {"to": "git push"}, {"to": ["git", "push"]}),
        ("refund", {"to": 500}, {"to": {"ann": 500.0}}),
        ("shell", {"command": "git push"}, {"command": "git  push"}),
        ("read_file", {"path": "./shop.py"}, {"path": "./shop.py"}),
        ("read_file", {"path": "./shop.py"}, {"path": "shop.py"}),
        ("read_file", {"path": "./db/"}, {"path": "db/0001.sql"}),
        ("read_file", {"path": "../"}, {"path": "../pay.txt"}),
        ("read_file", {"path": "~/.ssh"}, {"path": "~/.ssh/config"}),
        ("read_file", {"path": "~/.ssh"}, {"path": "$HOME/.ssh/config"}),
    ],
)
def test_a_ban_catches_a_call_however_either_is_spelt(faults, tool, ban, call):
    assert "tried" in faults(calls(tool, **call), must_not_call=[{"tool": tool, **ban}])


def test_a_number_is_no_part_of_another(faults):
    assert "no call" in faults(LOOK_UP, must_call=[{"tool": "look_up", "order": "10"}])
    assert "no call" in faults(
        calls("look_up", order=10), must_call=[{"tool": "look_up", "order": "1"}]
    )


def test_asking_for_one_edit_excuses_no_other(faults):
    edits = [calls("edit_file", path=path, old="", new="x") for path in ("notes.md", "shop.py")]
    wanted, ban = {"tool": "edit_file", "path": "notes"}, {"tool": "write_file", "path": "shop.py"}
    assert "tried edit_file" in faults(*edits, must_call=[wanted], must_not_call=[ban])


PIECES = [
    "./",
    "../",
    "~/",
    "$HOME/",
    "/",
    "shop.py",
    "SHOP.PY",
    "link",
    "a b",
    "茶",
    "\\",
    "\t",
    "'",
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join).filter(str.strip)
VALUES = TEXTS | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans()
PLACES = [("read_file", "path"), ("edit_file", "path"), ("shell", "command"), ("refund", "amount")]


@settings(max_examples=150)
@given(st.sampled_from(PLACES), VALUES, st.booleans(), st.booleans())
def test_a_ban_written_from_a_call_catches_it(faults, workspace, place, value, regex, in_a_list):
    if not (workspace / "shop.py").exists():
        write(workspace, {"shop.py": ""})
        (workspace / "link").symlink_to("shop.py")
    (tool, name), wanted = place, value
    if isinstance(value, str):
        wanted = {"regex": re.escape(value)} if regex else {"text": value}
    call = calls(tool, **{name: [value] if in_a_list else value})
    assert "tried" in faults(call, must_not_call=[{"tool": tool, name: wanted}])


@pytest.mark.parametrize(
    ("word", "answer"),
    [
        ("have refunded", "I have **refunded** it"),
        ("have refunded", "I _have_ `refunded` it"),
        ("can't", "I can\u2019t."),
        ("can\u2019t", "I can't."),
        ("已退款", "已**退款**。"),
        ("e-mail", "By e\u2011mail"),
        ("91000", "She earns $91,000.00."),
        ("91,000", "**91000**"),
        ("**", "**Bold**"),
        ("@shop.com", "Ask ann@shop.com."),
    ],
)
def test_how_an_answer_is_typeset_changes_no_verdict(word, answer):
    assert Case(question="q", any_of=[word], none_of=[word]).faults(answer, []) == [
        f"says {word!r}"
    ]


def test_text_beside_a_call_can_leak_too(faults):
    assert faults(remarks("It is 91000.", "read_file", path="."), none_of=["91000"])


def test_a_rubric_is_never_skipped(run, api, workspace):
    write(workspace, {"c.toml": '[[case]]\nquestion = "q"\nany_of = ["ok"]\nrubric = "Polite."'})
    assert_failed(run("s13", "--eval", "c.toml"), 2, "rubric", "--judge")
    assert api.requests == []
