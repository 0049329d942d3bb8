import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from sqlite3 import connect

import pytest
from httpx2 import HTTPError

from fake_api import all_text, calls, fails, remarks, results_of, says, system_of
from helpers import assert_failed, execute, needs, write
from promptsteps import Conversation, InputError, Quota, RunError, Tools
from promptsteps.production.audit import Audit
from promptsteps.production.guards import Permissions
from promptsteps.production.many_users import for_many_users
from promptsteps.production.masking import Masking
from promptsteps.production.routes import Job, Question
from promptsteps.production.store import Record, RedisStore, SqliteStore
from promptsteps.tooling.tutor import course
from promptsteps.workspace import add_workspace_files
from service_client import serving, token_of, wait_for


@pytest.fixture
def state(api, workspace, tmp_path):
    return tmp_path / "state"


@pytest.fixture
def redis(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path / "redis.log"
    log.touch()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log]
    with subprocess.Popen(["redis-server", *options], cwd=tmp_path) as process:
        wait_for(process, log, "Ready to accept")
        process.url = f"redis://127.0.0.1:{port}"
        yield process
        process.kill()


@pytest.fixture
def store(tmp_path):
    return SqliteStore(tmp_path / "db")


@pytest.fixture
def served(agent, store, workspace):
    agent.registry.register(Tools(workspace).write_file)
    agent.registry.register(Tools(workspace).edit_file)
    add_workspace_files(agent.context)
    rules = dict.fromkeys(agent.registry.tools, "allow")
    agent.middleware = [Masking(), Permissions(rules, lambda *_: True)]
    return for_many_users(agent, store)


@pytest.mark.slow
def test_events_conversations_and_a_restart(api, state, workspace):
    first = remarks("Saving it.", "write_file", path="made", content="x")
    api.script(first, says("a\n\nevent: b"), says("ok"))
    with serving(state) as service:
        events = service.events("one", "<first>")
        assert [name for name, _ in events] == ["thinking", "tool_call", "thinking", "answer"]
        assert (events[1][1]["text"], events[-1][1]["text"]) == ("Saving it.", "a\n\nevent: b")
        assert not (workspace / "made").exists()
        chat = events[-1][1]["conversation_id"]
        assert service.send_question("two", "q", chat).status_code == 404
    write(workspace, {"AGENTS.md": "<new rule>"})
    with serving(state) as service:
        assert service.ask("one", "q", chat) == {"text": "ok", "conversation_id": chat}
    assert api.requests[-1]["system"] == api.requests[0]["system"]
    text = all_text(api.requests[-1])
    assert [text.count(words) for words in ("<first>", "<new rule>", "role is editor")] == [1, 1, 1]
    with serving(state, role="viewer") as service:
        assert service.send_question("one", "q", chat).status_code == 409


@pytest.mark.slow
def test_what_is_refused_and_the_health_routes(api, state):
    with serving(state) as service:
        assert service.post("/ask", json={"question": "q"}).status_code == 401
        assert service.send_question("nobody", "q").status_code == 401
        assert service.send_question("one", "x" * 200_000).status_code == 413
        codes = [service.send_question("one", " ").status_code for _ in range(61)]
        assert codes == [422] * 60 + [429]
        assert service.ask("two", "q")["text"] == "ok"
        headers = {"Authorization": f"Bearer {token_of('two')}", "Content-Type": "application/json"}
        for body in (rb'{"question": "\ud800"}', b"\xff", b'{"question": "q", "user": "one"}'):
            assert service.post("/ask", content=body, headers=headers).status_code in (400, 422)
        assert [service.get(path).status_code for path in ("/live", "/ready", "/docs")] == [200] * 3
        assert "/ask" in service.get("/openapi.json").json()["paths"]
        api.window = None
        assert (service.get("/live").status_code, service.get("/ready").status_code) == (200, 503)


@pytest.mark.slow
def test_each_user_has_their_own_memory(api, state, workspace):
    write(workspace, {"MEMORY.md": "<operator>"})
    remember = calls("write_file", path="x/../MEMORY.md", content="<mine>")
    api.script(remember, says("ok"), calls("read_file", path="MEMORY.md"), says("ok"))
    with serving(state, "--allow", "write_file") as service:
        for user in ("one", "two", "one"):
            service.ask(user, "q")
    assert results_of(api.requests[3])[0]["content"] == "(empty file)"
    assert "<mine>" not in json.dumps(api.requests[2:4])
    assert "<mine>" in system_of(api.requests[4])
    assert "<operator>" not in json.dumps(api.requests)
    assert (workspace / "MEMORY.md").read_text() == "<operator>"


