"""public/agent.py, copied to an empty folder."""

import os
import re
import shutil
import sys

import pytest

from fake_api import KEY, FakeApi, Raw, Reply, calls, results_of, says, system_of, use
from helpers import CLI, ROOT, assert_failed, execute, write

SOURCE = ROOT / "public/agent.py"


@pytest.fixture
def copy(workspace):
    return workspace / shutil.copy(SOURCE, "agent.py")


def test_it_imports_nothing_of_ours():
    assert not re.search(r"(from|import) promptsteps", SOURCE.read_text())


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"AGENTS.md": "\ufeff\n茶\r\nb\n", "CLAUDE.md": "no"},
        {"AGENTS.md": "a\rb\r"},
        {"AGENTS.md": " ", "CLAUDE.md": "c"},
    ],
)
def test_its_prompt_is_that_of_s03(run, copy, workspace, time_machine, files):
    time_machine.move_to(0, tick=False)
    write(workspace, files)
    expected = run("s03", "--show-prompt").stdout
    assert run(copy, "--show-prompt").stdout == expected


@pytest.mark.parametrize("yes", [[], ["--yes"]])
@pytest.mark.slow
def test_tools_approval_and_the_workspace_limit(api, copy, workspace, yes):
    write(workspace, {"a": "apples", "../out": "SECRET", "prod.env": "SECRET"})
    reads = [use("read_file", path=path) for path in ("a", "../out", "prod.env")]
    acts = [use("write_file", path="d/made", content="x"), use("shell", command="echo hi")]
    api.script(Reply([*reads, *acts], "tool_use"), calls("nope"), says("done\x1b"))
    assert execute([sys.executable, copy, "q", *yes]).stdout == "done\\x1b\n"
    assert [r["is_error"] for r in results_of(api.requests[1])] == [0, 1, 1, not yes, not yes]
    assert (workspace / "d/made").exists() == bool(yes)


@pytest.mark.slow
def test_dotenv_is_read_and_never_mixed_with_another_set_up(copy, workspace):
    with FakeApi() as own, FakeApi() as gateway:
        settings = f"ANTHROPIC_API_KEY=mine\nANTHROPIC_BASE_URL={own.url}\n"
        write(workspace, {".env": settings, "AGENTS.md": "<rule>"})
        assert execute([sys.executable, copy], input="a\n\nb\n").stdout == "ok\nok\n"
        shell = {"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_AUTH_TOKEN": "theirs"}
        execute([sys.executable, copy, "q"], env=os.environ | shell)
    assert (set(own.keys), set(gateway.keys)) == ({"Bearer mine"}, {"Bearer theirs"})
    assert "<rule>" in system_of(own.requests[0])


@pytest.mark.local_model
def test_it_answers_from_agents_md_on_a_real_model(default_model, copy, workspace, monkeypatch):
    monkeypatch.setenv("LOCAL_KEEP_ALIVE", "1")
    assert "promptsteps model start" in execute([sys.executable, copy, "q"]).stderr
    settings = execute([*CLI, "model", "start"]).stdout
    write(workspace, {".env": settings, "AGENTS.md": "## Rules\n- The release branch is `miso`.\n"})
    answer = execute([sys.executable, copy, "What is the release branch called?"]).stdout
    execute([*CLI, "model", "stop"])
    assert "miso" in answer


@pytest.mark.slow
def test_a_set_up_as_people_really_have_it(copy, workspace):
    copy.write_text(SOURCE.read_text().replace('return f"Wrote {', 'return 7 or f"Wrote {'))
    with FakeApi() as own, FakeApi() as proxy:
        own.script(calls("write_file", path="a", content="x"), says("a → b"))
        settings = f"ANTHROPIC_API_KEY=mine\r\nANTHROPIC_BASE_URL={own.url}/v1\r\n"
        write(workspace, {".env": settings.encode("utf-16"), "AGENTS.md": "茶".encode("utf-16")})
        env = os.environ | {"HTTP_PROXY": proxy.url, "NO_PROXY": "", "PYTHONIOENCODING": "cp1252"}
        assert execute([sys.executable, copy, "q", "--yes"], env=env).stdout == "a → b\n"
    assert (results_of(own.requests[1])[0]["content"], proxy.keys) == ("7", [])
    assert "茶" in system_of(own.requests[0])


