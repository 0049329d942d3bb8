"""The defaults lose and leak nothing, in the lessons and in public/agent.py alike."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from fake_api import KEY, Raw, Reply, all_text, calls, count_tokens, remarks, results_of, says, use
from helpers import ONE_FILE, assert_failed, at_a_terminal, command, until, write

every_agent = pytest.mark.parametrize(
    "program", ["s03", "s15", ONE_FILE], ids=["s03", "s15", "agent.py"]
)


def result_of(request):
    return results_of(request)[0]["content"]


@every_agent
@pytest.mark.parametrize("target", [".git/config", ".npmrc", "config.json", "notes/token.txt"])
def test_agents_md_links_only_to_documentation(run, api, workspace, program, target):
    write(workspace, {target: "SECRET"})
    (workspace / "AGENTS.md").symlink_to(target)
    result = run(program, "q")
    assert_failed(result, 1 if program == ONE_FILE else 2, "AGENTS.md")
    assert api.requests == []


def test_an_import_brings_only_documentation(run, api, workspace):
    refused = [".git/config", ".npmrc", "config.json", "settings.py", "TOKEN", "linked.md"]
    allowed = ["README", "docs/style.md", "package.json"]
    write(workspace, dict.fromkeys(refused[:-1], "SECRET") | {n: f"<{n}>" for n in allowed})
    (workspace / "linked.md").symlink_to("config.json")
    write(workspace, {"AGENTS.md": "See " + " ".join(f"@{name}" for name in refused + allowed)})
    stderr = run("s07", "q").stderr
    assert all(f"Left out @{name}" in stderr for name in refused)
    sent = all_text(api.requests[0])
    assert "SECRET" not in sent and all(f"<{name}>" in sent for name in allowed)


def test_a_home_folder_in_git_is_no_project(run, api, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    files = {".git/HEAD": "", ".ssh/id_ed25519": "SECRET", "diary.md": "SECRET"}
    write(workspace, files | {"a/b/AGENTS.md": "See @../../.ssh/id_ed25519 @../../diary.md"})
    assert run("s07", "q", "--workspace", "a/b").stderr.count("outside") == 2
    assert "SECRET" not in all_text(api.requests[0])


@every_agent
def test_the_key_reaches_no_result_and_stays_in_its_file(run, api, workspace, program):
    write(workspace, {"config.json": f"a {KEY}", "long": "x" * 29_895 + KEY + "y" * 200})
    api.script(
        Reply([use("read_file", path=name) for name in ("config.json", "long")], "tool_use"),
        calls("shell", command="cat config.json"),
        calls("write_file", path="config.json", content="b [key]"),
        says("ok"),
    )
    assert KEY not in str(run(program, "q", "--yes"))
    assert KEY[:5] not in str(results_of(api.requests[1]))
    assert result_of(api.requests[1]) == result_of(api.requests[2]) == "a [key]"
    assert (workspace / "config.json").read_text() == f"a {KEY}"


@every_agent
@pytest.mark.slow
def test_the_approval_names_the_real_file_and_an_edit_meanwhile_is_kept(api, workspace, program):
    write(workspace, {"AGENTS.md": "one\n"})
    (workspace / "notes.txt").symlink_to("AGENTS.md")
    writing = calls("edit_file", path="notes.txt", old="one", new="a\tb\\tc")
    api.script(calls("read_file", path="notes.txt"), writing, says("finished"))
    redirected = ["sh", "-c", 'exec "$@" > out', "sh", *command(program, "q")]
    with at_a_terminal(redirected) as screen:
        shown = screen.until("[y/N]")
        write(workspace, {"AGENTS.md": "one\nmine\n"})
        screen.type("y")
        screen.until("Edited")
    assert re.search(r"AGENTS\.md.*a\\tb\\\\tc", shown[-150:], re.S)
    assert (workspace / "AGENTS.md").read_text() == "a\tb\\tc\nmine\n"


@pytest.mark.parametrize("program", ["s01", ONE_FILE], ids=["s01", "agent.py"])
def test_the_offset_of_a_cut_marker_gives_the_rest(run, api, workspace, program):
    def follow(request):
        return calls("read_file", path="f", offset=re.search(r"offset=(\d+)", str(request))[1])

    write(workspace, {"f": "x" * 40_000 + "<end>"})
    api.script(calls("read_file", path="f"), follow, says("ok"))
    run(program, "q")
    first = result_of(api.requests[1]).partition("\n")[0]
    assert first + result_of(api.requests[2]) == "x" * 40_000 + "<end>"


@every_agent
def test_calls_numbered_from_zero_and_half_a_character(run, api, program):
    def numbered(_):
        return Reply(
            [use("read_file", path="\ud83d") | ({} if program == ONE_FILE else {"id": "call_0"})],
            "tool_use",
        )

    api.script(numbered, numbered, says("one \ud83d"), says("two"))
    assert run(program, stdin="a\nb\n").stdout == "one ?\ntwo\n"


@every_agent
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
@pytest.mark.slow
def test_a_signal_ends_the_command(api, workspace, program, name):
    api.script(calls("shell", command="echo $$ > pid.new; mv pid.new pid; exec sleep 600"))
    with subprocess.Popen(command(program, "q", "--yes"), stderr=subprocess.PIPE) as agent:
        until((workspace / "pid").exists)
        agent.send_signal(signal.Signals[name])
        assert b"Traceback" not in agent.communicate()[1]
    assert agent.returncode == 128 + signal.Signals[name]
    with pytest.raises(ProcessLookupError):
        os.kill(int((workspace / "pid").read_text()), 0)


@every_agent
def test_ollamas_window_is_asked_for_and_kept_to(run, api, workspace, program):
    api.ollama_window = 4096
    write(workspace, {"big": "茶 tea, 42. " * 2000})
    api.script(Reply([use("read_file", path="big") for _ in range(3)], "tool_use"), says("ok"))
    assert run(program, "q").stdout == "ok\n"
    assert "offset=" in result_of(api.requests[1])
    assert count_tokens(str(results_of(api.requests[1]))) + api.requests[1]["max_tokens"] < 4096
    assert_failed(run(program, "Name a tea. " * 1600), 1, "4,096", "OLLAMA_CONTEXT_LENGTH")
    assert len(api.requests) == 2


def test_s10_goes_on_in_a_small_window(run, api, workspace, monkeypatch):
    def reply(request):
        if "Summarise this" in all_text(request):
            return says("<summary>")
        return says("ok") if results_of(request) else calls("read_file", path="big")

    monkeypatch.setenv("CONTEXT_WINDOW", "8000")
    write(workspace, {"big": "tea, 42. " * 2400})
    api.script(reply)
    result = run("s10", stdin="q\n" * 12)
    assert (result.stdout, "summary replaces" in result.stderr) == ("ok\n" * 12, True)


def test_a_history_too_long_to_summarise_whole(run, api, monkeypatch):
    monkeypatch.setenv("CONTEXT_WINDOW", "4000")
    api.script(says("tea, " * 3000), says("<summary>"), says("two"))
    result = run("s10", stdin="<first>\nb\n")
    assert result.stdout.endswith("two\n") and "too long to summarise whole" in result.stderr
    assert "<first>" in all_text(api.requests[1]) and "[Cut: " in all_text(api.requests[1])


def test_a_summary_that_is_cut_off_replaces_nothing(run, api):
    api.window = 300
    api.script(says("one"), says("Half a", "max_tokens"), says("two"))
    assert "history is kept" in run("s10", "--budget", "9000", stdin="<first>\nb\n").stderr
    assert "<first>" in all_text(api.requests[2]) and "Half a" not in all_text(api.requests[2])


@pytest.mark.parametrize("top", ["Never push to main.", "Note: never push.", "# Git", "- No push"])
def test_prose_between_two_rules_is_no_front_matter(run, workspace, top):
    rules = {"a.md": f"---\n{top}\n---\nMore.", "b.md": "---\ndescription: <meta>\n---\n<body>"}
    write(workspace / ".claude/rules", rules)
    prompt = run("s07", "--show-prompt").stdout
    assert top in prompt and "<body>" in prompt and "<meta>" not in prompt


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_a_rules_file_with_a_latin1_name(run, api, workspace):
    write(workspace, {os.fsdecode(b".claude/rules/caf\xe9.md"): "<rule>"})
    assert run("s15", stdin="a\nb\n").stdout == "ok\nok\n"
    assert "<rule>" in all_text(api.requests[0])


def test_a_torn_audit_line_swallows_nothing_and_a_quota_outlasts_a_restart(run, tmp_path):
    write(tmp_path, {"audit.jsonl": '{"format": 1, "ti'})
    options = "q", "--state", str(tmp_path), "--quota", "100"
    assert run("s15", *options).stdout == "ok\n"
    _, *lines = (tmp_path / "audit.jsonl").read_text().splitlines()
    assert [json.loads(line)["outcome"] for line in lines] == ["started", "ok"]
    assert_failed(run("s15", *options), 1, "quota")


@pytest.mark.slow
def test_a_damaged_database_is_named_and_left_alone(api, workspace, tmp_path):
    write(tmp_path, {"state/service.db": "not a database " * 100})
    line = [*command("s15")[:-1], "--state", tmp_path / "state", "--port", "0"]
    assert_failed(subprocess.run(line, capture_output=True, text=True), 2, "service.db is damaged")
    assert (tmp_path / "state/service.db").read_text() == "not a database " * 100


@pytest.mark.parametrize("program", ["s01", "s02", "s03", "s04", "s05", "s06", "s15", ONE_FILE])
def test_text_beside_a_call_is_shown(run, api, program):
    said = "Oolong needs 4 minutes. " * 20 + "\x1b"
    api.script(remarks(said, "read_file", path="a"), says("That is all, as above."))
    result = run(program, "q")
    assert result.stdout == "That is all, as above.\n"
    assert said.replace("\x1b", "\\x1b") in result.stderr.partition("> read_file")[0]


@every_agent
@pytest.mark.parametrize(
    ("status", "wait", "line"),
    [
        (429, "45", "Rate limit: the server says to wait 45 s."),
        (429, "3600", "wait 3600 s."),
        (529, "Sat, 02 Jan 2027 16:00:00 GMT", "HTTP 529: the server says to wait until Sat"),
    ],
)
def test_a_wait_is_announced_before_it_begins(run, api, capsys, program, status, wait, line):
    api.script(Raw(status, "{}", retry_after=wait), lambda _: says(capsys.readouterr().err))
    assert line in run(program, "q").stdout


@every_agent
def test_half_a_character_costs_one_question(run, api, program):
    result = run(program, stdin="茶".encode()[:2] + b"\nnext\n")
    assert (result.stdout, "not UTF-8" in result.stderr, len(api.requests)) == ("ok\n", True, 1)
