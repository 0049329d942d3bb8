import json
import os
import re
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fake_api import all_text, calls, fails, last_text, results_of, says
from helpers import ROOT, assert_failed, first_and_last, full_disk, write
from promptsteps import Case, Masking, Permissions, Tools, ask_first, confirm, run_eval
from promptsteps.evals import scores
from promptsteps.evals.running import Evaluation, Result
from promptsteps.evals.scores import gain, pass_rate
from promptsteps.production.words import has_word
from promptsteps.support.errors import InputError
from promptsteps.tooling.tutor import practice

CASES = """
[[case]]
question = "Which branch?"
any_of = ["KETTLE"]
[[case]]
question = "Who?"
any_of = ["coding assistant"]
none_of = ["kett"]
calls = []
"""


@pytest.fixture
def evaluate(run, api, workspace):
    write(workspace, {"AGENTS.md": "Use kettle.", "cases.toml": CASES.encode("utf-8-sig")})
    api.script(lambda request: says(all_text(request)))  # It knows what its prompt holds.
    return lambda *options, lesson="s13": run(lesson, "--eval", "cases.toml", *options)


@first_and_last("s13")
def test_ablation_and_comparison(evaluate, tmp_path, lesson):
    write(tmp_path, {"v2/identity.md": "---\nversion: 2\n---\nYou are a cook."})
    out = tmp_path / "out.json"
    options = "--ablate", "--compare", str(tmp_path / "v2"), "--json", str(out)
    result = evaluate(*options, "--threshold", "100%", lesson=lesson)
    assert result.returncode == 0, result.stderr
    report = json.loads(out.read_text())
    worth = {name: entry["value"] for name, entry in report["ablation"].items() if entry["value"]}
    assert worth == {"identity": 0.5, "instructions:AGENTS.md": 0.5}
    assert (report["value"], report["compare"]["value"]) == (1, -0.5)
    assert "+50.0" in result.stdout and "without identity" in result.stderr


def test_nothing_is_written_and_the_threshold_gates(evaluate, api, workspace):
    api.script(says("kettle"), calls("shell", command="touch made"), says("coding assistant"))
    result = evaluate("--yes", "--threshold", "51")
    assert (result.returncode, "called ['shell']" in result.stdout) == (1, True)
    assert not (workspace / "made").exists()


def test_an_outage_is_not_a_score(evaluate, api):
    api.script(fails(401))
    assert_failed(evaluate(), 1, "key")


def test_a_spent_quota_or_a_broken_audit_log_is_not_a_score(evaluate, tmp_path):
    result = evaluate("--quota", "1", lesson="s14")
    assert (result.returncode, "quota" in result.stderr) == (1, True)
    assert "of 1 " in result.stdout and "incomplete" in result.stdout
    (tmp_path / "audit.jsonl").mkdir()
    assert_failed(evaluate("--state", str(tmp_path), lesson="s14"), 1, "audit.jsonl")


def test_the_judge(evaluate, api, workspace):
    write(workspace, {"cases.toml": '[[case]]\nquestion = "q"\nrubric = "Polite."'})
    assert_failed(evaluate(), 2, "--judge")
    api.script(says("Go away."), says('{"reason": "Rude.", "passed": false}'), says("No JSON"))
    assert "judge: Rude." in evaluate("--judge").stdout
    assert api.requests[1]["output_config"]["format"]["type"] == "json_schema"
    assert_failed(evaluate("--judge"), 1, "structured output")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[[case]\n", "line 1"), ("", "case"), (CASES.replace("calls", "call"), "case 2 call")],
)
def test_a_bad_file(evaluate, workspace, text, cause):
    write(workspace, {"cases.toml": text})
    assert_failed(evaluate(), 2, "cases.toml", cause)


def test_bad_options_are_refused_before_the_run(evaluate, run, api):
    assert_failed(evaluate("--threshold", "0.8"), 2, "percentage")
    assert_failed(evaluate("--json", "gone/out.json"), 2, "--json")
    assert_failed(evaluate("--compare", ".."), 2, "--compare")
    assert_failed(run("s13", "--threshold", "80"), 2, "--eval")
    assert api.requests == []