@pytest.mark.slow
def test_the_lines_of_a_local_model_beat_a_key_in_the_shell(copy, workspace):
    with FakeApi() as local:
        write(workspace, {".env": f"ANTHROPIC_BASE_URL={local.url}\nANTHROPIC_API_KEY=local\n"})
        # If it did ask the hosted API, the request would get no further than this proxy.
        shell = {"ANTHROPIC_API_KEY": "hosted", "HTTPS_PROXY": local.url, "https_proxy": local.url}
        assert execute([sys.executable, copy, "q"], env=os.environ | shell).stdout == "ok\n"
    assert set(local.keys) == {"Bearer local"}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("AGENTS.md", b"Don\x92t"),
        ("AGENTS.md", "a\n".encode("utf-16") + b"- Always answer in Spanish.\n"),
        ("AGENTS.md", b"x" * (2**20 + 1)),
        (".env", b"A=1\n" + "B=2\n".encode("utf-16-le")),
    ],
    ids=["cp1252", "mixed", "large", "dotenv"],
)
def test_a_bad_file_is_one_line(run, copy, workspace, name, data):
    write(workspace, {name: data})
    assert_failed(run(copy, "q"), 1, name)


def test_no_instruction_file_and_an_empty_reply(run, api, copy):
    api.script(Reply([]))
    result = run(copy, "q")
    assert_failed(result, 1, "empty")
    assert "No AGENTS.md or CLAUDE.md" in result.stderr


def test_each_request_marks_its_last_block_for_the_cache(run, api, copy):
    api.script(calls("read_file", path="agent.py"), says("ok"))
    run(copy, "q", "--conversation", "talk.json")
    for request in api.requests:
        assert str(request).count("'cache_control': {") == 1
        assert "cache_control" in request["messages"][-1]["content"][-1]


@pytest.mark.parametrize("body", ['{"error": {"message": "No credits"}}', '"<p>No credits"'])
def test_an_error_inside_an_http_200_is_shown(run, api, copy, body):
    api.script(Raw(200, body))
    assert_failed(run(copy, "q"), 1, "No credits")


@pytest.mark.parametrize("text", ["@docs/rules.md\n", "CLAUDE.md", "@a.md\n@b.md"])
def test_a_pointer_is_not_sent_as_the_rules(run, api, copy, workspace, text):
    write(workspace, {"AGENTS.md": text, "docs/rules.md": "<rule>"})
    assert_failed(run(copy, "q"), 1, "AGENTS.md only points")
    assert api.requests == []


def test_it_keeps_to_the_window_that_a_server_states(run, api, copy, workspace):
    api.window = 6000
    write(workspace, {"big": "tea " * 9000})
    api.script(calls("read_file", path="big"), says("ok"))
    run(copy, "q")
    assert len(results_of(api.requests[1])[0]["content"]) <= 2000


@pytest.mark.parametrize("url_is_saved", [False, True])
def test_a_key_that_is_kept_apart_from_the_url_is_named(
    run, api, copy, workspace, monkeypatch, url_is_saved
):
    name = "ANTHROPIC_BASE_URL" if url_is_saved else "ANTHROPIC_API_KEY"
    write(workspace, {".env": f"{name}={os.environ[name]}"})
    monkeypatch.delenv(name)
    assert "Put them together" in run(copy, "q").stderr
    assert set(api.keys) == {"Bearer none"}


def test_a_gateway_gets_the_key_in_both_headers(run, api, copy):
    run(copy, "q")
    assert (api.keys[-1], api.plain_keys[-1]) == (f"Bearer {KEY}", KEY)
