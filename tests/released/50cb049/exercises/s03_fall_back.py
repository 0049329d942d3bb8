"""Some projects keep their rules in CLAUDE.md. Make `load_memory` return the text of AGENTS.md,
or that of CLAUDE.md if AGENTS.md is missing or blank, or "" if neither has any. Never both.
Check: promptsteps check s03_fall_back. Run: python exercises/s03_fall_back.py "QUESTION"
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

from promptsteps import kit

IDENTITY = "You are a coding assistant. Answer briefly."


def load_memory(workspace: Path) -> str:
    # `kit.read_if_present(path)` takes a Path, and finds the file in any letter case.
    # It returns the file's text, or "" if the file is missing or blank.
    for name in ["AGENTS.md", "CLAUDE.md"]:
        if text := kit.read_if_present(workspace / name):
            return text
    return ""


def build_system_prompt(workspace: Path) -> str:
    return f"{IDENTITY}\n\n{load_memory(workspace)}".strip()


def ask(query: str, workspace: Path) -> str:
    system = build_system_prompt(workspace)
    client, model = kit.connect()
    response = client.messages.create(
        model=model, max_tokens=4000, system=system, messages=[{"role": "user", "content": query}]
    )
    return kit.final_text(response)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    prompt = partial(build_system_prompt, args.workspace)
    kit.run(args, partial(ask, workspace=args.workspace), prompt)
