"""The four tools. Most tests run on both the package's and those of public/agent.py."""

import importlib.util
import os
import re
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fake_api import use
from helpers import ONE_FILE, execute, full_disk, write
from promptsteps import InputError, ToolRegistry, Tools, ask_first
from promptsteps.support import process

spec = importlib.util.spec_from_file_location("one_file", ONE_FILE)
spec.loader.exec_module(one_file := importlib.util.module_from_spec(spec))
REFUSED = (InputError, one_file.AgentError)
package_only = pytest.mark.parametrize("tools", [Tools], indirect=True)
PRIVATE = """.env .ENV a/.env.local prod.env prod.env.bak prod.env.2 a/../.env .envrc link
    .git/config a/.git/config .bare/config .ssh/id_ed25519 id_rsa .netrc .npmrc .npmrc.old
    .pypirc .pgpass
    .envs/.production/.postgres .aws/credentials .git-credentials tls/server.key secrets.yaml
    secrets/db.txt secrets.prod.yaml client_secret_123.json service-account.json kubeconfig
    terraform.tfvars.json .flaskenv AuthKey_X.p8 credentials(1).json serviceAccountKey.json
    .docker/config.json locales/de/passwords.json example.com.key secrets/prod secrets.prod
    terraform.tfstate.backup .bash_history secrets/prod.sh secrets.sh .docker/key.json key.json
    firebase-adminsdk-abc.json .mcp.json .cursor/mcp.json clientSecret.json creds.json
    private_key.txt dbPassword.txt dbpassword.txt token.pickle token(1).json token.json.bak
    secret.prod.yaml tls.key.old api_key_openai.txt signingKey.json .vault-token auth.json
    credentials.yml.enc passwords.xlsx .secrets/db id_rsa_work .eNv secrets/jwt.secret
    secrets/db.pass github.token prod.kubeconfig k8s/secret-db.yaml token_gmail.json tokens.json
    refresh_token.sh db.pwd smtp_pass.conf jwt.hs256 auth.yaml env.production deploy_key.b64
    .ssh.bak/config .git.old/config credentials/gcp.json5 oauth_creds.dill krb5.keytab
    privkey.der service.account.json vault.yml .boto github_pat.txt cookies.txt app.apikey
    counterexample.env""".split()  # noqa: SIM905
ORDINARY = """.env.example prod.env.sample .gitignore .gitattributes .github/workflows/ci.yml
    secrets.py secrets/manager.py environment.yml app.env.ts id_rsa.pub src/secrets.py
    modules/secrets/main.tf src/credentials/Form.vue docs/secrets/index.rst .docker/Dockerfile
    example.env .env.dist secrets.example.yaml .git-blame-ignore-revs keyboard.json AUTHORS
    packages/token-service/package.json contracts/Token.sol valid_edges.csv grid_editor.json
    monkey.txt token.svg packages/credentials/package.json secrets/.gitkeep
    crates/but-secret/Cargo.toml cache.key.ts password/reset.json""".split()  # noqa: SIM905


@pytest.fixture(params=[Tools, one_file.Tools], ids=["package", "agent.py"])
def tools(workspace, request):
    return request.param(workspace)


def run_tool(tools, name, **arguments):
    """Return the text that the model gets for one call."""
    call = use(name, **arguments)
    if isinstance(tools, Tools):
        return ToolRegistry({name: getattr(tools, name)}).run(SimpleNamespace(**call))["content"]
    return one_file.run_tool(call, {name: getattr(tools, name)}, tools, yes=True)["content"]


@pytest.mark.parametrize("path", PRIVATE)
def test_secrets_are_neither_read_nor_written(tools, workspace, path):
    write(workspace, {".env": "SECRET", path.replace("link", ".env"): "SECRET"})
    (workspace / "link").symlink_to(".env")
    with pytest.raises(REFUSED, match=r"secrets.*approved command can read it"):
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
    (workspace / "bin/run").chmod(0o750)
    (workspace / "link").symlink_to("bin/run")
    tools.edit_file("link", "old", "新")
    assert (workspace / "bin/run").read_bytes() == "新".encode()
    assert (workspace / "bin/run").stat().st_mode & 0o777 == 0o750


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tools, workspace):
    write(workspace, {"a.txt": "old"})
    with full_disk(), pytest.raises(OSError, match="too large"):
        tools.edit_file("a.txt", "old", "new" * 1000)
    assert [(p.name, p.read_text()) for p in workspace.iterdir()] == [("a.txt", "old")]


