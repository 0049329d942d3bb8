import getpass
import hashlib
import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from fake_api import calls, fails, says, system_of
from helpers import assert_failed, command, execute, first_and_last, write
from promptsteps import Conversation, RunError
from promptsteps.production.audit import Audit
from promptsteps.production.guards import RepeatStop, TextChecks
from promptsteps.production.quota import Quota
from promptsteps.production.tracing import cost


@first_and_last("s14")
def test_the_tree(run, api, lesson):
    api.script(calls("read_file", path="gone"), says("ok"))
    stderr = run(lesson, "q").stderr
    tree = re.sub(r"  [\d,]+ ms", "", stderr[stderr.index("invoke_agent") :]).splitlines()
    assert tree[:5] == [
        "invoke_agent promptsteps, 420 in, 400 cached, 10 out, $0.00018",
        "├─ build_prompt",
        "│  └─ anthropic.models.retrieve",
        "├─ chat claude-sonnet-5-6, 210 in, 200 cached, 5 out, $0.00009",
        "│  └─ anthropic.messages.create",
    ]
    assert "├─ execute_tool read_file, failed (tool_error)" in tree
    assert "cost unknown" in run(lesson, "q", "--model", "new-model").stderr


@pytest.mark.parametrize(
    ("model", "each", "dollars"),
    [
        ("claude-sonnet-5-6", 10**6, 2 + 2.5 + 0.1 + 10),
        ("claude-sonnet-5-6-20261101", 10**6, 2 + 2.5 + 0.1 + 10),
        ("claude-haiku-5-5", 10**4, (0.1 + 0.125 + 0.01 + 0.5) / 100),
        ("claude-haiku-5-5", 10**5, 5 * (0.1 + 0.125 + 0.01 + 0.5) / 10),
        ("new-model", 1, None),
    ],
)
def test_prices(model, each, dollars):
    tokens = dict.fromkeys(["fresh", "cache_write", "cache_read", "output"], each)
    assert cost(model, tokens) == pytest.approx(dollars)


@pytest.mark.slow
def test_otlp_export_carries_no_text(api, workspace):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    api.script(calls("delegate", task="<private>"), says("<private>"))
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        result = execute(command("s14", "<private>"), env=os.environ | env)
        server.shutdown()
    batches = ExportTraceServiceRequest.FromString(b"".join(bodies)).resource_spans
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    names = [span.name for span in spans]
    assert (names.count("invoke_agent promptsteps"), names.count("anthropic.messages.create")) == (
        2,
        3,
    )
    assert len({span.trace_id for span in spans}) == 1
    assert b"<private>" not in b"".join(bodies) and "invoke_agent" not in result.stderr


def test_a_quota_is_for_one_user(agent, api):
    agent.middleware = [Quota(400)]  # A scripted reply counts 215.
    for user in "aab":
        agent.ask("q", Conversation(user))
    with pytest.raises(RunError, match="quota"):
        agent.ask("q", Conversation("a"))
    assert len(api.requests) == 3


@pytest.mark.parametrize(("quota", "calls_made"), [(100, 1), (500, 3)])
def test_questions_at_once_go_one_call_past_the_quota(agent, api, quota, calls_made):
    agent.middleware = [Quota(quota)]
    together = threading.Barrier(30, timeout=60)

    def ask():
        together.wait()
        agent.ask("q", Conversation("a"))

    with ThreadPoolExecutor(30) as pool:
        asked = [pool.submit(ask) for _ in range(30)]
    assert len(api.requests) == calls_made
    assert sum("quota" in str(each.exception()) for each in asked) == 30 - calls_made


def test_a_failed_call_gives_back_what_it_held(agent, api):
    agent.middleware = [Quota(100)]
    api.script(fails(400), says("ok"))
    with pytest.raises(Exception, match="scripted failure"):
        agent.ask("q")
    assert agent.ask("q") == "ok"


@pytest.mark.parametrize("guard", [RepeatStop(), TextChecks(["plans"])])
def test_a_tool_that_a_guard_stops_is_denied(agent, api, tmp_path, guard):
    agent.middleware = [audit := Audit(tmp_path), guard]
    api.script(lambda _: calls("read_file", path="plans"))
    with pytest.raises(RunError):
        agent.ask("q")
    lines = map(json.loads, audit.path.read_text().splitlines()[-3:])
    outcomes = [f"{line['action']} {line['outcome']}" for line in lines]
    assert outcomes == ["read_file started", "read_file denied", "question failed"]


@first_and_last("s14")
def test_the_audit_log(run, api, tmp_path, lesson):
    api.script(calls("shell", command="mail\nsomeone@example.com"), says("ok"))
    for _ in range(2):
        run(lesson, "q", "--state", str(tmp_path / "state"))
    lines = [json.loads(line) for line in (tmp_path / "state/audit.jsonl").read_text().splitlines()]
    outcomes = [f"{line['action']} {line['outcome']}" for line in lines]
    assert outcomes[:4] == ["question started", "shell started", "shell denied", "question ok"]
    assert lines[1]["arguments"] == {"command": "mail\n<EMAIL_ADDRESS>"}
    assert lines[1]["prompt_versions"]["identity"] == "1"
    assert (
        lines[1]["prompt_hash"] == hashlib.sha256(system_of(api.requests[0]).encode()).hexdigest()
    )
    [user] = {line["user"] for line in lines}
    assert len(lines) == 6
    assert user not in getpass.getuser() + hashlib.sha256(getpass.getuser().encode()).hexdigest()


def test_no_audit_line_no_action(run, api, workspace, tmp_path):
    log = tmp_path / "audit.jsonl"

    def break_the_log(_):
        log.unlink()
        write(log, {"in-the-way": ""})
        return calls("write_file", path="made", content="x")

    api.script(break_the_log, says("ok"))
    assert_failed(run("s14", "q", "--yes", "--state", str(tmp_path)), 1, "audit.jsonl")
    assert not (workspace / "made").exists()


def test_an_open_model_has_a_price_only_where_it_is_sold():
    tokens = dict.fromkeys(["fresh", "cache_write", "cache_read", "output"], 1000)
    assert cost("deepseek-r1:8b", tokens, "http://localhost:11434") is None
    assert cost("deepseek-chat", tokens, "https://api.deepseek.com/anthropic") > 0
    assert cost("anthropic/claude-sonnet-4.5", tokens, "https://openrouter.ai/api") > 0
    assert cost("claude-sonnet-5-6", tokens, "http://localhost:4000") > 0
