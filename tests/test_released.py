"""What each release offered and stored still works. Never edit the files in released/.

The folder of a later release holds only what differs from the one before.
"""

import json
import runpy
import shutil
import sqlite3
from contextlib import closing

import pytest

from fake_api import all_text, calls, results_of, says, system_of
from helpers import CLI, ROOT, execute, write
from promptsteps import Conversation
from promptsteps.agent.layers import ProjectContext, StageHint
from promptsteps.course import grading
from promptsteps.errors import installed
from service_client import serving

FIRST, SECOND = ROOT / "tests/released/e721060", ROOT / "tests/released/50cb049"
STORED = FIRST / "stored"


def each(pattern):
    files = [*sorted(FIRST.glob(pattern)), *sorted(SECOND.glob(pattern))]
    return pytest.mark.parametrize("file", files, ids=lambda f: f"{f.parts[-3]}-{f.stem}")


@each("scripts/*.py")
def test_a_released_script(run, api, workspace, file):
    lesson = file.stem[:3]
    write(workspace, {"AGENTS.md": "<rule>", "a.txt": "apples"})
    api.script(calls("read_file", path="a.txt"), says("done"))
    result = run(file, "q")
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    assert results_of(api.requests[1])[0]["content"] == "apples"
    assert ("<rule>" in system_of(api.requests[0])) == (lesson >= "s03")
    assert "coding assistant" in run(file, "--show-prompt").stdout
    assert lesson < "s04" or "identity" in run(file, "--explain").stdout


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda folder: folder.name)
def test_the_released_recipes(agent, api, capsys, release):
    runpy.run_path(str(FIRST / "examples/own_agent.py"))
    assert capsys.readouterr().out == "ok\n"
    teams = runpy.run_path(str(FIRST / "examples/teams.py"))
    old = runpy.run_path(str(release / "examples/recipes.py"))
    names = "Timing AuditText ForwardSlashes CountTokens ResponseCache Router"
    agent.middleware = [
        *(old[name]() for name in names.split()),
        ProjectContext(old["for_a_while"](lambda _: "<project>")),
        old["ProjectRecord"](lambda _: {"name": "<record>"}),
        old["show_changes"](StageHint()),
    ]
    api.script(calls("read_file", path="x"), says("APPROVED"))
    assert agent.ask("q", Conversation("one")) == teams["pipeline"](agent, "q", ["a"]) == "APPROVED"
    assert teams["write_and_review"](agent, "q") == "APPROVED"
    assert all(words in system_of(api.requests[-1]) for words in ("<project>", "<record>"))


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
    assert (
        run(
            FIRST / "scripts/s13_evals.py", "--eval", str(STORED / "cases.toml"), *options
        ).returncode
        == 0
    )
    old, new = (
        json.loads(p.read_bytes()) for p in (STORED / "eval.json", workspace / "../new.json")
    )
    assert fields(old) <= fields(new)
    assert (new["format"], new["value"]) == (old["format"], old["value"])


def test_every_released_import_and_example_loads(api):
    exec((SECOND / "imports.txt").read_text(), {})
    for file in SECOND.glob("examples/*.py"):
        if file.stem != "embedded_memory" or installed("onnxruntime"):
            assert runpy.run_path(str(file))["__doc__"]


@pytest.mark.slow
@each("exercises/*.py")
def test_a_released_solution_still_passes(file):
    assert grading.fault(file.stem, file) == ""


def test_a_released_practice_folder_keeps_its_work(workspace):
    names = (SECOND / "stored/practice.txt").read_text().split()
    write(workspace, dict.fromkeys(names, "mine"))
    shutil.copy(SECOND / "exercises/s03_join_parts.py", "exercises")
    before = {name: (workspace / name).read_bytes() for name in names}
    assert execute([*CLI, "practice", "."]).returncode == 0
    assert execute([*CLI, "check", "s03_join_parts"]).returncode == 0
    assert {name: (workspace / name).read_bytes() for name in names} == before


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