@pytest.mark.parametrize(
    ("tool", "argument"), [("shell", "head -c 500000000 /dev/zero"), ("read_file", "big.txt")]
)
def test_a_huge_result_is_cut_and_never_held(tools, workspace, tool, argument):
    write(workspace, {"big.txt": "茶" * 5_000_000})
    tracemalloc.start()
    result = run_tool(tools, tool, **{"command" if tool == "shell" else "path": argument})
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
    result = run_tool(tools, "shell", command="(echo hi; sleep 600) > alive & echo started; wait")
    assert "Timed out" in result and "started" in result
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


def test_write_file_only_creates(tools, workspace):
    tools.write_file("new/f", "one\n")
    tools.read_file("new/f")
    with pytest.raises(REFUSED, match="edit_file"):
        tools.write_file("new/f", "two\n")
    assert [(p.name, p.read_text()) for p in (workspace / "new").iterdir()] == [("f", "one\n")]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, "b\nc\n"),
        ("", "b\nc\n"),
        ("a", "a\nb\nc\n"),
        ("a\n", "a\nb\nc\n"),
        ("\ufeffa\r\na", "\ufeffa\r\na\r\nb\r\nc\r\n"),
    ],
)
@pytest.mark.parametrize("new", ["b\nc", "b\nc\n"])
def test_an_empty_old_adds_lines_at_the_end(tools, workspace, before, new, after):
    write(workspace, {} if before is None else {"d/f": before})
    tools.edit_file("d/f", "", new)
    assert (workspace / "d/f").read_bytes() == after.encode()


AROUND = st.text("ab 茶🍵\r\n\f\x85\u2028\ufeff")


@given(AROUND, AROUND, st.sampled_from(FORMS))
def test_an_edit_keeps_every_other_byte(tools, workspace, before, after, form):
    def saved(word):
        return f"{form[0]}{before}{word}{after}".encode(form[1])

    write(workspace, {"f": saved("X")})
    tools.edit_file("f", "X", r"\1")
    assert (workspace / "f").read_bytes() == saved(r"\1")


def test_an_edit_across_mixed_line_ends(tools, workspace):
    write(workspace, {"f": "a\r\nb\nc\r\nd\r"})
    tools.edit_file("f", "b\nc\nd", "B\nD")
    assert (workspace / "f").read_bytes() == b"a\r\nB\nD\r"


@pytest.mark.parametrize("kind", LONG)
def test_the_pages_of_a_long_file_add_up_to_it(tools, workspace, kind):
    write(workspace, {"f": LONG[kind].replace("\n", "\r\n")})
    text, result = "", tools.read_file("f")
    while cut := re.search(r"\n\[Cut: .*offset=(\d+).*\]$", result):
        text += result[: cut.start()]
        result = tools.read_file("f", int(cut[1]))
    assert text and text + result == LONG[kind]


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
    tools.edit_file("memory.md", "a", "ab")
    assert (workspace / "MEMORY.md").read_text() == "ab"
    assert os.listdir() == ["MEMORY.md"]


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


@pytest.mark.parametrize("data", ["café".encode("cp1252"), "用中文回答".encode("gbk")])
def test_a_file_in_a_legacy_code_page_is_unharmed(tools, workspace, data):
    write(workspace, {"f": data})
    with pytest.raises(REFUSED, match="UTF-8"):
        tools.edit_file("f", "", "more")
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
        result = run_tool(tools, "shell", command=f"seq -f 'ok test %g' {lines}; echo FAILED")
        assert re.fullmatch(r"ok test 1\n.*\[Cut: .*FAILED\n", result, re.S)


@package_only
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


def test_reading_a_folder_lists_it(tools, workspace):
    write(workspace, {"b.txt": "", "a/c": "", ".ssh/id": ""})
    assert tools.read_file(".").replace("/", "").split() == [".ssh", "a", "b.txt"]
    assert tools.read_file("a") == "c"
    for folder in (".ssh", ".."):
        with pytest.raises(REFUSED):
            tools.read_file(folder)


