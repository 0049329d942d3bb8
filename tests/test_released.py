"""What a release stored still opens. Never edit the files in released/."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

import warm_checks
from fake_api import all_text, history, says
from helpers import CLI, ONE_FILE, ROOT, execute, write
from promptsteps.tooling.tutor import practice
from service_client import serving

FIRST, SECOND = ROOT / "tests/released/e721060", ROOT / "tests/released/50cb049"
THIRD = ROOT / "tests/released/6c9dabf/stored"
STORED = FIRST / "stored"


@pytest.mark.slow
def test_the_released_service_records_and_audit_log(api, workspace, tmp_path):
    state, old_lines = tmp_path / "state", (STORED / "audit.jsonl").read_text()
    key = bytes.fromhex((STORED / "audit.key.hex").read_text())
    write(state, {"audit.jsonl": old_lines, "audit.key": key})
    with closing(sqlite3.connect(state / "service.db")) as db, db:
        db.executescript((STORED / "service.sql").read_text("utf-8"))
        db.execute("UPDATE items SET expires = NULL")
        [[row]] = db.execute("SELECT value FROM items WHERE key LIKE '[\"conversation%'")
    chat = json.loads(row)["value"]
    with serving(state) as service:
        replayed = service.ask("one", "Remember that I like oolong.", key="first")
        assert replayed == {"text": "Noted.", "conversation_id": chat["id"]}
        assert service.ask("one", "q", chat["id"])["text"] == "ok"
        service.ask("one", "q")
    carried_on, fresh = api.requests
    assert carried_on["messages"][:-1] == chat["messages"]
    assert (carried_on["system"], carried_on["tools"]) == (chat["system"], chat["tools"])
    assert "Likes 乌龙茶." in all_text(fresh)
    log = (state / "audit.jsonl").read_text()
    old, *_, new = map(json.loads, log.splitlines())
    assert log.startswith(old_lines) and log != old_lines
    assert (new["format"], new["user"], old.keys() - new.keys()) == (1, old["user"], set())


def fields(value, path=""):
    if isinstance(value, dict):
        return {field for key, each in value.items() for field in fields(each, f"{path}/{key}")}
    if isinstance(value, list):
        return {field for each in value for field in fields(each, path)} | {(path, list)}
    return {(path, type(value))}


def test_eval_json_keeps_every_released_field(run, api, workspace):
    template = "---\nversion: 2\n---\nYou work in a tea shop."
    write(workspace, {"AGENTS.md": "kettle", "prompts/runtime_context.md": template})
    api.script(lambda request: says("kettle" if "kettle" in all_text(request) else "main"))
    options = "--ablate", "--compare", "prompts", "--json", "../new.json"
    assert run("s13", "--eval", str(STORED / "cases.toml"), *options).returncode == 0
    old, new = (
        json.loads(p.read_bytes()) for p in (STORED / "eval.json", workspace / "../new.json")
    )
    # A section's name is data, and not a field. No first step has a `stage_hint` section now.
    assert {field for field in fields(old) if "/stage_hint" not in field[0]} <= fields(new)
    assert (new["format"], new["value"]) == (old["format"], old["value"])


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(SECOND.glob("exercises/*.py")), ids=lambda file: file.stem)
def test_a_released_solution_still_passes(file):
    assert warm_checks.fault(file.stem, file) == ""


@pytest.mark.slow
def test_a_released_practice_folder_is_upgraded_and_keeps_its_work(workspace):
    names = (SECOND / "stored/practice.txt").read_text().split()
    write(workspace, dict.fromkeys(names, "mine") | {"agents/my_own.py": "mine"})
    shutil.copy(SECOND / "exercises/s03_join_parts.py", "exercises")
    before = {name: (workspace / name).read_bytes() for name in names if name != ".promptsteps"}
    for words in (["practice", "."], ["check", "s03_join_parts"]):
        result = execute([*CLI, *words])
        assert (result.returncode, "--upgrade" in result.stdout) == (0, True)
    assert {name: (workspace / name).read_bytes() for name in before} == before

    (workspace / "SOUL.md").unlink()
    del before["SOUL.md"]
    said = execute([*CLI, "practice", ".", "--upgrade"]).stdout
    assert "Replaced agent.py. " in said and "agent.py.1.bak" in said and "as it was" not in said
    for name, content in before.items():
        kept = f"{name}.1.bak" if name in practice.course_files() else name
        assert (workspace / kept).read_bytes() == content
    assert (workspace / "agents/my_own.py").exists() and not (workspace / "SOUL.md").exists()
    assert "mine" in execute([sys.executable, "agents/s07_workspace.py", "--show-prompt"]).stdout

    assert ".bak" not in execute([*CLI, "practice", ".", "--upgrade"]).stdout
    write(workspace, {"agents/s03_system_prompt.py": "An edit is no reason to upgrade."})
    assert "--upgrade" not in execute([*CLI, "check", "s03_join_parts"]).stdout


def test_explain_json_keeps_every_released_field(workspace):
    write(
        workspace, {".git/HEAD": "", "AGENTS.md": "Use tabs.\n", "api/AGENTS.md": "Use spaces.\n"}
    )
    old = json.loads((SECOND / "stored/explain.json").read_bytes())
    new = json.loads(execute([*CLI, "explain", "--json"]).stdout)
    assert fields(old) <= fields(new)
    for was, now in zip(old["files"], new["files"], strict=True):
        assert (was["path"], was["fate"], was["tokens"]) == (
            now["path"],
            now["fate"],
            now["tokens"],
        )


@pytest.mark.parametrize(
    ("name", "program"),
    [("agent.json", ONE_FILE), ("package.json", ROOT / "public/examples/refund_agent.py")],
)
@pytest.mark.parametrize("release", ["6c9dabf", "7e2bdfc"])
def test_a_released_conversation_carries_on(run, api, name, program, release):
    file = ROOT / "tests/released" / release / "stored" / name
    stored = json.loads(file.read_bytes())
    stored = stored.get("value", stored)
    shutil.copy(file, "talk.json")
    assert run(program, "--conversation", "talk.json", stdin="a\nb\n").stdout == "ok\nok\n"
    assert history(api.requests[1])[: len(stored["messages"])] == history(stored)
    assert [api.requests[1][key] for key in ("system", "tools")] == [
        stored["system"],
        stored["tools"],
    ]


def test_a_released_quota_still_counts(run, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "owner")
    with closing(sqlite3.connect(shutil.copy(THIRD / "quota.db", tmp_path))) as db, db:
        db.execute("UPDATE counters SET expires = 9e99")  # It holds 215 tokens, of 1,000 a day.
    options = "q", "--state", str(tmp_path), "--quota"
    assert [run("s14", *options, quota).returncode for quota in ("215", "216")] == [1, 0]