@pytest.mark.slow
def test_another_file_of_that_name_is_only_a_file(api, state, workspace):
    write(workspace, {"docs/memory.md": "<a page>"})
    api.script(calls("read_file", path="docs/memory.md"), says("ok"))
    with serving(state) as service:
        service.ask("one", "q")
    assert results_of(api.requests[1])[0]["content"] == "<a page>"


@pytest.mark.slow
def test_two_at_once_and_a_repeated_key(api, state):
    asked, release = threading.Event(), threading.Event()
    slow = lambda _: (asked.set(), release.wait(60), says("<late>"))[-1]  # noqa: E731
    api.script(says("first"), slow, says("<quick>"), says("last"))
    with serving(state) as service, ThreadPoolExecutor() as pool:
        first = service.ask("one", "q", key="a")
        assert service.ask("one", "q", key="a") == first
        assert service.send_question("one", "other", key="a").status_code == 422
        chat = first["conversation_id"]
        loser = pool.submit(service.ask, "one", "q", chat, key="b")
        assert asked.wait(60)
        assert service.send_question("one", "q", chat, key="b").status_code == 409
        assert service.ask("one", "q", chat)["text"] == "<quick>"
        release.set()
        assert "finished first" in loser.result()["message"]
        service.ask("one", "q", chat)
        history = all_text(api.requests[-1])
        assert (len(api.requests), "<quick>" in history, "<late>" in history) == (4, True, False)
        assert service.ask("two", "q", key="a")["text"] == "last"


@pytest.mark.slow
def test_the_breaker_opens_on_outages_only(api, state):
    with serving(state) as service:
        for status, calls_made in [(400, 6), (529, 6 + 5 * 3)]:  # The SDK tries three times.
            api.script(fails(status, "<internal>"))
            messages = [service.ask("one", "q")["message"] for _ in range(6)]
            assert len(api.requests) == calls_made
    assert "keeps failing" in messages[-1] and "<internal>" not in str(messages)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--yes", "--allow"),
        ("--allow shell", "--sandbox"),
        ("--state here", "outside the workspace"),
        ("--users ../short.toml", "token"),
        ("--port 99999", "--port"),
    ],
)
@pytest.mark.slow
def test_an_unsafe_set_up_is_refused(state, workspace, options, cause):
    write(workspace.parent, {"short.toml": 'one = { role = "r", token = "short" }'})
    assert_failed(execute([sys.executable, course.find_lesson("s15"), *options.split()]), 2, cause)


def test_sqlite_values_expire_and_a_newer_format_is_left_alone(tmp_path, time_machine):
    time_machine.move_to(1e9, tick=False)
    store = SqliteStore(tmp_path / "db")
    for kind in ("conversation", "memory"):
        assert Record(store, kind, "one").save("kept")
    time_machine.shift(8 * 24 * 3600)
    assert [Record(store, k, "one").value for k in ("conversation", "memory")] == [None, "kept"]
    store.swap('["memory", "two", ""]', None, '{"format": 2}', None)
    with pytest.raises(RunError, match="newer release"):
        Record(store, "memory", "two")


@pytest.mark.slow
def test_a_database_of_format_1_opens(api, state):
    chat = {
        **{"user": "one", "role": "editor", "id": "a" * 32, "tools": [], "before": [], "after": []},
        "system": [{"type": "text", "text": "<system>"}],
        "messages": [{"role": "user", "content": "<q>"}, {"role": "assistant", "content": "<a>"}],
        **{"told": {"identity": "<system>"}, "spent": {"output": 5}, "size": 9},
    }
    state.mkdir()
    with closing(connect(state / "service.db")) as db, db:
        db.execute("CREATE TABLE items (key TEXT PRIMARY KEY, value TEXT, expires REAL)")
        for key, value in [
            (["conversation", "one", "a" * 32], chat),
            (["memory", "one", ""], "<m>"),
        ]:
            row = json.dumps(key), json.dumps({"format": 1, "value": value})
            db.execute("INSERT INTO items VALUES (?, ?, NULL)", row)
    with serving(state) as service:
        assert service.ask("one", "q", "a" * 32)["text"] == "ok"
    assert all_text(api.requests[0]).startswith("<system>\n<q>\n<a>\n")
    assert "<m>" in all_text(api.requests[0])


@needs("redis-server")
def test_redis_swaps_only_what_was_expected(redis):
    store = RedisStore(redis.url)
    swaps = [store.swap("k", old, new, 60) for old, new in [(None, "a"), (None, "b"), ("a", "c")]]
    assert (swaps, store.get("k")) == ([True, False, True], "c")
    assert 0 < store.redis.ttl("promptsteps:k") <= 60


