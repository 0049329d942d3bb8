"""What fills the system prompts of Codex and Gemini CLI: each heading's share of the characters."""

import re
import tempfile
from pathlib import Path

from real_prompts import parts, record, strings

# Codex has a prompt for each model. This one's is in the source file that our page links to.
CODEX_MODEL = "gpt-5.6-sol"


def main():
    for agent in ("codex", "gemini"):
        with tempfile.TemporaryDirectory() as folder:
            base = Path(folder).resolve()
            (shop := base / "tea-shop").mkdir()
            (base / "home/.codex").mkdir(parents=True)
            (base / "home/.codex/config.toml").write_text(f'model = "{CODEX_MODEL}"')
            texts = strings([part for _, part in parts(record(agent, base, shop))])
        prompt = next(text for text in texts if text.startswith("You are"))
        print(f"{agent}: {len(prompt):,} characters")
        for part in re.split(r"(?m)^(?=##? )", prompt):
            heading = part.partition("\n")[0] if part.startswith("#") else "(the opening)"
            print(f"  {len(part) / len(prompt):5.1%}  {heading}")


if __name__ == "__main__":
    main()
