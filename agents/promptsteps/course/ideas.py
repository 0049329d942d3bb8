"""What each lesson teaches. The diff command, the pages and the line counts all read this."""

import ast
import textwrap
from pathlib import Path
from typing import NamedTuple

from promptsteps.course import PACKAGE

# A script, then each file that holds its idea, with the names there. "" is the script itself.
IDEAS = {
    "s01_agent_loop": {"": "agent_loop run_tool"},
    "s02_tools": {"": "ToolRegistry"},
    "s03_system_prompt": {"": "ContextBuilder"},
    "s04_builders": {"": "add_builders", "prompt/builders.py": "Contribution ContextBuilder.build"},
    "s05_cache": {"": "agent_loop", "agent/conversation.py": "Conversation.update"},
    "s06_middleware": {
        "agent/middleware.py": "Middleware",
        "agent/loop.py": "Agent._loop Agent._reason",
        "agent/layers.py": "ProjectContext StageHint",
    },
    "s07_workspace": {
        "prompt/workspace.py": "add_workspace_files InstructionFiles.add_folder",
        "prompt/imports.py": "mentions",
    },
    "s08_skills": {"prompt/skills.py": "add_skills find_skills"},
    "s09_templates": {
        "agent/wording.py": "Templates._word",
        "prompt/templates.py": "choose_template bucket",
    },
    "s10_budget": {"prompt/budget.py": "fit _shrink", "agent/budget.py": "Summarise"},
    "s11_subagents": {"agent/subagents.py": "PromptMode delegate"},
    "s12_guards": {
        "production/guards.py": "make_rules Permissions RepeatStop",
        "production/masking.py": "Masking.on_acting",
        "production/sandbox.py": "SandboxedTools.shell",
    },
    "s13_evals": {
        "evals/cases.py": "Case",
        "evals/running.py": "Evaluation.ask",
        "evals/scores.py": "gain",
    },
    "s14_tracing": {
        "production/tracing.py": "Tracing.on_model_call cost",
        "production/quota.py": "Quota.on_model_call",
        "production/audit.py": "Audit._action",
    },
    "s15_service": {
        "service/serving.py": "for_many_users",
        "service/store.py": "Record",
        "service/questions.py": "Job.run",
    },
}

# What a step only moves from its script into the package, and where to.
MOVED = {
    "s06_middleware": {
        "add_builders": "prompt/standard.py",
        "ToolRegistry": "tools/registry.py",
        "agent_loop": "agent/loop.py",
    }
}


class Part(NamedTuple):
    file: str  # Within the package, or "" for the script.
    name: str
    code: str


def parts(script: Path) -> list[Part]:
    return [
        Part(file, name, definition((PACKAGE / file if file else script).read_text("utf-8"), name))
        for file, names in IDEAS[script.stem].items()
        for name in names.split()
    ]


def definition(source: str, dotted_name: str) -> str:
    """Return the code of a function, a class or a `Class.method`."""
    return textwrap.dedent("\n".join(source.splitlines()[span(source, dotted_name)]))


def span(source: str, dotted_name: str) -> slice:
    body = ast.parse(source).body
    for name in dotted_name.split("."):
        node = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}[name]
        body = node.body
    return slice(min(each.lineno for each in [node, *node.decorator_list]) - 1, node.end_lineno)
