"""Run s03, and draw the prompt that it prints into public/pictures/."""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.terminal_theme import MONOKAI
from rich.text import Text

from promptsteps.tooling.tutor import course

ROOT = Path(__file__).resolve().parents[1]
COLUMNS = 42  # Any wider, and the text is too small on a phone.
SOURCES = [
    ("From the script", "magenta"),
    ("From the clock, OS and folder", "cyan"),
    ("From AGENTS.md", "green"),
    ("From the tool registry", "yellow"),
]


def prompt_in_the_shop() -> str:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(ROOT / "public/code/AGENTS.md", folder)
        command = [sys.executable, str(course.find_lesson("s03")), "--show-prompt"]
        prompt = subprocess.check_output(command, cwd=folder, encoding="utf-8")
        # Show the folder that the course has a reader make, and not one of this machine's.
        return prompt.strip().replace(str(Path(folder).resolve()), "/home/you/tea-shop")


def main() -> None:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    parts = prompt_in_the_shop().split("\n\n---\n\n")
    for (source, colour), part in zip(SOURCES, parts, strict=True):
        title = Text(source, "bold")
        console.print(Panel(Text(part), box.SQUARE, title=title, border_style=colour))
    svg = console.export_svg(title="s03's system prompt", theme=MONOKAI, unique_id="prompt")
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # The font is on another host.
    svg = svg.replace("<svg ", '<svg width="380" ', 1)  # Or it grows to fill a wide page.
    (ROOT / "public/pictures/prompt.svg").write_text(svg, "utf-8")


if __name__ == "__main__":
    main()
