"""The course: its lesson scripts here, and their diffs and exercises in the modules."""

import ast
from pathlib import Path

from promptsteps.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the scripts inside the package. A checkout keeps them beside it.
SCRIPTS = PACKAGE / "scripts" if (PACKAGE / "scripts").is_dir() else PACKAGE.parent


def lessons() -> list[Path]:
    return sorted(SCRIPTS.glob("s[0-9][0-9]_*.py"))


def find_lesson(name: str) -> Path:
    """Accept `s03`, `s03_system_prompt` or the script's path."""
    for script in lessons():
        if Path(name).stem.lower() in (script.stem, script.stem[:3]):
            return script
    raise InputError(f"There is no lesson {name}. `promptsteps list` shows them all.")


def summary(script: Path) -> str:
    docstring = ast.get_docstring(ast.parse(script.read_bytes())) or ""
    return docstring.partition("\n")[0]
