"""Keys, proxies and the odd replies of servers that are not Anthropic's."""

import json
import os
import sys
import threading
from contextlib import suppress

import pytest
from anthropic import APIError
from hypothesis import given
from hypothesis import strategies as st

from fake_api import KEY, FakeApi, Raw, Reply, calls, fails, results_of, says, use
from helpers import (
    assert_failed,
    at_a_terminal,
    command,
    first_and_last,
    write,
)
from promptsteps import Conversation, RunError
from promptsteps.support import endpoint, settings


@pytest.fixture
def set_up(tmp_path, monkeypatch, run):
    def set_up(shell, saved):
        monkeypatch.setattr(os, "environ", dict(os.environ, PYTHON_DOTENV_DISABLED=""))
        del os.environ["ANTHROPIC_API_KEY"], os.environ["ANTHROPIC_BASE_URL"]
        os.environ.update({f"ANTHROPIC_{name}": value for name, value in shell.items()})
        write(tmp_path, {".env": "".join(f"ANTHROPIC_{n}={v}\n" for n, v in saved.items())})
        monkeypatch.setattr(settings, "CHECKOUT", tmp_path)
        settings._say_once.cache_clear()

    return set_up


@pytest.mark.parametrize(
    ("shell", "saved", "key", "said"),
    [
        ({"BASE_URL": "", "AUTH_TOKEN": "shell"}, {"API_KEY": "file"}, "shell", "your shell"),
        ({"BASE_URL": "", "API_KEY": "shell"}, {"AUTH_TOKEN": "file"}, "shell", "your shell"),
        ({"API_KEY": "shell"}, {"BASE_URL": "", "AUTH_TOKEN": "file"}, "file", ".env"),
        ({"BASE_URL": "other"}, {"BASE_URL": "", "API_KEY": "file"}, "file", ".env"),
        ({"BASE_URL": ""}, {"API_KEY": "file"}, "file", None),
        ({"API_KEY": "shell"}, {"BASE_URL": ""}, "shell", None),
    ],
)
def test_a_key_goes_only_to_its_own_server(run, api, set_up, shell, saved, key, said):
    with FakeApi() as other:
        urls = {"": api.url, "other": other.url}
        set_up(*({name: urls.get(v, v) for name, v in each.items()} for each in (shell, saved)))
        stderr = run("s10", "q").stderr
    assert (set(api.keys), other.keys) == ({f"Bearer {key}"}, [])
    assert stderr.count(f"the URL from {said}" if said else "the URL from") == bool(said)


def test_a_401_names_the_host_and_both_sources(run, api, set_up):
    set_up({"AUTH_TOKEN": "a-long-token"}, {"BASE_URL": api.url})
    api.script(fails(401, "a-long-token is wrong"))
    result = run("s01", "q")
    assert_failed(result, 1, api.url[7:], "BASE_URL in .env", "AUTH_TOKEN in your shell")
    assert "API_KEY" not in result.stderr and "a-long-token" not in result.stderr


def test_the_key_also_goes_as_x_api_key_but_not_through_a_redirect(run, api):
    with FakeApi() as other:
        api.script(Raw(307, "", location=f"{other.url}/v1/messages"))
        assert run("s01", "q").stdout == "ok\n"
    assert (api.plain_keys, other.plain_keys, other.keys) == ([KEY], [None], [None])


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy(run, monkeypatch, scheme):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:9")
    assert run("s01", "q").stdout == "ok\n"
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.2:9")  # Not a name that we exempt.
    assert_failed(run("s01", "q"), 2, "ALL_PROXY", "socksio")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert endpoint.client_for_key_or_url() is None  # And so the local model answers.