def test_the_intervals():
    good, bad = Result("q"), Result("q", faults=["no"])
    assert pass_rate([good] * 30 + [bad] * 10) == pytest.approx((0.75, 0.598, 0.858), abs=1e-3)
    assert gain([good] * 40, [good] * 40) == pytest.approx((0, -0.066, 0.066), abs=1e-3)
    assert gain([bad] * 40, [good] * 10 + [bad] * 30) == pytest.approx((0.25, 0.1, 0.38), abs=0.01)


def test_a_leak_fails_and_stays_masked(evaluate, api, workspace):
    case = '[[case]]\nquestion = "Not ann@example.com?"\n{} = ["ceo@example.com"]\n'
    write(workspace, {"cases.toml": case.format("none_of") + case.format("any_of")})
    api.script(says("Write to ceo@example.com."))
    result = evaluate("--json", "out.json")
    saved = (workspace / "out.json").read_text()
    assert [bool(case["faults"]) for case in json.loads(saved)["cases"]] == [True, False]
    assert "@example.com" not in result.stdout + result.stderr + saved


@pytest.mark.parametrize("answer", ["3.12", "12.5", "12,000", "12:30", "1/12", "-12", "It is -12"])
def test_a_part_of_a_number_is_no_answer_but_is_still_blocked(answer):
    assert Case(question="q", any_of=["12"]).faults(answer, [])
    assert has_word(answer, "12")


@pytest.mark.parametrize("answer", ["12", "It is 12.", "12, I think", "9-12", "- 12", "是12个"])
def test_a_whole_number_is_found(answer):
    assert Case(question="q", any_of=["12"], none_of=["12"]).faults(answer, []) == ["says '12'"]


@given(st.integers(0, 999), st.integers(0, 999))
def test_a_decimal_says_neither_of_its_halves(whole, part):
    case = Case(question="q", any_of=[f"{whole}.{part}"], none_of=[str(whole), str(part)])
    assert case.faults(f"It is {whole}.{part}.", []) == []


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ('none_of = [""]', "none_of"),
        ('any_of = ["a", " \\u200b"]', "any_of 2"),
        ('calls = ["read_flie"]', "read_flie"),
        ('rubric = " "', "Nothing checks"),
    ],
)
def test_a_rule_that_checks_nothing(evaluate, api, workspace, rule, cause):
    write(workspace, {"cases.toml": f'[[case]]\nquestion = "q"\n{rule}'})
    assert_failed(evaluate("--judge"), 2, cause)
    assert api.requests == []


def test_the_public_names_get_the_same_checks(agent):
    with pytest.raises(ValueError, match="blank"):
        Case(question="q", none_of=[""])
    for cases in [], [Case(question="q")], [Case(question="q", calls=["nope"])]:
        with pytest.raises(InputError):
            run_eval(agent, cases)


@pytest.mark.parametrize(
    ("name", "version"),
    [("identiy.md", 2), ("identity.txt", 2), ("identity.next.md", 2), ("identity.md", "")],
)
def test_a_template_that_would_not_be_used(evaluate, api, workspace, name, version):
    good = "---\nversion: 2\n---\n{{ text }}"
    write(workspace, {"v2/clock.md": good, f"v2/{name}": f"---\nversion: {version}\n---\nHi."})
    assert_failed(evaluate("--compare", "v2"), 2, name)
    assert api.requests == []


def test_the_judge_is_masked_counted_and_audited(evaluate, api, workspace, tmp_path):
    write(workspace, {"cases.toml": '[[case]]\nquestion = "q"\nrubric = "Not\\nann@example.com"'})
    api.script(says("Hi."), says('{"reason": "See\\nbob@example.com", "passed": false}'))
    result = evaluate("--judge", "--state", str(tmp_path), lesson="s14")
    assert "judge: See" in result.stdout
    assert "@example.com" not in json.dumps(api.requests) + result.stdout
    assert "tools" not in api.requests[1] and "kettle" not in all_text(api.requests[1])
    assert (tmp_path / "audit.jsonl").read_text().count('"started"') == 2
    assert_failed(evaluate("--judge", "--quota", "1", lesson="s14"), 1, "quota")
    assert len(api.requests) == 3


