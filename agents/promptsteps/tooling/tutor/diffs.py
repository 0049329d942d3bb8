"""What `promptsteps diff` shows: the change from one lesson to another, in titled pieces."""

import ast
import difflib
import subprocess
import sys
import textwrap
from pathlib import Path

from promptsteps.support.errors import InputError
from promptsteps.tooling.tutor import course

# The functions and classes that hold each lesson's idea, by their module in the package.
IDEAS = {
    "s04": {"builders": "Contribution ContextBuilder.build"},
    "s05": {"conversation": "Conversation.update"},
    "s06": {
        "agent": "Middleware Agent._loop Agent._reason Agent._wrap",
        "layers": "ProjectContext",
    },
    "s07": {"workspace": "add_workspace_files memory_section"},
    "s08": {"skills": "add_skills"},
    "s09": {"templates": "Templates._word choose_template bucket"},
    "s10": {"budget": "fit _shrink Summarise"},
    "s11": {"subagents": "PromptMode delegate _sub_agent"},
    "s12": {
        "production/guards": "make_rules Permissions RepeatStop",
        "production/masking": "Masking.on_acting",
        "production/sandbox": "SandboxedTools.shell",
    },
    "s13": {"evals/cases": "Case", "evals/running": "Evaluation.ask", "evals/scores": "gain"},
    "s14": {
        "production/tracing": "Tracing.on_model_call cost",
        "production/quota": "Quota.on_model_call",
        "production/audit": "Audit._action",
    },
    "s15": {
        "production/many_users": "for_many_users",
        "production/store": "Record",
        "production/routes": "_Save.on_agent",
    },
}
MOVED_IN_S06 = {"add_builders": "layers", "ToolRegistry": "agent", "agent_loop": "agent"}
MAX_LINES = 160
Piece = tuple[str, str]  # A title and its text.


def idea(script: Path) -> dict[Path, dict[str, str]]:
    """Map each module that a lesson teaches to the code of the names that it teaches there."""
    found = {}
    for module, names in IDEAS.get(script.stem[:3], {}).items():
        file = course.PACKAGE / f"{module}.py"
        found[file] = {name: definition(file.read_text("utf-8"), name) for name in names.split()}
    return found


def definition(source: str, dotted_name: str) -> str:
    """Return the code of a function, a class or a `Class.method`."""
    return textwrap.dedent("\n".join(source.splitlines()[span(source, dotted_name)]))


def span(source: str, dotted_name: str) -> slice:
    body = ast.parse(source).body
    for name in dotted_name.split("."):
        node = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}[name]
        body = node.body
    return slice(min(each.lineno for each in [node, *node.decorator_list]) - 1, node.end_lineno)


def brief(old: Path, new: Path, workspace: str) -> list[Piece]:
    """Return the script's change, the idea's code, and as much of the prompt's change as fits."""
    pieces, taught = [("The code", _script_diff(old, new))], _steps(old, new)
    for script in taught:
        if script.name >= "s06":  # From here a script is only wiring.
            for file, code in idea(script).items():
                title = f"The idea, in {_name(file)}: {', '.join(code)}"
                pieces.append((title, "\n\n".join(code.values())))
    prompt = _prompt_diff(old, new, workspace).splitlines()
    # A title takes a line, and so does the gap above it.
    room = max(MAX_LINES - sum(text.count("\n") + 3 for _, text in pieces) - 1, 4)
    if len(taught) == 1 and len(prompt) > room:
        prompt[room - 1 :] = [f"... and {len(prompt) - room + 1} more lines, which --all shows"]
    return [*pieces, ("The system prompt", "\n".join(prompt))]


def whole(old: Path, new: Path, workspace: str) -> list[Piece]:
    pieces = [("The code", code_diff(old, new))]
    for file in (file for script in _steps(old, new) for file in idea(script)):
        pieces.append(
            ("A new module", _diff("", file.read_text("utf-8"), "/dev/null", _name(file)))
        )
    return [*pieces, ("The system prompt", _prompt_diff(old, new, workspace))]


def code_diff(old: Path, new: Path) -> str:
    return _diff(old.read_text("utf-8"), new.read_text("utf-8"), old.name, new.name)


def _steps(old: Path, new: Path) -> list[Path]:
    return [script for script in course.lessons() if old < script <= new]


def _name(file: Path) -> str:
    return file.relative_to(course.PACKAGE.parent).as_posix()


def _script_diff(old: Path, new: Path) -> str:
    """Diff two scripts. Code that only moves into the package gets one line, not a deletion."""
    source, notes = old.read_text("utf-8"), []
    for name, module in MOVED_IN_S06.items() if old.name < "s06" <= new.name else []:
        if f"def {name}(" in source or f"class {name}:" in source:
            lines, where = source.splitlines(), span(source, name)
            del lines[where.start : where.stop + 2]  # With the gap below it.
            source = "\n".join(lines)
            notes.append(f"{name} moves to promptsteps/{module}.py")
    context = 1 if new.name >= "s06" or old.name.startswith("s03") else 3
    diff = _diff(source, new.read_text("utf-8"), old.name, new.name, context)
    return "\n".join([*notes, diff])


def _prompt_diff(old: Path, new: Path, workspace: str) -> str:
    return _diff(_prompt(old, workspace), _prompt(new, workspace), old.stem, new.stem)


def _prompt(script: Path, workspace: str) -> str:
    command = [sys.executable, str(script), "--show-prompt", f"--workspace={workspace}"]
    shown = subprocess.run(command, capture_output=True, check=False)
    if shown.returncode:
        raise InputError(shown.stderr.decode().strip().removeprefix("error: "))
    return shown.stdout.decode()


def _diff(old: str, new: str, old_name: str, new_name: str, context: int = 3) -> str:
    texts = old.splitlines(), new.splitlines()
    return "\n".join(difflib.unified_diff(*texts, old_name, new_name, n=context, lineterm=""))
