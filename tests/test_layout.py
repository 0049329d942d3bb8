"""Read from the bottom, the package is the course: a module imports only what is below it."""

import ast
import re
import sys
from graphlib import TopologicalSorter

import pytest

import promptsteps
from helpers import ROOT, command, every_lesson, execute
from promptsteps.tooling.tutor import course

ORDER = """cli, tooling, evals, production, subagents, budget, templates, skills, workspace,
    terminal, layers, agent, conversation, prompt_table, builders, kit, local, support"""
LEVELS = list(map(str.split, ORDER.split(",")))
RANK = {name: rank for rank, names in enumerate(LEVELS) for name in names}
RANK |= dict.fromkeys(promptsteps.__all__, RANK["evals"])  # The checks use the public API.


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{start}{each.name}" for each in node.names)
            yield from (name.split(".")[1] for name in names if name.startswith("promptsteps."))


def test_a_module_imports_only_from_those_below_it():
    for file in set(course.PACKAGE.rglob("*.py")) - {course.PACKAGE / "__init__.py"}:
        own = file.relative_to(course.PACKAGE).parts[0].removesuffix(".py")
        assert [name for name in imports(file) if RANK[name] < RANK[own]] == [], file


@every_lesson("s01", "s03")
def test_a_core_script_has_one_import_of_ours(lesson):
    assert list(imports(course.find_lesson(lesson))) == ["kit"]


def test_each_name_that_s03_borrows_has_its_body_in_kit():
    borrowed = set(re.findall(r"kit\.(\w+)", course.find_lesson("s03").read_text()))
    source = (course.PACKAGE / "kit.py").read_text()
    assert borrowed <= set(re.findall(r"(?m)^(?:def |class )?(\w+)", source))


@pytest.mark.slow
def test_s03_runs_no_later_lessons_code(api, workspace):
    ran = execute([sys.executable, "-v", *command("s03", "q")[1:]])
    loaded = set(re.findall(r"import 'promptsteps\.(\w+)", ran.stderr))
    assert (ran.stdout, loaded) == ("ok\n", {"kit", "support", "local"})


def test_a_type_checker_is_offered_the_names_that_a_program_is():
    source = (course.PACKAGE / "__init__.py").read_text()
    assert sorted(re.findall(r"import (\w+) as \1", source)) == sorted(promptsteps.__all__)
    assert all(getattr(promptsteps, name) for name in promptsteps.__all__)


def test_the_core_has_no_context_variable_and_no_circle_of_imports():
    files = [course.PACKAGE / "kit.py", *course.PACKAGE.glob("support/*.py")]
    sources = {file.stem: file.read_text() for file in files}
    assert [name for name, source in sources.items() if "contextvars" in source] == []
    pattern = r"promptsteps\.support(?:\.(\w+)| import (.+))"
    graph = {
        name: re.findall(r"\w+", str(re.findall(pattern, source)))
        for name, source in sources.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # A circle raises.
    assert order.index("window") < order.index("endpoint") < order.index("kit")


def test_the_tree_in_the_manual_has_every_file():
    page = (ROOT / "docs/contributing.md").read_text("utf-8")
    files = [file for file in course.PACKAGE.rglob("*.py") if file.name != "__init__.py"]
    listed = re.findall(r"\b\w+\.py\b", page.split("```")[1])
    assert sorted(listed) == sorted(["__init__.py", *(file.name for file in files)])


def test_nothing_with_an_underscore_is_imported():
    for file in [*course.SCRIPTS.rglob("*.py"), *ROOT.glob("publish/**/*.py")]:
        assert not re.match("_[a-z]", file.name)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not [each.name for each in node.names if each.name[0] == "_"], file


@every_lesson("s06")
def test_a_later_script_takes_public_names_from_the_top(lesson):
    for node in ast.parse(course.find_lesson(lesson).read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module != "promptsteps":
            assert not {each.name for each in node.names} & set(promptsteps.__all__)
