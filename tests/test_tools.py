"""The four tools. Most tests run on both the package's and those of public/agent.py."""

import importlib.util
import os
import re
import signal
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ONE_FILE, execute, full_disk, write
from promptsteps import InputError, Tools
from promptsteps.support import process

spec = importlib.util.spec_from_file_location("one_file", ONE_FILE)
spec.loader.exec_module(one_file := importlib.util.module_from_spec(spec))
REFUSED = (InputError, one_file.AgentError)
package_only = pytest.mark.parametrize("tools", [Tools], indirect=True)
PRIVATE = """.env .ENV a/.env.local prod.env prod.env.bak prod.env.2 a/../.env .envrc link
    .git/config a/.git/config .bare/config .ssh/id_ed25519 id_rsa .netrc .npmrc .npmrc.old
    .pypirc .pgpass
    .envs/.production/.postgres .aws/credentials .git-credentials tls/server.key secrets.yaml
    secrets/db.txt terraform.tfstate.backup .bash_history""".split()  # noqa: SIM905
ORDINARY = """.env.example prod.env.sample .gitignore .gitattributes .github/workflows/ci.yml
    secrets.py secrets/manager.py environment.yml app.env.ts id_rsa.pub tokens.json""".split()  # noqa: SIM905


@pytest.fixture(params=[Tools, one_file.Tools], ids=["package", "agent.py"])
def tools(workspace, request):
    return request.param(workspace)


@pytest.mark.parametrize("path", PRIVATE)
def test_secrets_are_neither_read_nor_written(tools, workspace, path):
    write(workspace, {".env": "SECRET", path.replace("link", ".env"): "SECRET"})
    (workspace / "link").symlink_to(".env")
    with pytest.raises(REFUSED, match="secrets"):
        tools.read_file(path)
    with pytest.raises(REFUSED, match="secrets"):
        tools.write_file(path, "x")


@pytest.mark.parametrize("path", ORDINARY)
def test_a_file_that_only_sounds_private(tools, workspace, path):
    write(workspace, {path: "KEY="})
    assert tools.read_file(path) == "KEY="


def test_dot_files_are_private_in_a_workspace_that_holds_the_home(tools, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    write(workspace, {".config/gh/hosts.yml": "SECRET", "shop/.gitignore": "a"})
    assert tools.read_file("shop/.gitignore") == "a"
    with pytest.raises(REFUSED, match="secrets"):
        tools.read_file(".config/gh/hosts.yml")


@pytest.mark.parametrize(
    "path", ["../new", "../workspace2/new", "up/new", "dangling", "~/new", "$HOME/new"]
)
def test_a_write_stays_in_the_workspace(tools, workspace, path):
    (workspace / "up").symlink_to("..")
    (workspace / "dangling").symlink_to("../new")
    with pytest.raises(REFUSED, match="outside"):
        tools.write_file(path, "x")
    assert list(workspace.parent.iterdir()) == [workspace]


def test_a_write_keeps_the_mode_and_the_link(tools, workspace):
    write(workspace, {"bin/run": "old"})
    tools.read_file("bin/run")
    (workspace / "bin/run").chmod(0o750)
    (workspace / "link").symlink_to("bin/run")
    tools.write_file("link", "新\r\n")
    assert (workspace / "bin/run").read_bytes() == "新\r\n".encode()
    assert (workspace / "bin/run").stat().st_mode & 0o777 == 0o750


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tools, workspace):
    write(workspace, {"a.txt": "old"})
    tools.read_file("a.txt")
    with full_disk(), pytest.raises(OSError, match="too large"):
        tools.write_file("a.txt", "new" * 1000)
    assert [(p.name, p.read_text()) for p in workspace.iterdir()] == [("a.txt", "old")]


@pytest.mark.parametrize(
    ("tool", "argument"), [("shell", "head -c 500000000 /dev/zero"), ("read_file", "big.txt")]
)
def test_a_huge_result_is_cut_and_never_held(tools, workspace, tool, argument):
    write(workspace, {"big.txt": "茶" * 5_000_000})
    tracemalloc.start()
    result = getattr(tools, tool)(argument)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 29_900 < len(result) <= 30_000
    assert "\n[Cut: " in result
    reads_whole = tool == "read_file" and isinstance(tools, one_file.Tools)  # Up to its 16 MiB.
    assert peak < (100_000_000 if reads_whole else 3_000_000)