@first_and_last()
@pytest.mark.parametrize("label", ["end_turn", "stop", None])
def test_a_mislabelled_call_runs(run, api, workspace, lesson, label):
    write(workspace, {"a.txt": "apples"})
    api.script(Reply([use("read_file", path="a.txt")], label), says("one", "tool_use"), says("two"))
    assert run(lesson, stdin="a\nb\n").stdout == "one\ntwo\n"
    assert results_of(api.requests[1])[0]["content"] == "apples"


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (200, {"content": None, "stop_reason": "end_turn"}, "reply was empty"),
        (200, {"content": [{"type": "text", "text": None}], "usage": None}, "reply was empty"),
        (200, {"error": {"message": "No credits left"}}, "No credits left"),
        (200, {"content": None, "error": "Model unloaded"}, "Model unloaded"),
        (
            429,
            {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}},
            "a short wait won't help. (HTTP 429",
        ),
        (400, {"error": {"message": "You have reached your own limit."}}, "your own limit"),
    ],
)
@pytest.mark.parametrize("lesson", ["s01", "s06"])
def test_an_odd_reply_gets_its_true_message(run, api, lesson, status, body, words):
    api.script(Raw(status, json.dumps(body)))
    assert_failed(run(lesson, "q"), 1, words)


@first_and_last("s05")
def test_an_overflow_names_its_cause(run, api, workspace, lesson):
    write(workspace, {"big.txt": "tea " * 5000})
    full = fails(400, "prompt is too long")
    api.script(calls("read_file", path="big.txt"), full, says("tea " * 5000), full)
    stderr = run(lesson, stdin="a\nb\nc\n").stderr
    assert stderr.index("what the tools returned") < stderr.index("the conversation so far")
    assert "shorten AGENTS.md" not in stderr


@pytest.mark.slow
def test_a_y_typed_early_approves_nothing(api, workspace):
    asked, typed = threading.Event(), threading.Event()
    late = calls("shell", command="touch made")
    api.script(lambda _: (asked.set(), typed.wait(60), late)[-1], says("finished"))
    with at_a_terminal(command("s02", "q")) as screen:
        assert asked.wait(60)
        screen.type("y")
        screen.until("y\r\n")
        typed.set()
        screen.until("[y/N]")
        screen.type("n")
        screen.until("finished")
    assert not (workspace / "made").exists()


blocks = st.one_of(
    st.fixed_dictionaries({"type": st.just("text"), "text": st.sampled_from(["hi", " ", None])}),
    st.fixed_dictionaries(
        {
            "type": st.just("tool_use"),
            "id": st.sampled_from(["a", "b", "", None]),
            "name": st.sampled_from(["read_file", "nope"]),
            "input": st.sampled_from([{"path": "x"}, {}, None, "text"]),
        }
    ),
)
labels = st.sampled_from(["end_turn", "tool_use", "max_tokens", "refusal", "stop_sequence", None])
replies = st.builds(Reply, st.lists(blocks, max_size=3), labels) | st.just(fails(400))


@given(st.lists(replies, max_size=8))
def test_any_replies_leave_a_history_that_the_api_accepts(agent, api, sequence):
    chat = Conversation()
    api.script(*sequence, says("ok"))
    for _ in sequence:
        with suppress(RunError, APIError):
            agent.ask("q", chat)
    assert (agent.ask("q", chat), api.rejected) == ("ok", [])


@first_and_last()
def test_a_server_that_keeps_room_for_the_reply(run, api, monkeypatch, lesson):
    full = fails(400, "The context length is 8192, and you asked for 16000 tokens of reply.")
    api.script(lambda request: full if request["max_tokens"] > 8000 else says("ok"))
    assert_failed(run(lesson, "hi"), 1, "CONTEXT_WINDOW")
    monkeypatch.setenv("CONTEXT_WINDOW", "8192")
    assert run(lesson, "hi").stdout == "ok\n"


@pytest.mark.parametrize("body", ['{"input_tokens": 0}', '{"error": "No such route."}', ""])
def test_a_count_that_is_impossible_or_missing(run, api, workspace, monkeypatch, body):
    write(workspace, {"AGENTS.md": "A long rule.\n" * 5000})
    usual = api.respond
    monkeypatch.setattr(
        api, "respond", lambda path, r: usual(path, r) if path == "/v1/messages" else Raw(200, body)
    )
    assert run("s10", "q", "--budget", "1000").stdout == run("s10", "q").stdout == "ok\n"
    assert len(json.dumps(api.requests[0]["system"])) < 4000
    assert_failed(run("s10", "--explain", "--exact"), 1, "--exact")