@needs("redis-server")
@pytest.mark.slow
def test_two_replicas_share_a_conversation_and_one_is_killed(api, state, redis):
    env = {"REDIS_URL": redis.url}
    with serving(state / "a", env=env) as a, serving(state / "b", env=env) as b:
        kill = lambda _: (a.process.kill(), a.process.wait(), says("<lost>"))[-1]  # noqa: E731
        api.script(says("<1>"), says("<2>"), says("<3>"), kill, says("ok"))
        chat = a.ask("one", "q")["conversation_id"]
        b.ask("one", "q", chat)
        third = a.ask("one", "q", chat, key="k")
        with pytest.raises(HTTPError):
            a.ask("one", "<doomed>", chat)
        assert b.ask("one", "q", chat, key="k") == third
        assert b.ask("one", "q", chat)["text"] == "ok"
        history = all_text(api.requests[-1])
        assert [f"<{n}>" in history for n in (1, 2, 3, "doomed")] == [True, True, True, False]
        redis.kill()
        redis.wait()
        assert b.get("/ready").json() == {"detail": "The store is out of reach."}
        assert b.send_question("one", "q").status_code == 503


@pytest.mark.parametrize("name", ["MEMORY.md", "USER.md"])
def test_a_line_that_another_conversation_added_is_not_lost(served, api, name):
    def meanwhile(_):
        served.ask("q", Conversation("one"))
        return calls("write_file", path=name, content="- mine")

    theirs, add = (calls("edit_file", path=name, old="", new=new) for new in ("- theirs", "- mine"))
    api.script(meanwhile, theirs, says("ok"), add, calls("read_file", path=name), says("ok"))
    served.ask("q", Conversation("one"))
    saved, refused, again, now = (results_of(r)[0]["content"] for r in api.requests[2:])
    assert (saved, "Not written" in refused, again) == ("Saved.", True, "Saved.")
    assert now == "- theirs\n- mine\n"


@pytest.mark.parametrize("name", ["MEMORY.md", "USER.md", "user.md"])
def test_own_files_owe_nothing_to_the_shared_ones(served, api, workspace, name):
    write(workspace, {name: (shared := "<operator> boss@example.com")})
    content = "<mine> <EMAIL_ADDRESS> ann@example.com"
    api.script(calls("write_file", path=name, content=content), says("ok"))
    for user in ("one", "two", "one"):
        served.ask("q", Conversation(user))
    assert results_of(api.requests[1])[0]["content"] == "Saved."
    assert ["<mine>" in all_text(request) for request in api.requests[2:]] == [False, True]
    assert "<operator>" not in json.dumps(api.requests)
    assert (workspace / name).read_text() == shared


@pytest.mark.parametrize(
    ("masked", "rule", "kept"),
    [(True, "allow", "<EMAIL_ADDRESS>"), (False, "allow", "ann@example.com"), (True, "ask", None)],
)
def test_own_files_obey_masking_and_permissions(served, agent, api, store, masked, rule, kept):
    masking, permissions = agent.middleware
    masking.enabled, permissions.rules["write_file"] = masked, rule
    api.script(calls("write_file", path="MEMORY.md", content="ann@example.com"), says("ok"))
    for_many_users(agent, store).ask("q", Conversation("one"))
    assert Record(store, "memory", "one").value == kept


def test_an_edit_changes_the_users_own_memory_alone(served, api, store, workspace):
    write(workspace, {"MEMORY.md": "likes assam"})
    Record(store, "memory", "one").save("likes assam")
    api.script(calls("edit_file", path="MEMORY.md", old="assam", new="a@example.com"), says("ok"))
    served.ask("q", Conversation("one"))
    assert Record(store, "memory", "one").value == "likes <EMAIL_ADDRESS>"
    assert (workspace / "MEMORY.md").read_text() == "likes assam"


def test_a_long_own_file_is_read_in_pages(served, api, store):
    Record(store, "memory", "one").save("line\n" * 7000 + "<end>")
    reads = [calls("read_file", path="MEMORY.md", offset=n) for n in (0, 35_000, -1, "x")]
    api.script(*reads, says("ok"))
    served.ask("q", Conversation("one"))
    first, last, *bad = (results_of(request)[0] for request in api.requests[1:])
    assert "offset" in first["content"] and last["content"] == "<end>"
    assert all(result["is_error"] for result in bad)


def test_a_question_that_loses_the_race_is_audited_as_failed(agent, store, tmp_path):
    agent.middleware = [audit := Audit(tmp_path)]

    def job(chat=None):
        return Job(store, "one", "editor", Question(question="q", conversation_id=chat), None)

    chat = job().run(agent, lambda *_: None)[1]["conversation_id"]
    for each in [job(chat) for _ in range(5)]:
        each.run(agent, lambda *_: None)
    outcomes = [json.loads(line)["outcome"] for line in audit.path.read_text().splitlines()]
    assert outcomes[3::2] == ["ok"] + ["failed"] * 4