def test_a_timeout_kills_the_children_too(tools, workspace, monkeypatch):
    for module in (process, one_file):
        monkeypatch.setattr(module, "MAX_COMMAND_SECONDS", 1)
    os.mkfifo("alive")
    watcher = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(TimeoutError, match="started"):
        tools.shell("(echo hi; sleep 600) > alive & echo started; wait")
    os.set_blocking(watcher, True)
    with os.fdopen(watcher) as pipe:
        assert pipe.read() == "hi\n"  # The pipe ends only when its writer is dead.


@package_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_as_a_command_starts_kills_it_too(tools, monkeypatch, request, name):
    number, popen, started = signal.Signals[name], subprocess.Popen, []

    def start_and_signal(*args, **options):
        started.append(popen(*args, **options))
        request.addfinalizer(started[0].kill)
        signal.raise_signal(number)
        return started[0]

    def leave(*_):
        sys.exit(name)

    before = signal.signal(number, leave)
    request.addfinalizer(lambda: signal.signal(number, before))
    monkeypatch.setattr(subprocess, "Popen", start_and_signal)
    with pytest.raises(SystemExit, match=name):
        tools.shell("exec sleep 600")
    assert started[0].poll() == -signal.SIGKILL
    assert signal.getsignal(number) is leave


FORMS = [("", "utf-8")] + [
    ("\ufeff", f"utf-{n}") for n in ["8", "16-le", "16-be", "32-le", "32-be"]
]
LONG = {
    "lines": "".join(f"value_{n} = {n}\n" for n in range(4000)),
    "equal lines": "the same line\n" * 4700,
    "one line": "x" * 65_000,
    "just over": "".join(f"{n:09}\n" for n in range(3001)),
}


@given(st.text("ab 茶🍵\r\n\f\x85\u2028\ufeff"), st.sampled_from(FORMS))
def test_reading_and_writing_back_changes_no_byte(tools, workspace, text, form):
    data = (form[0] + text).encode(form[1])
    write(workspace, {"f": data})
    tools.write_file("f", tools.read_file("f"))
    assert (workspace / "f").read_bytes() == data


@given(st.lists(st.sampled_from(["a\n", "a\r\n", "a\r"])), st.integers(0), st.sampled_from(FORMS))
def test_an_edit_changes_one_character(tools, workspace, lines, at, form):
    lines.insert(at % (len(lines) + 1), "X\r\n")
    text = form[0] + "".join(lines)
    write(workspace, {"f": text.encode(form[1])})
    tools.write_file("f", tools.read_file("f").replace("X", "a"))
    assert (workspace / "f").read_bytes() == text.replace("X", "a").encode(form[1])


@pytest.mark.parametrize("form", FORMS)
def test_edit_file_changes_one_place_in_a_large_file(tools, workspace, form):
    text = form[0] + "".join(f"茶_{n} = {n}\r\n" for n in range(100_000))
    write(workspace, {"f": text.encode(form[1])})
    tools.edit_file("f", "_70000 = 70000\n茶", "_70000 = 0\n\n茶")
    expected = text.replace("_70000 = 70000\r\n", "_70000 = 0\r\n\r\n")
    assert (workspace / "f").read_bytes() == expected.encode(form[1])


@pytest.mark.parametrize(
    ("path", "old", "cause"),
    [
        ("f", "b", "not in the file"),
        ("f", "", "not in the file"),
        ("f", "aa", "more than once"),
        (".env", "aaa", "secrets"),
        ("../f", "aaa", "outside"),
    ],
)
def test_an_edit_that_is_refused(tools, workspace, path, old, cause):
    write(workspace, {path: "aaa"})
    with pytest.raises(REFUSED, match=cause):
        tools.edit_file(path, old, "x")
    assert (workspace / path).read_text() == "aaa"


def test_a_name_in_the_wrong_case_makes_no_second_file(tools, workspace):
    write(workspace, {"MEMORY.md": "a"})
    tools.write_file("memory.md", tools.read_file("memory.md") + "b")
    assert (workspace / "MEMORY.md").read_text() == "ab"
    assert os.listdir() == ["MEMORY.md"]


@package_only
def test_a_new_line_gets_the_usual_end(tools, workspace):
    write(workspace, {"f": "a\r\nb\nc\r\n"})
    tools.read_file("f")
    tools.write_file("f", "new\na\nb\nc\nlast\n")
    assert (workspace / "f").read_bytes() == b"new\r\na\r\nb\nc\r\nlast\r\n"


