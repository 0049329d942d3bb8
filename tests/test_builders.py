import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fake_api import all_text, count_tokens, use
from helpers import assert_failed, every_copy, first_and_last, write
from promptsteps import Contribution, InputError, Request
from promptsteps.support.experience import recall

USER, ASSISTANT = ({"role": role, "content": role} for role in ("user", "assistant"))


def test_with_no_match_s04_sends_what_s03_does(run, api, workspace, time_machine):
    time_machine.move_to(datetime(2026, 1, 1, tzinfo=UTC), tick=False)
    write(workspace, {"AGENTS.md": "Be kind.", "EXPERIENCE.md": "- The tea is hot."})
    run("s03", "What is the time?")
    run("s04", "What is the time?")
    assert api.requests[0] == api.requests[1]


def test_order_is_priority_then_registration(context):
    context.builder(2)(lambda _: "late")
    context.builder(1)(lambda _: "tie-b")
    context.builder(1)(lambda _: Contribution("front", "tie-a", [USER, ASSISTANT], [USER]))
    context.builder(0, match=lambda _: False)(lambda _: "unmatched")
    context.builder(0)(lambda _: " \n")
    prompt = context.build(Request())
    assert [section.text for section in prompt.sections] == ["front", "tie-b", "tie-a", "late"]
    assert (prompt.before, prompt.after) == ([USER, ASSISTANT], [USER])


@pytest.mark.parametrize("broken", [lambda _: 1 / 0, lambda _: 7, lambda r: r.messages.clear()])
def test_a_broken_builder_spoils_nothing(context, broken):
    context.builder(1)(broken)
    context.builder(2)(lambda _: "fine")
    messages = [USER]
    assert context.build(Request("q", messages)).system == "fine"
    assert messages == [USER]


@pytest.mark.parametrize(
    ("part", "advice"),
    [
        (Contribution(append_messages=[ASSISTANT]), "prepend_messages"),
        (Contribution(prepend_messages=[{"role": "system", "content": "x"}]), "append_system"),
        (Contribution(append_messages=[{"role": "user", "content": " "}]), "Return None"),
        (Contribution(prepend_messages=[{"role": "assistant", "content": [use("x")]}]), "result"),
    ],
)
def test_an_invalid_contribution_says_what_to_do(context, part, advice):
    @context.builder(1)
    def culprit(_):
        return part

    with pytest.raises(InputError, match=f"culprit .*{advice}"):
        context.build(Request())


@every_copy("s04")
def test_the_conditional_builders(run, api, workspace, lesson):
    write(workspace, {"EXPERIENCE.md": "- Refunds need the blue form.\n- 部署之前先运行测试"})
    for question in ["How does a refund work?", "部署报错了"]:
        run(lesson, question)
    clues = ["blue form", "先运行测试", "likely cause"]
    found = [[clue in all_text(request) for clue in clues] for request in api.requests]
    assert found == [[True, False, False], [False, True, True]]


@first_and_last("s04")
def test_a_bad_experience_file_is_skipped_with_one_warning(run, workspace, lesson):
    write(workspace, {"EXPERIENCE.md": b"- Don\x92t"})
    result = run(lesson, "refunds")
    assert result.stdout == "ok\n"
    assert len(re.findall("warning: .*EXPERIENCE.md", result.stderr)) == 1


@first_and_last("s04")
def test_explain_lists_sizes_and_faults_with_no_model(run, api, workspace, lesson):
    write(workspace, {"AGENTS.md": b"Don\x92t"})
    result = run(lesson, "--explain")
    assert (result.returncode, api.keys) == (0, [])
    assert re.search(r"^identity .* 10 +system +14 +█", result.stdout, re.M)
    for words in ["estimate", "debug_hint: does not match", "Save it as UTF-8"]:
        assert words in result.stdout


def test_the_three_best_bullets_come_back_whole(workspace):
    best = "1. Deploying the\n   database takes an hour."
    others = "".join(f"* Deploy site {n} on a Monday, after lunch.\n" for n in range(5))
    write(workspace, {"EXPERIENCE.md": f"{others}\n```\n- deploy database\n```\n{best}\n"})
    found = recall(workspace, "How do I deploy the ＤＡＴＡＢＡＳＥ?")
    assert (len(found), found[0]) == (3, best)


@pytest.mark.parametrize("question", ["部署", "怎么部署？", "署", "deploy部署"])
def test_chinese_is_found(workspace, question):
    write(workspace, {"EXPERIENCE.md": "- 部署之前先运行测试\n- 部门会议在周一"})
    assert recall(workspace, question) == ["- 部署之前先运行测试"]


@given(st.text() | st.lists(st.sampled_from([*'"*^:(){}-+_', " NOT ", " NEAR", "x"])).map("".join))
def test_a_question_is_never_query_syntax(workspace, question):
    write(workspace, {"EXPERIENCE.md": "- kettle"})
    assert recall(workspace, f"kettle {question}") == ["- kettle"]


@first_and_last("s04")
def test_explain_prices_each_tool_and_exact_asks_the_endpoint(run, api, lesson):
    assert re.search(r"^tool:write_file .* tools +\d{3} ", run(lesson, "--explain").stdout, re.M)
    shown = run(lesson, "--explain", "--exact").stdout
    run(lesson, "q")
    schema = json.dumps(api.requests[0]["tools"][1])
    assert re.search(rf"^tool:write_file .* tools +{count_tokens(schema)} ", shown, re.M)
    assert re.search(r"^identity .* system +11 ", shown, re.M) and "estimate" not in shown
    api.can_count = False
    assert_failed(run(lesson, "--explain", "--exact"), 1, "can't count")
    assert_failed(run(lesson, "q", "--exact"), 2, "--explain")