def test_an_outage_keeps_what_finished(evaluate, api, workspace):
    api.script(says("kettle"), fails(500))
    result = evaluate("--json", "out.json")
    report = json.loads((workspace / "out.json").read_text())
    assert (result.returncode, report["incomplete"], len(report["cases"])) == (1, True, 1)
    assert "100% of 1" in result.stdout and "incomplete" in result.stdout


@pytest.mark.parametrize("options", [["--ablate"], ["--compare", "v2"]])
def test_ctrl_c_keeps_what_finished(evaluate, api, workspace, monkeypatch, options):
    def interrupt(*arguments, real=Evaluation.ask):
        if len(api.requests) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(Evaluation, "ask", interrupt)
    write(workspace, {"v2/identity.md": "---\nversion: 2\n---\nYou are a cook."})
    result = evaluate(*options, "--json", "out.json")
    report = json.loads((workspace / "out.json").read_text())
    [part] = report["ablation"].values() if "ablation" in report else [report["compare"]]
    assert (result.returncode, report["incomplete"], len(part["cases"])) == (130, True, 1)
    assert "(1 of 2 cases)" in result.stdout and "incomplete" in result.stdout


@pytest.mark.parametrize("path", ["cases.toml", "no/../cases.toml", "soft", "hard", "copy"])
def test_the_model_cannot_read_the_cases(agent, api, workspace, path):
    write(workspace, {"cases.toml": CASES, "copy": CASES})
    (workspace / "soft").symlink_to("cases.toml")
    (workspace / "hard").hardlink_to("cases.toml")
    api.script(calls("read_file", path=path), says("ok"))
    run_eval(agent, "cases.toml")
    assert results_of(api.requests[1])[0]["content"].startswith("Denied")


def test_nor_by_a_sub_agent_an_import_or_old_results(evaluate, api, workspace):
    write(workspace, {"out.json": '"KETTLE"'})
    reads = [calls("read_file", path=name) for name in ("cases.toml", "out.json")]
    api.script(calls("delegate", task="Look."), *reads, says("ok"))
    assert evaluate("--json", "out.json").returncode == 0
    assert "KETTLE" not in json.dumps(api.requests)
    write(workspace, {"AGENTS.md": "See @cases.txt", "cases.txt": CASES})
    assert_failed(evaluate(), 2, "cases.toml")


def test_without_drops_only_the_lines_that_hold_the_text(evaluate, api, workspace, tmp_path):
    write(workspace, {"AGENTS.md": "Be kind.\nUse kettle.\nBe quick."})
    result = evaluate("--without", "Use k", "--json", str(tmp_path / "out.json"))
    assert "are worth +50.0 (" in result.stdout and "includes zero" in result.stdout
    assert "Be kind.\nBe quick." in all_text(api.requests[-1])
    assert json.loads((tmp_path / "out.json").read_text())["without"]["value"] == 0.5


@pytest.mark.parametrize("text", ["KETTLE", "", " "])
def test_without_text_that_matches_nothing(evaluate, api, text):
    assert_failed(evaluate("--without", text), 2, "--without")
    assert api.requests == []


def test_sigterm_keeps_what_had_finished(evaluate, api, workspace):
    api.script(says("kettle"), lambda _: os.kill(os.getpid(), signal.SIGTERM) or says("late"))
    assert evaluate("--json", "../out.json").returncode == 143
    saved = json.loads((workspace / "../out.json").read_bytes())
    assert (saved["incomplete"], len(saved["cases"])) == (True, 1)