def test_an_edit_reaches_every_name_of_a_file(tools, workspace):
    write(workspace, {"AGENTS.md": "an old rule"})
    os.link("AGENTS.md", "CLAUDE.md")
    tools.edit_file("AGENTS.md", "an old", "a")
    assert {file.name: file.read_text() for file in workspace.iterdir()} == dict.fromkeys(
        ["AGENTS.md", "CLAUDE.md"], "a rule"
    )


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
def test_an_edit_by_root_keeps_the_owner(tools, workspace):
    write(workspace, {"f": "old"})
    os.chown("f", 1234, 5678)
    tools.edit_file("f", "old", "new")
    assert ((workspace / "f").stat().st_uid, (workspace / "f").stat().st_gid) == (1234, 5678)


def test_edits_at_the_same_time_are_each_made_or_refused(tools, workspace):
    def add(number):
        with suppress(*REFUSED):
            return tools.edit_file("f", "", str(number)) and str(number)

    with ThreadPoolExecutor(4) as pool:
        made = list(filter(None, pool.map(add, range(200))))
    assert made and sorted(made) == sorted((workspace / "f").read_text().split())


@pytest.mark.parametrize(
    ("line", "old", "named"),
    [
        ("Don\u2019t push.", "Don't push.", r"'\u2019' (right single quotation mark)"),
        ("\tgo build ./...", "    go build ./...", r"'\t' (tab)"),
        ("\treturn 茶", "def tea():\n    return 茶", "tab"),
        ("price = 4 ", "price = 4\nlast", ""),
        ("- Sold at 5\xa0km from here, daily.", "5 km", "no-break space"),
        ("item 1000, 5 left", "item 1000,5 left", ""),
    ],
    ids=["quote", "tab", "second-line", "trailing-space", "part", "a-similar-row"],
)
def test_a_near_miss_is_shown_the_line_to_copy(tools, workspace, line, old, named):
    write(workspace, {"f": f"item 100, 5 left\r\ndef tea():\r\n{line}\r\nlast\r\n"})
    told = run_tool(tools, "edit_file", path="f", old=old, new="x")
    assert f'nearest line is "{line}"' in told and named in told.rpartition('"')[2]


@pytest.mark.parametrize("old", ["item 101, 5 left", ",5 left", "\t", "it's"])
def test_no_line_is_guessed(tools, workspace, old):
    write(workspace, {"f": "item 100, 5 left\nitem 1000, 5 left\n" + "tea " * 500 + "it\u2019s"})
    assert run_tool(tools, "edit_file", path="f", old=old, new="x").endswith(
        "file. Read it, and copy a part exactly."
    )


@pytest.mark.parametrize("yes", [False, True], ids=["plain", "approved"])
@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("edit_file", {"path": "no/such/f.txt", "old": "x", "new": "y"}, "not in the file"),
        ("edit_file", {"path": "no/f.txt", "old": "", "new": ""}, "both empty"),
        ("edit_file", {"path": "new/", "old": "", "new": "x"}, "names a folder"),
        ("write_file", {"path": "new/", "content": "x"}, "names a folder"),
        ("write_file", {"path": "a/new/.", "content": "x"}, "names a folder"),
    ],
)
def test_a_refused_call_makes_nothing(tools, workspace, yes, name, arguments, cause):
    if yes and isinstance(tools, Tools):
        setattr(tools, name, ask_first(getattr(tools, name), yes=True))
    assert cause in run_tool(tools, name, **arguments)
    assert list(workspace.iterdir()) == []


def test_a_draft_that_a_killed_run_left_blocks_nothing(tools, workspace):
    write(workspace, {"f": "a", ".f.draft": "half", ".draft1234/f": "half"})
    tools.edit_file("f", "a", "b")
    assert tools.read_file("f") == "b"


def test_a_cd_does_not_last_and_the_description_says_so(tools, workspace):
    write(workspace, {"till/a": ""})
    tools.shell("cd till")
    tools.shell("touch made")
    assert (workspace / "made").exists() and "afresh in the workspace" in tools.shell.__doc__
