"""The package's folders, and what a core script may import."""

import ast
import re

import promptsteps
from helpers import ROOT, every_lesson
from promptsteps import course

ORDER = """cli kit, course explain, terminal, evals service, production, agent, prompt, model,
    tools, local, files saving window, privacy errors blocks keys lazy waiting"""
LEVELS = list(map(str.split, ORDER.split(",")))
RANK = {name: rank for rank, names in enumerate(LEVELS) for name in names}
RANK |= dict.fromkeys(promptsteps.__all__, RANK["terminal"])  # The checks use the public API.


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{start}{each.name}" for each in node.names)
            yield from (name.split(".")[1] for name in names if name.startswith("promptsteps."))


def test_a_folder_imports_only_from_those_below_it():
    files = set(course.PACKAGE.rglob("*.py")) - {course.PACKAGE / "__init__.py"}
    for file in files:
        own = file.relative_to(course.PACKAGE).parts[0].removesuffix(".py")
        assert [n for n in imports(file) if n != own and RANK[n] <= RANK[own]] == [], file


@every_lesson("s01", "s05")
def test_a_core_script_has_one_import_of_ours(lesson):
    assert list(imports(course.find_lesson(lesson))) == ["kit"]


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