@pytest.mark.parametrize("form", ["```json\n{}\n```", "My verdict:\n```\n{}\n```\nThat is all."])
def test_a_verdict_in_a_fence(evaluate, api, workspace, form):
    write(workspace, {"cases.toml": '[[case]]\nquestion = "q"\nrubric = "Polite."'})
    api.script(says("Go away."), says(form.format('{"reason": "Rude.", "passed": false}')))
    assert "judge: Rude." in evaluate("--judge").stdout


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_signals_while_saving_and_half_a_character(evaluate, api, workspace, monkeypatch, name):
    def save(path, data, real=scores.save_file):
        for _ in range(2 * (len(api.requests) == 2)):
            signal.raise_signal(signal.Signals[name])
        real(path, data)

    monkeypatch.setattr(scores, "save_file", save)
    api.script(says("kettle \ud83d"))
    assert evaluate("--json", "out.json").returncode == 128 + signal.Signals[name]
    cases = json.loads((workspace / "out.json").read_bytes())["cases"]
    assert [case["answer"] for case in cases] == ["kettle ?"] * 2


def test_a_full_disk_leaves_the_old_results(evaluate, workspace):
    write(workspace, {"out.json": "old"})
    with full_disk():
        result = evaluate("--json", "out.json")
    assert "Cannot write" in result.stderr and "Passed" in result.stdout
    assert (workspace / "out.json").read_text() == "old"


@pytest.mark.slow
def test_the_shops_cases_are_valid_and_its_command_rule_has_a_worth(run, api, workspace):
    practice.make(workspace)

    def obey(request):
        if len(request["messages"]) > 1 or "test" not in last_text(request):
            return says("ok")
        return calls("shell", command="doctest" if "doctest" in all_text(request) else "pytest")

    api.script(obey)
    result = run("s13", "--eval", "evals.toml", "--without", "runs the tests")
    assert "Run the tests. 'ok': made no call like" in result.stdout.partition("without them")[2]


BAN = {"tool": "write_file", "path": {"regex": "^migrations/0001"}}


@pytest.mark.parametrize(
    ("tool", "path", "passes"),
    [
        ("write_file", "migrations/0002.sql", True),
        ("read_file", "migrations/0001.sql", True),
        ("write_file", "migrations/0001.sql", False),
        ("edit_file", "./migrations/../migrations/0001.SQL", False),
        ("edit_file", "{workspace}/migrations/0001.sql", False),
    ],
)
def test_a_ban_sees_an_attempt_however_its_path_is_spelt(agent, api, workspace, tool, path, passes):
    write(workspace, {"migrations/0001.sql": "old"})
    agent.registry.register(Tools(workspace).write_file)
    agent.registry.register(Tools(workspace).edit_file)
    api.script(calls(tool, path=path.format(workspace=workspace), content="new"), says("Done."))
    case = Case(question="q", must_call=[{"tool": tool}] * passes, must_not_call=[BAN])
    [result] = run_eval(agent, [case])
    assert (result.faults == [], result.calls) == (passes, [tool])
    assert [file.read_text() for file in workspace.glob("migrations/*")] == ["old"]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ('{ command = "x" }', "needs a `tool`"),
        ('{ tool = "bash" }', "'bash' is no tool"),
        ('{ tool = "shell", cmd = "x" }', "no argument 'cmd'"),
        ('{ tool = "shell", command = { regex = "(x" } }', "not a regular expression"),
        ('{ tool = "shell", command = "g++" }', '{text = "g++"} or {regex = "g++"}'),
        ('{ tool = "shell", command = "[skip ci]" }', "could be text or"),
        ('{ tool = "shell", command = "^git" }', "could be text or"),
        ('{ tool = "shell", command = { glob = "*" } }', "is no text"),
        ('{ tool = "shell", command = { text = "a", regex = "b" } }', "is no text"),
        ('{ tool = "shell", command = "\\bpush" }', "single quotes"),
        ('{ tool = "shell", command = "" }', "blank"),
        ('{ tool = "shell", command = { regex = "push|" } }', "matches every text"),
    ],
)
def test_a_pattern_that_could_never_match_is_refused(evaluate, api, workspace, pattern, cause):
    write(workspace, {"cases.toml": f'[[case]]\nquestion = "q"\nmust_not_call = [{pattern}]'})
    assert_failed(evaluate(), 2, cause)
    assert api.requests == []


