import pytest
from hypothesis import given
from hypothesis import strategies as st

from fake_api import Reply, all_text, calls, count_tokens, says, system_of
from helpers import assert_failed, first_and_last, write
from promptsteps import InputError, Section
from promptsteps.budget import ESSENTIAL, fit
from promptsteps.builders import join

LONG = "".join(f"- Root rule {n}.\n" for n in range(2000))
texts = st.builds(
    lambda piece, times: piece * times,
    st.text(min_size=1, max_size=9) | st.sampled_from(["茶", "```\nx", "word ", "\n\n---\n\n"]),
    st.integers(1, 400),
)


@given(
    st.lists(st.tuples(texts, st.integers(0, 99)), max_size=12),
    st.integers(1, 2500),
    st.sampled_from([count_tokens, len, lambda text: len(text.encode())]),
)
def test_the_budget_holds_for_any_sections(drawn, budget, count):
    identity = Section("identity", "I am.", keep=ESSENTIAL)
    rest = [Section(f"file{n}.md", text, keep=keep) for n, (text, keep) in enumerate(drawn)]
    try:
        fitted = fit([identity, *rest], budget, count)
    except InputError:
        assert budget < 60  # The identity and one marker.
        return
    assert count(join(fitted.sections)) <= budget
    assert fitted.sections[0] == identity
    whole = [section for section in rest if section in fitted.sections]
    cut = [section for section in rest if section not in whole]
    assert set(fitted.cuts) == {section.name for section in cut}
    assert all(lost.keep <= kept.keep for lost in cut for kept in whole)
    assert not cut or "to fit the budget" in join(fitted.sections)


def test_a_cut_keeps_whole_characters_and_closes_a_fence():
    [section] = fit([Section("a.md", "```\n" + "茶" * 999)], 200, len).sections
    assert section.text.endswith("茶\n```\n\n[The rest of a.md was cut to fit the budget.]")


@first_and_last("s10")
@pytest.mark.parametrize("can_count", [True, False])
def test_the_nearest_rules_survive(run, api, workspace, lesson, can_count):
    write(workspace, {".git": "", "AGENTS.md": LONG, "src/AGENTS.md": "Nearest rule."})
    api.can_count = can_count
    api.script(calls("read_file", path="x"), says("ok"))
    result = run(lesson, "--workspace", "src", "--budget", "1,000", stdin="a\nb\n")
    system = system_of(api.requests[0])
    assert 500 < count_tokens(system) <= 1000
    for words in ["You are", "Nearest rule.", "Root rule 1.", "rest of instructions:AGENTS.md"]:
        assert words in system
    assert "warning: Left out instructions:AGENTS.md" in result.stderr
    assert ("estimate" in result.stderr) != can_count
    assert len(api.counted) == len(set(api.counted)) <= 4


@first_and_last("s10")
def test_the_default_follows_the_window_and_explain_reports_cuts(run, api, workspace, lesson):
    write(workspace, {"AGENTS.md": LONG})
    assert "budget of 2,048" in run(lesson, "--explain", "--local").stdout
    assert api.keys == []
    api.window = 4000
    run(lesson, "q")
    api.window = None
    run(lesson, "q", "--model", "unheard-of")
    assert 500 < count_tokens(system_of(api.requests[0])) <= 1000
    assert LONG.strip() in system_of(api.requests[1])


@first_and_last("s10")
@pytest.mark.parametrize("budget", ["5", "0", "-3", "1.5", "lots"])
def test_an_impossible_budget(run, lesson, budget):
    assert_failed(run(lesson, "q", "--budget", budget), 2, "--budget")


@first_and_last("s10")
def test_a_full_history_becomes_a_summary_in_a_new_conversation(run, api, lesson):
    api.window = 300  # Every scripted reply reports 215 tokens.
    api.script(says("one"), Reply([]), says("<summary>"), says("two"))
    result = run(lesson, "--budget", "9000", stdin="<first>\n<failed>\n<second>\n")
    assert (result.stdout, "summary replaces" in result.stderr) == ("one\ntwo\n", True)
    *_, asked, answered = map(all_text, api.requests)
    assert "<first>" in asked
    assert [f"<{w}>" in answered for w in ("first", "failed", "summary", "second")] == [0, 0, 1, 1]
    assert "Current time" in answered


def test_the_window_is_the_setting_else_known_else_said_to_be_assumed(run, workspace, monkeypatch):
    write(workspace, {"AGENTS.md": LONG * 4})
    assert "Left out" not in run("s10", "--show-prompt").stderr
    assert "assumed to be 200000" in run("s10", "--show-prompt", "--model", "other").stderr
    monkeypatch.setenv("CONTEXT_WINDOW", "4,096")
    stderr = run("s10", "q").stderr
    assert "budget of 1,024" in stderr and "assumed" not in stderr
    monkeypatch.setenv("CONTEXT_WINDOW", "4k")
    assert_failed(run("s10", "q"), 2, "CONTEXT_WINDOW")


def test_context_window_lowers_the_local_models_and_the_summary_is_shown(run, llama, monkeypatch):
    monkeypatch.setenv("CONTEXT_WINDOW", "1000")
    assert "Summary: ok" in run("s10", "--local", stdin="a\nb\n").stderr
