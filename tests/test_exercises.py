"""Each exercise fails as given, passes however it is solved, and fails when it is nearly solved.

attempts/NAME.toml has other code for the gap: one that is `right`, and some that are `wrong`.
"""

import re
import runpy
import sys
import textwrap
import tomllib

import pytest

import warm_checks
from helpers import ROOT, write
from promptsteps.tooling.tutor import course, practice

pytestmark = pytest.mark.parametrize("name", course.NAMES)


@pytest.fixture
def fault(name, workspace):
    def fault(text):
        write(workspace, {f"{name}.py": text})
        return warm_checks.fault(name, workspace / f"{name}.py")

    return fault


def filled(name, code):
    def fill(gap):
        return textwrap.indent(code, re.match(" *", gap[0])[0])

    return course.GAP.sub(fill, course.source(name))


def test_it_fails_as_given_and_passes_when_solved(name, fault):
    assert fault(course.solved(name)) == ""
    assert fault(course.given(name)) != ""


@pytest.mark.slow
def test_other_attempts(name, fault):
    attempts = tomllib.loads((ROOT / f"tests/attempts/{name}.toml").read_text("utf-8"))
    assert fault(filled(name, attempts["right"])) == ""
    assert attempts["wrong"]
    for wrong in attempts["wrong"]:
        assert wrong["told"] in fault(filled(name, wrong["code"]))
    assert "Expected the file to define" in fault("")


def test_it_runs_as_a_program(name, api, workspace, monkeypatch, capsys):
    practice.make(workspace)
    write(workspace, {"solved.py": course.solved(name)})
    monkeypatch.setattr(sys, "argv", ["solved.py", "What does hours.txt say?"])
    try:
        runpy.run_path("solved.py", run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
    assert api.requests and capsys.readouterr().out
