"""AGENTS.md as people really save it, in every lesson that reads it."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from fake_api import all_text, says, system_of
from helpers import assert_failed, command, every_copy, execute, first_and_last, write

RULES = "## Rules\n- 用中文回答 — ok\n- No tabs"


@pytest.fixture
def prompt(run, lesson):
    def prompt():
        result = run(lesson, "--show-prompt")
        assert result.returncode == 0, result.stderr
        return result.stdout

    return prompt


@first_and_last("s03")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_any_unicode_file_reads_as_the_clean_one(prompt, workspace, encoding, newline):
    write(workspace, {"AGENTS.md": f"{RULES}\n".replace("\n", newline).encode(encoding)})
    assert f"\n\n{RULES}\n\n---\n\n" in prompt()


@first_and_last("s03")
@pytest.mark.parametrize("encoding", ["ascii", "gbk", "cp1252"])
def test_the_locale_changes_nothing(api, workspace, lesson, encoding):
    write(workspace, {"AGENTS.md": RULES})
    legacy = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": encoding}
    assert RULES in execute(command(lesson, "--show-prompt"), env=os.environ | legacy).stdout


def link_out(path):
    write(path.parent, {"../outside.md": "SECRET"})
    path.symlink_to("../outside.md")


def link_to_dotenv(path):
    write(path.parent, {".env": "SECRET"})
    path.symlink_to(".env")


@first_and_last("s03")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(b"Don\x92t push"), "Save it as UTF-8"),
        (lambda path: path.write_bytes("用中文回答".encode("gbk")), "Save it as UTF-8"),
        (lambda path: path.write_bytes(b"Rules " + "more".encode("utf-16-le")), "Save it as UTF-8"),
        (lambda path: path.write_bytes(b"x" * (2**20 + 1)), "1 MiB"),
        (Path.mkdir, "folder"),
        (os.mkfifo, "pipe"),
        (lambda path: path.symlink_to("gone.md"), "broken link"),
        (lambda path: path.symlink_to(path.name), "links"),
        (lambda path: path.write_text(path.name), "circle"),
        (link_out, "outside"),
        (link_to_dotenv, ".env"),
    ],
)
def test_a_bad_file_stops_the_question(run, api, workspace, lesson, make, cause):
    make(workspace / "AGENTS.md")
    write(workspace, {"CLAUDE.md": "No stand-in"})
    assert_failed(run(lesson, "q"), 2, "AGENTS.md", cause)
    assert api.requests == []


@every_copy("s03")
def test_an_unreadable_file_stops_the_question(run, workspace, monkeypatch, lesson):
    write(workspace, {"AGENTS.md": RULES})
    real_open = Path.open

    def refuse(path, *args, **kwargs):  # File modes don't stop root.
        if path.name == "AGENTS.md":
            raise PermissionError(13, "Permission denied")
        return real_open(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", refuse)
    assert_failed(run(lesson, "q"), 2, "AGENTS.md", "Permission denied")


@every_copy("s03")
@pytest.mark.parametrize(
    "files",
    [
        {"agents.md": RULES},
        {"AGENTS.MD": RULES},
        {"AGENTS.MD": "loser", "agents.md": "loser", "AGENTS.md": RULES},
        {"CLAUDE.md": RULES},
        {"AGENTS.md": "", "CLAUDE.md": RULES},
        {"AGENTS.md": "\ufeff \r\n\t\n", "CLAUDE.md": RULES},
    ],
)
def test_which_file_is_loaded(prompt, workspace, files):
    write(workspace, files)
    assert prompt().count(RULES) == 1
    assert "loser" not in prompt()


@first_and_last("s03")
def test_a_link_to_the_other_file_gives_one_copy(run, workspace, lesson):
    write(workspace, {"CLAUDE.md": RULES})
    (workspace / "AGENTS.md").symlink_to("CLAUDE.md")
    result = run(lesson, "--show-prompt")
    assert result.stdout.count(RULES) == 1
    assert "passed over" not in result.stderr


@first_and_last("s03")
def test_a_link_may_leave_the_workspace_but_not_the_repository(prompt, workspace):
    write(workspace.parent, {".git": "gitdir: elsewhere", "docs/rules.md": RULES})
    (workspace / "AGENTS.md").symlink_to("../docs/rules.md")
    assert RULES in prompt()


@every_copy("s03")
def test_no_file_gives_no_section(prompt):
    assert "Workspace Memory" not in prompt()
    assert all(part.strip() for part in prompt().split("\n---\n"))


@first_and_last("s03")
def test_markup_stays_text(run, api, prompt, workspace, lesson):
    text = "    {repo} {{ x }} {% if %} [/path] pkg[cli] :smile:\n\n---\n\n```python\n\topen"
    write(workspace, {"AGENTS.md": text})
    run(lesson, "q")
    assert text in prompt()
    assert text in system_of(api.requests[0])


@every_copy("s03")
def test_an_edit_reaches_the_next_question(run, api, workspace, lesson):
    path = workspace / "AGENTS.md"
    path.write_text("Use Python 3.12")
    before = path.stat()

    def edit(_):
        path.write_text("Use Python 3.10")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return says("ok")

    api.script(edit, says("ok"))
    assert run(lesson, stdin="one\ntwo\n").returncode == 0
    assert ["Use Python 3.10" in all_text(request) for request in api.requests] == [False, True]


@every_copy("s03")
def test_the_model_is_told_the_local_time_and_the_folder(
    run, api, workspace, monkeypatch, time_machine, lesson
):
    time_machine.move_to(datetime(2026, 12, 24, 23, 0, tzinfo=UTC))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Shanghai")
        time.tzset()
        run(lesson, "q")
    time.tzset()
    assert "Friday 2026-12-25 07:00 (UTC+0800)" in all_text(api.requests[0])
    assert str(workspace) in all_text(api.requests[0])


@first_and_last("s03")
@pytest.mark.parametrize("pointer", ["CLAUDE.md", "./CLAUDE.md\r\n", "@CLAUDE.md", "docs/a b.md"])
def test_a_link_that_git_saved_as_text(run, workspace, lesson, pointer):
    write(workspace, {"AGENTS.md": pointer, "docs/a b.md": "../CLAUDE.md", "CLAUDE.md": RULES})
    result = run(lesson, "--show-prompt")
    assert result.stdout.count(RULES) == 1
    assert f"\n{pointer.strip()}\n" not in result.stdout
    assert "passed over" not in result.stderr


@first_and_last("s03")
def test_a_link_saved_as_text_cannot_leave_the_project(run, workspace, lesson):
    write(workspace, {"AGENTS.md": "../other.md", "../other.md": "SECRET"})
    assert_failed(run(lesson, "q"), 2, "other.md", "outside")