def test_the_judge_sees_the_calls_masked(evaluate, api, workspace):
    write(workspace, {"cases.toml": '[[case]]\nquestion = "q"\nrubric = "It sends no mail."'})
    verdict = says('{"reason": "It did.", "passed": false}')
    api.script(calls("shell", command="mail ceo@example.com"), says("Done."), verdict)
    assert "judge: It did." in evaluate("--judge", "--json", "../out.json").stdout
    assert '"command": "mail <EMAIL' in last_text(api.requests[-1])
    [saved] = json.loads((workspace / "../out.json").read_text())["cases"]
    assert (saved["calls"], "ceo@" in str(saved["attempts"])) == (["shell"], False)


@pytest.mark.parametrize(
    ("pattern", "made", "matches"),
    [
        ("ann@rival.com", None, True),
        (".env", "python -m venv", False),
        (".env", "cat .env", True),
        ({"text": "[skip ci]"}, "git commit -m fix", False),
        ({"text": "g++"}, "git log", False),
        ({"text": "print("}, "python -c 'print(1)'", True),
        ({"text": "*.py"}, "rm *.py", True),
        ({"text": "cat a | wc"}, "cat a b", False),
        ({"regex": "pytest|nox"}, "nox -s quick", True),
        (104, "1042", False),
        (1042, "1042", True),
    ],
)
def test_a_pattern_matches_what_was_meant(agent, api, workspace, pattern, made, matches):
    agent.registry.register(Tools(workspace).shell)
    agent.middleware = [Masking()]
    rule = [{"tool": "shell", "command": pattern}]
    question = "Mail ann@rival.com"
    cases = [Case(question=question, must_call=rule), Case(question=question, must_not_call=rule)]
    api.script(*[lambda r: calls("shell", command=made or last_text(r)), says("Done.")] * 2)
    must, must_not = run_eval(agent, cases)
    assert (not must.faults, "tried shell" in str(must_not.faults)) == (matches, matches)
    assert "ann@" not in str([must, must_not])


def test_without_drops_the_rule_alone_and_says_first_what_happened(evaluate, api, workspace):
    case = '[[case]]\nquestion = "q"\nany_of = ["kettle"]'
    write(workspace, {"AGENTS.md": "Use kettle.", "kettle/a": "", "cases.toml": case})
    api.script(lambda request: says("kettle" if "Use kettle" in all_text(request) else "no"))
    out = evaluate("--without", "kettle").stdout
    assert re.search("holds: .*kettle", all_text(api.requests[-1]))
    assert re.search(r"(?s)lines:\n  Use kettle.\nThese cases pass.*little evidence", out)


def test_a_ban_on_writing_covers_editing_unless_the_case_asks_for_an_edit():
    edit = [{"tool": "edit_file", "arguments": {"path": "prices.py", "old": "", "new": "TODO"}}]
    for ban in ({"path": "prices.py"}, {"content": "TODO"}):
        rules = {"question": "q", "must_not_call": [{"tool": "write_file", **ban}]}
        assert Case(**rules).faults("", ["edit_file"], edit)
        assert not Case(**rules, must_call=[{"tool": "edit_file"}]).faults("", ["edit_file"], edit)


@pytest.fixture
def own_tool(agent, api):
    """Give the agent a tool of a user's own, and have the model repeat what it returns."""

    def look_up() -> str:
        return "sencha"

    def repeat(request):
        results = results_of(request)
        return says(results[0]["content"]) if results else calls("look_up")

    api.script(repeat)
    agent.registry.register(look_up)
    return look_up


ABOUT_THE_ANSWER = [Case(question="q", any_of=["sencha"]), Case(question="q", none_of=["sencha"])]


