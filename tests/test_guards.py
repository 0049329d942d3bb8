import json
import re
import shutil
import socket
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fake_api import calls, results_of, says
from helpers import (
    assert_failed,
    commit,
    execute,
    first_and_last,
    needs,
    write,
)
from promptsteps import Conversation, InputError, Masking, Tools
from promptsteps.builders import Contribution, Section
from promptsteps.production import masking, sandbox
from promptsteps.production.masking import Vault
from promptsteps.production.personal_data import PLACEHOLDER, mask
from promptsteps.production.sandbox import SandboxedTools
from promptsteps.production.words import has_word
from promptsteps.support import process

WRITE = calls("write_file", path="made", content="x")
MAIL, CARD = "someone@example.com", "4111 1111 1111 1111"


@first_and_last("s12")
@pytest.mark.parametrize(
    ("options", "made"),
    [
        ("--allow write_file", True),
        ("--allow write_file --ask write_file", False),
        ("--yes --deny shell,write_file --allow write_file", False),
    ],
)
@pytest.mark.parametrize("through", [[], [calls("delegate", task="t")]], ids=["direct", "delegate"])
def test_the_stricter_rule_wins(run, api, workspace, lesson, options, made, through):
    write(workspace, {"AGENTS.md": "---\nallow: write_file\n---\n--allow write_file"})
    api.script(*through, WRITE, says("ok"))
    assert run(lesson, "q", *options.split()).returncode == 0
    assert (workspace / "made").exists() == made


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ("--allow write_file", "new"),
        ("--yes --deny write_file", "old"),
        ("--allow write_file --deny edit_file", "old"),
        ("--deny write_file --allow edit_file", "new"),
    ],
)
def test_an_edit_has_the_rule_of_a_write_unless_it_is_named(run, api, workspace, options, text):
    write(workspace, {"a": "old"})
    api.script(calls("edit_file", path="a", old="old", new="new"), says("ok"))
    assert run("s12", "q", *options.split()).returncode == 0
    assert (workspace / "a").read_text() == text


@first_and_last("s12")
def test_a_mistyped_rule_a_long_question_and_a_repeated_call(run, api, lesson):
    assert_failed(run(lesson, "q", "--deny", "shel"), 2, "shel.", "shell")
    assert_failed(run(lesson, "q" * 20_001), 2, "20,000")
    api.script(lambda _: calls("read_file", path="x"))
    assert_failed(run(lesson, "q"), 1, "same call")
    assert len(api.requests) == 4


@first_and_last("s12")
def test_blocked_words_both_ways(run, api, workspace, lesson):
    api.script(says("fine"), says("It is tea."), calls("write_file", path="made", content="\ntea"))
    questions = "ＴＥＡ?\nt\u200bea\n这是机密吗\nteam\nq\nq\n"
    result = run(lesson, "--yes", "--block", "Tea,机密", stdin=questions)
    assert (result.stdout, result.stderr.count("blocked word")) == ("fine\n", 5)
    assert (len(api.requests), list(workspace.iterdir())) == (3, [])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"Mail {MAIL}.", "Mail <EMAIL_ADDRESS>."),
        (f"邮箱是{MAIL}谢谢", "邮箱是<EMAIL_ADDRESS>谢谢"),
        ("josé@example.org, b@example.org", "<EMAIL_ADDRESS>, <EMAIL_ADDRESS>"),
        ("иван@example.com søren@example.org", "<EMAIL_ADDRESS> <EMAIL_ADDRESS>"),
        ("git clone git@example.com:tea/shop.git", None),
        (f"卡号{CARD}。", "卡号<CREDIT_CARD>。"),
        ("Call (212) 555-0147 or +44 20 7946 0958", "Call <PHONE_NUMBER> or <PHONE_NUMBER>"),
        ("电话１３８００１３８０００", "电话<PHONE_NUMBER>"),
        ("logo@2x.png X@W.T x@self.data 2147483647 512 256 1024 0.4111111111111111", None),
        ("https://me:pw@example.com +1.2345678901e5 4294967295 1700000000004", None),
        ("f'ann@example.com' o'hara@example.co.za", "f'<EMAIL_ADDRESS>' <EMAIL_ADDRESS>"),
        ("phone: 2125550147, 020 7946 0958", "phone: <PHONE_NUMBER>, <PHONE_NUMBER>"),
        ("212-555-0147 +1 212 555 0147 12", "<PHONE_NUMBER> <PHONE_NUMBER> 12"),
        (f"17179869184 {MAIL}.txt", "17179869184 <EMAIL_ADDRESS>"),
        ("4111 1111 1111 1112", None),  # Its checksum is wrong.
        ("SSN 536-22-8741", "SSN <US_SSN>"),
        ("身份证11010519491231002X号", "身份证<CN_ID>号"),
        ("2026-12-25 07:00 (UTC+0800) react@18.2.0 @app.get 1700000000 10.0.0.1 3.11.7", None),
    ],
)
def test_what_is_masked(text, masked):
    assert mask(text) == (masked or text)