def test_a_hanging_call_times_out(agent, api, store):
    release = threading.Event()
    api.script(lambda _: (release.wait(60), says("late"))[-1])
    client = agent.connect().client
    endpoint = agent.connect()._replace(client=client.with_options(max_retries=0))
    with pytest.raises(RunError, match="in time"):
        for_many_users(replace(agent, connect=lambda: endpoint), store, 0.05).ask("q")
    release.set()


@pytest.mark.slow
def test_one_user_cannot_take_every_thread(api, state):
    arrived, release = threading.Semaphore(0), threading.Event()

    def hang(request):
        if "<hang>" in all_text(request):
            arrived.release()
            release.wait(60)
        return says("ok")

    api.script(hang)
    users = [f"user{n}" for n in range(8)]
    with serving(state, "--quota", "100000000", users=users) as service:
        for n in range(60):
            service.ask_and_leave(users[0], "<hang>", str(n))
        assert service.ask(users[1], "q")["text"] == "ok"
        assert service.get("/ready").status_code == 200
        for n in range(56):
            service.ask_and_leave(users[1 + n % 7], "<hang>", str(n))
        assert all(arrived.acquire(timeout=60) for _ in range(64))
        assert service.get("/ready").status_code == 503
    release.set()


@pytest.mark.slow
def test_sigterm_finishes_a_question_whose_client_left(api, state):
    asked, release = threading.Event(), threading.Event()
    api.script(lambda _: (asked.set(), release.wait(60), says("<kept>"))[-1])
    with serving(state) as service:
        service.ask_and_leave("one", "q", "k")
        assert asked.wait(60)
        service.process.terminate()
        with suppress(subprocess.TimeoutExpired):  # Its chance to leave too early.
            service.process.wait(1)
        release.set()
        assert service.process.wait(60) == 0
    with serving(state) as service:
        assert service.ask("one", "q", key="k")["text"] == "<kept>"
    assert len(api.requests) == 1


@needs("redis-server")
def test_replicas_together_go_one_call_past_the_quota(agent, api, redis):
    replicas = [replace(agent, middleware=[Quota(100, redis.url)]) for _ in range(10)]
    with ThreadPoolExecutor(10) as pool:
        asked = [pool.submit(each.ask, "q") for each in replicas]
    assert sum("quota" in str(each.exception()) for each in asked) == 9
    assert len(api.requests) == 1


def ask_job(agent, store, chat=None):
    job = Job(store, "one", "editor", Question(question="q", conversation_id=chat), None)
    return job.run(agent, lambda *_: None)


def test_a_failed_question_stores_the_note_of_its_calls(agent, api, store):
    api.script(calls("remove", path="<ran>"), fails(400), says("ok"))
    name, data = ask_job(agent, store)
    assert (name, ask_job(agent, store, data["conversation_id"])[0]) == ("error", "answer")
    assert all_text(api.requests[-1]).count('<note name="calls">') == 1


@needs("redis-server")
def test_the_answer_comes_though_redis_goes_down_during_the_call(agent, api, redis):
    agent.middleware = [Quota(10_000, redis.url)]
    api.script(lambda _: (redis.kill(), redis.wait(), says("paid"))[-1])
    name, data = ask_job(agent, RedisStore(redis.url))
    assert (name, data["text"], "not saved" in data["warning"]) == ("answer", "paid", True)


@needs("redis-server")
def test_a_redis_that_evicts_is_refused(redis):
    RedisStore(redis.url).redis.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(InputError, match="noeviction"):
        RedisStore(redis.url)


@pytest.mark.parametrize("password", ["hunter2/x", "1234/hunter2", "hunter2#x", "hunter2?x"])
def test_a_redis_password_is_never_quoted(run, monkeypatch, password):
    monkeypatch.setenv("REDIS_URL", f"redis://:{password}@127.0.0.1:9/0")
    result = run("s15", "q")
    assert_failed(result, 2, "REDIS_URL", "%2F")
    assert "hunter2" not in result.stderr


@needs("redis-server")
@pytest.mark.parametrize("shared", [False, True])
def test_the_days_count_stands_when_the_quota_changes(agent, redis, tmp_path, shared):
    agent.middleware = [Quota(100, redis.url * shared, tmp_path)]
    agent.ask("q")
    agent.middleware = [Quota(101, redis.url * shared, tmp_path)]
    with pytest.raises(RunError, match="quota"):
        agent.ask("q")