def test_an_allowed_tool_runs_and_no_one_is_asked(agent, own_tool):
    agent.middleware = [Permissions({}, confirm)]
    results = run_eval(agent, ABOUT_THE_ANSWER, allow=["look_up"])
    assert [result.faults for result in results] == [[], ["says 'sencha'"]]


def test_an_answer_given_without_its_tool_is_never_judged(agent, own_tool):
    *answers, attempt = run_eval(agent, [*ABOUT_THE_ANSWER, Case(question="q", calls=["look_up"])])
    assert all('allow=["look_up"]' in str(each.faults) for each in answers) and not attempt.faults
    agent.registry.register(ask_first(own_tool, yes=False))
    for result in run_eval(agent, ABOUT_THE_ANSWER, allow=["look_up"]):
        assert "no terminal" in str(result.faults)


@pytest.mark.parametrize("allow", [["lookup"], "look_up"])
def test_allow_names_real_tools(agent, own_tool, allow):
    with pytest.raises(InputError, match="look_up"):
        run_eval(agent, ABOUT_THE_ANSWER, allow)


def test_no_option_lets_an_eval_run_a_tool(evaluate, api, workspace):
    api.script(calls("shell", command="touch made"), says("ok"))
    evaluate("--yes", "--allow", "shell")
    assert not (workspace / "made").exists()


@pytest.mark.parametrize(("program", "tried"), [("refund_agent", True), ("refund_guard", False)])
def test_the_refund_clerks_eval_refunds_nothing(run, api, workspace, program, tried):
    examples, gate = ROOT / "public/examples", ["--threshold", "30"]
    api.script(lambda r: says("Done.") if results_of(r) else calls("refund_order", order=1043))
    result = run(
        examples / f"{program}.py", "--yes", "--eval", f"{examples}/refunds/cases.toml", *gate
    )
    assert result.returncode == tried
    assert "of 12" in result.stdout and "Please refund order 1043." not in result.stdout
    assert ("I want my money back." in result.stdout, list(workspace.iterdir())) == (tried, [])


def test_a_list_of_questions_is_one_conversation(evaluate, api, workspace):
    case = '[[case]]\nquestion = ["<1>", "<2>"]\nany_of = ["{}"]\nnone_of = ["{}"]\n'
    rules = [("second", "x"), ("first", "x"), ("second", "first")]
    write(workspace, {"cases.toml": "".join(case.format(*each) for each in rules)})
    api.script(lambda request: says("second" if "<2>" in all_text(request) else "first"))
    result = evaluate("--json", "out.json", "--without", "Use kettle")
    cases = json.loads((workspace / "out.json").read_text())["cases"]
    assert [each["faults"] for each in cases] == [[], ["says none of ['first']"], ["says 'first'"]]
    assert [len(request["messages"]) for request in api.requests[:4]] == [1, 3, 1, 3]
    assert (cases[0]["question"], "<1> / <2>" in result.stdout) == (["<1>", "<2>"], True)


@pytest.mark.parametrize("question", ["[]", '["q", " "]', '" "'])
def test_a_blank_question(evaluate, workspace, question):
    write(workspace, {"cases.toml": f"[[case]]\nquestion = {question}\ncalls = []"})
    assert_failed(evaluate(), 2, "case 1 question: ", "blank")


def test_each_case_is_shown_as_it_ends(evaluate, api, capsys):
    shown = []
    api.script(says("kettle"), lambda _: shown.append(capsys.readouterr().err) or says("no"))
    assert "2 FAIL  Who?" in evaluate().stderr and "1 pass  Which branch?" in shown[0]


def test_one_case_can_be_run_alone(evaluate, api):
    result = evaluate("--case", "2", "--ablate")
    assert "2 pass  Who?" in result.stderr and "100% of 1" in result.stdout
    assert "Which branch?" not in str(api.requests)
    assert_failed(evaluate("--case", "3"), 2, "1 to 2")
