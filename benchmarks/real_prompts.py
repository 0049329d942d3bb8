"""Where the real agents put s03's four parts, and how large their prompts and tools are."""

import json
import re
import runpy
import sys
import tempfile
from datetime import date
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from real_agents import RECORDER, record, strings

parts = runpy.run_path(str(RECORDER))["parts"]


def main():
    today = date.today()
    for agent in ("claude", "codex", "gemini"):
        with tempfile.TemporaryDirectory() as folder:
            base = Path(folder).resolve()
            (shop := base / "tea-shop").mkdir()
            for name in ("AGENTS.md", "GEMINI.md"):
                (shop / name).write_text("The release branch is called kettle.")
            rows = parts(record(agent, base, shop))
        tools = [part for name, part in rows if name.startswith("tool")]
        texts = [(name, "".join(strings(part))) for name, part in rows if name[:4] != "tool"]
        print(f"{agent}: {len(tools)} tools, {len(json.dumps(tools)):,} characters of JSON")
        signs = {
            "identity": r"You are (a Claude|Codex|a non-interactive CLI)",
            "folder": r"/tea-shop(?![/\w])",
            "date": rf"{today}|{today:%B} {today.day}",
            "project's file": "called kettle",
            "tool names": "|".join(
                rf"[`']{tool['name']}[`']|{tool['name']} tool" for tool in tools
            ),
        }
        for name, text in texts:
            held = [part for part, sign in signs.items() if re.search(sign, text)]
            print(f"  {name}, {len(text):,} characters: {', '.join(held)}")


if __name__ == "__main__":
    main()