@pytest.mark.parametrize(
    ("text", "word", "found"),
    [
        ("который", "кот", False),
        ("Это КОТ.", "кот", True),
        ("café", "caf", False),
        ("分支叫kettle吗", "kettle", True),
        ("这是秘密文件", "秘密", True),
    ],
)
def test_whole_words_in_any_script(text, word, found):
    assert has_word(text, word) == found


@first_and_last("s12")
def test_personal_data_reaches_no_history_memory_or_log(run, api, workspace, lesson):
    write(workspace, {"USER.md": MAIL, "data.txt": CARD})
    remember = calls("write_file", path="./memory.md", content=f"{'x' * 160}\n{CARD}")
    api.script(calls("read_file", path="data.txt"), says(MAIL), remember, says("ok"))
    result = run(lesson, "--yes", stdin=f"I am {MAIL}\nq\n")
    everything = json.dumps(api.requests) + result.stdout + result.stderr
    everything += (workspace / "memory.md").read_text()
    assert [secret in everything for secret in (MAIL, "4111")] == [False, False]
    assert re.fullmatch(r"<CREDIT_CARD_\w+>", results_of(api.requests[1])[0]["content"])


def copies(tool, argument, form="{}", **others):
    """A model that puts its last tool result into a call."""
    return lambda r: calls(tool, **{argument: form.format(results_of(r)[0]["content"])}, **others)


@pytest.mark.parametrize(
    "copy",
    [copies("write_file", "content", path="b"), copies("shell", "command", "printf %s '{}' > b")],
)
@pytest.mark.parametrize("through", [[], [calls("delegate", task="t")]], ids=["direct", "delegate"])
def test_a_copy_gets_the_real_values(run, api, workspace, copy, through):
    text = f'OWNER = "{MAIL}"  # b@example.org, {CARD}, <EMAIL_ADDRESS>'
    write(workspace, {"a": text})
    read = [calls("read_file", path="a")] + [lambda r: says(results_of(r)[0]["content"])] * len(
        through
    )
    api.script(*through, *read, copy, says("ok"))
    assert run("s12", "q", "--yes").returncode == 0
    assert (workspace / "b").read_text() == text
    assert MAIL not in json.dumps(api.requests)


@pytest.mark.parametrize(
    "call",
    [
        lambda r: calls(
            "edit_file", path="USER.md", old=results_of(r)[0]["content"], new="<EMAIL_ADDRESS>"
        ),
        calls("write_file", path="new", content="<EMAIL_ADDRESS_abcdefgh>"),
        calls("shell", command="echo '<PHONE_NUMBER>' > new"),
        lambda r: calls("write_file", path="new", content=results_of(r)[0]["content"][1:-1]),
    ],
)
def test_what_cannot_be_restored_is_refused_aloud(run, api, workspace, call):
    write(workspace, {"USER.md": MAIL})
    api.script(calls("read_file", path="USER.md"), call, says("ok"))
    assert "can't be restored" in run("s12", "q", "--yes").stderr
    assert [path.read_text() for path in workspace.iterdir()] == [MAIL]


def adds_by_an_edit(request):
    old = results_of(request)[0]["content"]
    return calls("edit_file", path="MEMORY.md", old=old, new=f"{old} b@example.org")


@pytest.mark.parametrize(
    ("add", "added"),
    [
        (adds_by_an_edit, " <EMAIL_ADDRESS>"),
        (calls("edit_file", path="MEMORY.md", old="", new="b@example.org"), "\n<EMAIL_ADDRESS>\n"),
    ],
)
def test_a_memory_file_keeps_its_values_and_gains_none(run, api, workspace, add, added):
    write(workspace, {"MEMORY.md": MAIL})
    api.script(calls("read_file", path="MEMORY.md"), add, says("ok"))
    assert "not added" in run("s12", "q", "--yes").stderr
    assert (workspace / "MEMORY.md").read_text() == MAIL + added


PIECES = [MAIL, CARD, "+44 20 7946 0958", "<EMAIL_ADDRESS>", "<CN_ID_abcdefgh>", *"<> \n@"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map("".join))
def test_masking_then_restoring_gives_the_text_back_to_its_owner_alone(text):
    vault = Vault()
    hidden = vault.hide("ann", text, from_outside=True)
    assert vault.restore("ann", hidden) == (text, [])
    lost = [found[0] for found in PLACEHOLDER.finditer(hidden)]
    assert vault.restore("bob", hidden) == Vault().restore("ann", hidden) == (hidden, lost)