@pytest.mark.parametrize("kind", LONG)
def test_a_long_file_is_written_back_only_whole(tools, workspace, kind):
    saved = LONG[kind].replace("\n", "\r\n")
    write(workspace, {"f": saved})
    text, result = "", tools.read_file("f")
    while cut := re.search(r"\n\[Cut: .*offset=(\d+).*\]$", result):
        text += result[: cut.start()]
        with pytest.raises(REFUSED, match="Not written"):
            tools.write_file("f", text)
        result = tools.read_file("f", int(cut[1]))
    assert text + result == LONG[kind]
    tools.write_file("f", "!" + text + result + "!")
    assert (workspace / "f").read_bytes() == f"!{saved}!".encode()


@pytest.mark.parametrize("offset", [-1, 3, 10**30])
def test_an_offset_outside_the_file(tools, workspace, offset):
    write(workspace, {"f": "abc"})
    with pytest.raises(REFUSED, match="no text at offset"):
        tools.read_file("f", offset)


@package_only
def test_above_the_workspace_only_a_skills_files_are_read(tools, workspace):
    names = [
        ".git",
        "private",
        "skills/loose",
        "skills/s/SKILL.md",
        "skills/s/a/b",
        "skills/s/.env",
    ]
    write(workspace.parent, dict.fromkeys(names, "text"))
    (workspace.parent / "skills/s/link").symlink_to("../../private")
    assert tools.read_file("../skills/s/a/b") == "text"
    for name in ["private", "skills/loose", "skills/s/.env", "skills/s/link", "skills/s/../loose"]:
        with pytest.raises(REFUSED):
            tools.read_file(f"../{name}")
    with pytest.raises(REFUSED, match="outside"):
        tools.write_file("../skills/s/a/b", "x")


def test_a_file_is_replaced_only_as_it_was_read(tools, workspace):
    write(workspace, {"f": "one\n"})
    with pytest.raises(REFUSED, match="Read it"):
        tools.write_file("f", "new")
    tools.read_file("f")
    write(workspace, {"f": "one\nmine\n"})
    with pytest.raises(REFUSED, match="changed since it was read"):
        tools.write_file("f", "one\nnew\n")
    tools.write_file("f", tools.read_file("f") + "new\n")
    assert (workspace / "f").read_text() == "one\nmine\nnew\n"
    tools.write_file("f", "It needn't read back what it wrote.")


@pytest.mark.parametrize("data", ["café".encode("cp1252"), "用中文回答".encode("gbk")])
def test_a_file_in_a_legacy_code_page_is_unharmed(tools, workspace, data):
    write(workspace, {"f": data})
    with pytest.raises(REFUSED, match="UTF-8"):
        tools.write_file("f", tools.shell("cat f"))
    assert (workspace / "f").read_bytes() == data


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
@pytest.mark.parametrize("line", ["- Always answer in Spanish.\n", "- Hi.\n", "- 请用中文。\n"])
def test_utf8_added_to_utf16(tools, workspace, encoding, line):
    sound = "# Rules\n- 请用中文回答，不要用“英文”。\n- ગુજરાતી\n"
    write(workspace, {"f": sound.encode(encoding), "g": sound.encode(encoding) + line.encode()})
    assert tools.read_file("f") == sound
    with pytest.raises(REFUSED, match="two encodings"):
        tools.read_file("g")


def test_long_output_keeps_both_ends(tools):
    for lines in (5000, 500_000):
        result = tools.shell(f"seq -f 'ok test %g' {lines}; echo FAILED")
        assert re.fullmatch(r"ok test 1\n.*\[Cut: .*FAILED\n", result, re.S)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (r"echo a; printf '%s%%\r' $(seq 99999); printf 'done\r\nb\r'", "a\ndone\r\nb\r"),
        ("mkdir -p tea/{green,black}; ls tea", "black\ngreen\n"),
    ],
)
def test_a_command_reads_as_at_a_terminal(tools, command, output):
    assert tools.shell(command) == output


def test_no_editor_is_waited_for(tools, workspace, monkeypatch):
    for name in ("EDITOR", "VISUAL", "GIT_EDITOR"):
        monkeypatch.setenv(name, "touch opened #")
    execute("git init -q && touch a && git add a", shell=True)
    assert "empty commit message" in tools.shell("git -c user.name=a -c user.email=a@b commit -a")
    assert not (workspace / "opened").exists()
