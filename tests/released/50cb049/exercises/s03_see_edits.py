"""Edit AGENTS.md between two questions, and this builder still gives the old rules. Mend it:
each prompt holds IDENTITY and what the file says now, even if it was just made or deleted.
Check: promptsteps check s03_see_edits. Run: python exercises/s03_see_edits.py "QUESTION"
"""

from __future__ import annotations

from functools import partial
from pathlib import Path

from promptsteps import kit

IDENTITY = "You are a coding assistant. Answer briefly."


class ContextBuilder:
    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace

    def build_system_prompt(self) -> str:
        memory = kit.read_if_present(self.workspace / "AGENTS.md")
        return f"{IDENTITY}\n\n{memory}".strip()


def ask(query: str, context: ContextBuilder) -> str:
    system = context.build_system_prompt()
    client, model = kit.connect()
    response = client.messages.create(
        model=model, max_tokens=4000, system=system, messages=[{"role": "user", "content": query}]
    )
    return kit.final_text(response)


if __name__ == "__main__":
    args = kit.parse_args(__doc__)
    context = ContextBuilder(args.workspace)  # Give no question, and it serves all that you type.
    kit.run(args, partial(ask, context=context), context.build_system_prompt)