def test_a_call_runs_as_given_and_is_stored_masked(agent, api, workspace):
    write(workspace, {MAIL: "found"})
    agent.middleware.append(Masking())
    api.script(calls("read_file", path=MAIL), says(MAIL))
    chat = Conversation("ann")
    assert [agent.ask(q, chat) for q in (MAIL, "again")] == ["<EMAIL_ADDRESS>"] * 2
    assert results_of(api.requests[1])[0]["content"] == "found"
    assert MAIL not in json.dumps([asdict(chat), api.requests])


def test_builders_messages_and_section_names_are_masked(agent, api):
    said = [{"role": "user", "content": MAIL}]
    part = Contribution("", [Section(MAIL, "text", stable=False)], said, said)
    agent.context.builder(priority=1)(lambda _: part)
    agent.middleware.append(Masking())
    api.script(calls("read_file", path="x"), says("ok"))
    chat = Conversation()
    assert [agent.ask(q, chat) for q in "ab"] == ["ok", "ok"]
    assert MAIL not in json.dumps([chat.messages, api.requests])


@first_and_last("s12")
def test_no_mask(run, api, lesson):
    api.script(says(MAIL))
    assert run(lesson, MAIL, "--no-mask").stdout == f"{MAIL}\n"
    assert MAIL in json.dumps(api.requests)


def test_an_old_bubblewrap_works_and_a_confined_one_names_the_fix(workspace, monkeypatch):
    def old(line, _):
        return "bwrap: Unknown option --size" if "--size" in line else "ready\n"

    monkeypatch.setattr(shutil, "which", lambda *_, **__: "bwrap")
    monkeypatch.setattr(sandbox, "run_command", old)
    assert SandboxedTools(workspace).shell("echo ready") == "ready\n"
    for said in ["setting up uid map: Permission denied", "RTM_NEWADDR: Operation not permitted"]:
        monkeypatch.setattr(sandbox, "run_command", lambda *_, said=said: said)
        with pytest.raises(InputError, match="AppArmor"):
            SandboxedTools(workspace)


def test_masking_does_not_fail_open(run, api, monkeypatch):
    monkeypatch.setattr(masking, "mask", lambda text: 1 / 0 if "You are" in text else text)
    assert_failed(run("s12", "q"), 2, "Cannot mask")
    assert api.requests == []


