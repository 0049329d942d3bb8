"""The package's folders, and what a core script may import."""

import ast

import promptsteps
from helpers import every_lesson
from promptsteps import course

ORDER = "cli kit, course, terminal, evals service, production, agent, prompt, model tools, local"
LEVELS = [
    *map(str.split, ORDER.split(",")),
    ["toml_files"],
    ["files"],
    ["errors", "blocks", "waiting"],
]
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
