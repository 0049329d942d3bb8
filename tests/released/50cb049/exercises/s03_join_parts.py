"""A system prompt is made of parts, and some have nothing to say. Write `join_parts`: strip the
whitespace around each part, drop those left empty, and join the rest in order with SEPARATOR.
Check: promptsteps check s03_join_parts. Run: python exercises/s03_join_parts.py "QUESTION"
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

from promptsteps import kit

IDENTITY = "You are a coding assistant. Answer briefly."
SEPARATOR = "\n\n---\n\n"


def join_parts(parts: list[str]) -> str:
    stripped = [part.strip() for part in parts]
    kept = [part for part in stripped if part]
    return SEPARATOR.join(kept)


def build_system_prompt(workspace: Path) -> str:
    memory = kit.read_if_present(workspace / "AGENTS.md")  # Empty if there is no such file.
    return join_parts([IDENTITY, memory, f"Workspace folder: {workspace.resolve()}"])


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