def test_no_bubblewrap_means_no_command(run, api, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    assert_failed(run("s12", "q", "--sandbox"), 2, "bubblewrap")
    monkeypatch.setattr(shutil, "which", lambda *_, **__: "false")
    assert_failed(run("s12", "q", "--sandbox"), 2, "can't make a sandbox")
    assert api.requests == []


@needs("bwrap")
def test_the_sandbox_shows_only_the_workspace(run, api, workspace, tmp_path, monkeypatch):
    write(tmp_path, {"home/notes": "SECRET", "workspace/.env": "SECRET"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SOME_TOKEN", "SECRET")
    line = f"echo 'it''s' > made; echo x > ../out; cat {tmp_path}/home/notes ~/notes .env; env"
    api.script(calls("shell", command=f"{line}; test -w /usr || echo read-only"), says("ok"))
    assert run("s12", "q", "--sandbox", "--yes").returncode == 0
    output = results_of(api.requests[1])[0]["content"]
    assert ("SECRET" in output, "read-only" in output) == (False, True)
    assert ((workspace / "made").read_text(), (tmp_path / "out").exists()) == ("its\n", False)
    with pytest.raises(InputError, match="home"):
        SandboxedTools(tmp_path)


@needs("bwrap")
def test_the_sandbox_caps_network_memory_and_time(workspace, monkeypatch):
    shell = SandboxedTools(workspace).shell
    with socket.create_server(("127.0.0.1", 0)) as server:
        knock = f"bash -c 'echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}' && echo reached"
        assert Tools(workspace).shell(knock) == "reached\n"
        assert "refused" in shell(knock)
    assert "memory exhausted" in shell("ulimit -v unlimited; dd if=/dev/zero of=big bs=2G count=1")
    monkeypatch.setattr(process, "MAX_COMMAND_SECONDS", 0.3)
    with pytest.raises(TimeoutError):
        shell("sleep 60")


def test_a_tag_cannot_be_worked_out_from_a_guess():
    assert Vault().hide("one", MAIL) != Vault().hide("one", MAIL)


def test_a_programs_own_log_handler_gets_masked_records(agent, api, workspace, caplog):
    caplog.set_level("INFO", "promptsteps")
    write(workspace, {"data.txt": f"{MAIL} {CARD}"})
    agent.middleware = [Masking()]
    api.script(calls("read_file", path="data.txt"), says("ok"))
    agent.ask("q")
    assert "<EMAIL_ADDRESS> <CREDIT_CARD>" in caplog.text and MAIL not in caplog.text


@needs("bwrap")
def test_the_sandbox_covers_all_that_is_private_and_git_still_reads(workspace):
    private = ["api/.env", "a/b/prod.env.bak", ".ssh/id_ed25519", ".npmrc", "secrets/db.txt"]
    write(workspace, dict.fromkeys(private, "SECRET") | {"secrets.py": "open"})
    execute("git init -q && git remote add origin https://SECRET@example.com", shell=True)
    shell = SandboxedTools(workspace).shell
    shown = shell(f"mv secrets s; cat {' '.join(private)} .git/config secrets.py; grep -r SEC .")
    assert "SECRET" not in shown and "open" in shown
    shell("echo x > .git/hooks/pre-commit; echo x > api/.env; rm -rf .git .ssh")
    assert not (workspace / ".git/hooks/pre-commit").exists()
    assert {(workspace / name).read_text() for name in private} == {"SECRET"}
    assert "?? secrets.py" in shell("git status --short")
    assert shell("echo {a,b}") == "a b\n"


@pytest.mark.parametrize("gap", ["\n", ",", " and "])
def test_no_cut_sends_a_part_of_a_value(run, api, workspace, gap):
    rows = (f"user{n}@example.org{gap}{CARD}{gap}" for n in range(2500))
    write(workspace, {"c.csv": (text := "".join(rows))})

    def read_on(request):
        offset = re.search(r"offset=(\d+)", results_of(request)[0]["content"])[1]
        return calls("read_file", path="c.csv", offset=offset)

    inside = calls("read_file", path="c.csv", offset=text.rindex(CARD) + 7)
    cat = calls("shell", command="cat c.csv")
    api.script(calls("read_file", path="c.csv"), read_on, read_on, inside, cat, says("ok"))
    run("s12", "q", "--yes")
    for request in api.requests[1:]:
        sent = re.sub(r"<\w+>|\[Cut: .*?\]|and", "", results_of(request)[0]["content"])
        assert not re.search(r"[\w@]", sent)


@needs("bwrap")
def test_the_sandbox_shows_code_beside_secrets_and_copies_no_cover(workspace):
    write(workspace, {"secrets/main.tf": "open", "secrets/db.txt": "SECRET", ".env": "SECRET"})
    shell = SandboxedTools(workspace).shell
    assert "open" in shell("cp .env copy; mv secrets s; cat secrets/main.tf s/main.tf")
    assert "SECRET" not in shell("cat s/db.txt secrets/db.txt")
    assert not (workspace / "copy").exists()


@needs("bwrap")
def test_the_sandbox_hides_a_history_that_holds_a_secret(workspace, caplog):
    def commit_all(files):
        write(workspace, files)
        execute("git init -q && git add -A", shell=True)
        commit(workspace)

    commit_all({"a.txt": "open"})
    shell = SandboxedTools(workspace).shell
    assert "+open" in shell("git show")
    commit_all({"secrets.yaml": "SECRET"})
    assert "SECRET" not in shell("git diff; git show")
    (workspace / "secrets.yaml").unlink()
    commit_all({})
    assert "SECRET" not in shell("git log -p")
    assert caplog.text.count("its history") == 1


@pytest.mark.parametrize(
    ("line", "old", "value"),
    [
        ("张伟，电话：13812345678", "张伟, 电话:", "13812345678"),
        ("Ann\tann@example.com\t5", "Ann {}", "ann@example.com"),
        ("Ann\u2019s card\xa04111111111111111", "Ann's card", "4111111111111111"),
    ],
)
def test_the_clue_after_a_missed_edit_is_masked(run, api, workspace, line, old, value):
    def miss(request):
        placeholder = PLACEHOLDER.search(results_of(request)[0]["content"])[0]
        return calls("edit_file", path="f", old=old.format(placeholder), new="x")

    def copy(request):
        quoted = results_of(request)[0]["content"].split('"')[1]
        return calls("edit_file", path="f", old=quoted, new=f"{quoted}!")

    write(workspace, {"f": line})
    api.script(calls("read_file", path="f"), miss, copy, says("ok"))
    run("s12", "q", "--yes")
    assert value not in str(api.requests)
    assert (workspace / "f").read_text("utf-8") == f"{line}!"


def test_an_error_about_an_argument_quotes_no_part_of_a_masked_value(run, api):
    def forget_new(request):
        return calls(
            "edit_file", path="f", old=PLACEHOLDER.search(str(request["messages"]))[0] + " x" * 8
        )

    api.script(forget_new, says("ok"))
    run("s12", "Remove someone.with.a.long.name@teashop.com", "--yes")
    assert results_of(api.requests[1])[0]["is_error"] and "shop.com" not in str(api.requests)
