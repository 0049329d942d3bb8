"""The course's lessons and exercises. One source holds an exercise as given and its solution."""

import ast
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from promptsteps.support.errors import InputError

PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries the scripts and `public` inside the package. A checkout keeps them beside it.
SCRIPTS = PACKAGE / "scripts" if (PACKAGE / "scripts").is_dir() else PACKAGE.parent

PUBLIC = PACKAGE / "public" if (PACKAGE / "public").is_dir() else PACKAGE.parents[1] / "public"
ORDER = """
    s01_send_result s01_keep_the_turn s02_write_a_tool s02_report_failure
    s03_join_parts s03_fall_back s03_see_edits s03_git_branch
    s04_match s05_keep_cache s06_write_a_hook s07_nested_rules s08_skill_index s09_rollout
    s10_choose_cuts s11_sub_agent s13_write_a_case s13_your_agent
"""
NAMES = ORDER.split()
# A source marks its gap twice: first the solution, then, commented out, what the learner gets.
GAP = re.compile(r"^ *# -- solved\n(.*?)^ *# -- given\n(.*?)^ *# -- end\n", re.M | re.S)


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


def find(name: str) -> str:
    """Accept an exercise's name, its path, or a part of its name that only it has."""
    part = Path(name).name.removesuffix(".py").lower()
    found = [part] if part in NAMES else [each for each in NAMES if part in each]
    if len(found) != 1:
        cause = f"{name} could be several exercises" if found else f"There is no exercise {name}"
        raise InputError(f"{cause}. Choose from: {', '.join(found or NAMES)}.")
    return found[0]


def source(name: str) -> str:
    return (PUBLIC / "exercises" / f"{name}.py").read_text("utf-8")


def given(name: str) -> str:
    text = GAP.sub(lambda gap: re.sub(r"(?m)^( *)# ?", r"\1", gap[2]), source(name))
    return re.sub(r"(?m) +$", "", text)


def solved(name: str) -> str:
    return GAP.sub(lambda gap: gap[1], source(name))


def check_of(name: str) -> Callable[[Any], None]:
    """Return the function that checks an exercise. Its docstring is the hint."""
    part = "core" if name < "s04" else "later"
    check: Callable[[Any], None] = getattr(import_module(f"{__package__}.{part}_checks"), name)
    return check


def hint(name: str) -> str:
    return " ".join(str(check_of(name).__doc__).split())
