"""Put the playground together: Pyodide, the Python that it runs, and the page's HTML."""

import ast
import io
import re
import shutil
import sys
import tempfile
import zipfile
from datetime import datetime
from pathlib import Path

from jinja2 import StrictUndefined, Template

from places import PAGES, ROOT, from_npm, relative, words
from playground import marks, runner
from promptsteps.tooling.tutor import course, diffs

HERE, TARGET = Path(__file__).parent, PAGES / "playground"
PYODIDE = "pyodide@314.0.8"
LOADED_BY_IMPORT = ["pyodide.mjs", "pyodide.asm.mjs"]
LOADED_BY_FETCH = ["pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"]
# The scripts' own `kit` reads the files. It imports the SDK and rich only when it needs them.
MODULES = ["__init__.py", "builders.py", "kit.py", "local/__init__.py", "local/client.py"]
MODULES += ["support/*.py"]


def write() -> None:
    TARGET.mkdir(parents=True)
    for name in ["page.css", "page.js", "worker.js"]:
        shutil.copy(HERE / name, TARGET)
    with zipfile.ZipFile(TARGET / "runner.zip", "w") as archive:
        for name in ["runner.py", "marks.py"]:
            archive.write(HERE / name, f"playground/{name}")
        for file in (file for pattern in MODULES for file in course.PACKAGE.glob(pattern)):
            archive.write(file, file.relative_to(course.SCRIPTS))
    from_npm(PYODIDE, dict.fromkeys(LOADED_BY_IMPORT + LOADED_BY_FETCH, TARGET))


def defaults() -> runner.State:
    """Take the class, its imports, the identity and the tools from s03, and the shop's rules."""
    source = course.find_lesson("s03").read_text("utf-8")
    imports = re.finditer(r"^(?:from|import) (\w+).*", source, re.MULTILINE)
    [identity] = re.findall(r"^IDENTITY = (.*)", source, re.MULTILINE)
    return {
        "imports": "\n".join(line[0] for line in imports if line[1] in sys.stdlib_module_names),
        "code": diffs.definition(source, "ContextBuilder") + "\n",
        "identity": ast.literal_eval(identity),
        "tools": re.findall(r"registry\.register\(.*tools\.(\w+)", source),
        "agents": (ROOT / "public/code/AGENTS.md").read_text("utf-8"),
        "claude": "- The release branch is called `samovar`.\n",
    }


def fragment(page: str) -> str:
    state, log = defaults(), io.StringIO()
    with tempfile.TemporaryDirectory() as folder:
        parts = runner.build(state, datetime.now(), f"{folder}/tea-shop", log)
    # The visitor's clock and folder aren't known yet, and the builder's are nobody's business.
    parts = [
        (source, re.sub(": .*", ": …", text) if source == "_runtime_context" else text)
        for source, text in parts
    ]
    data = {
        "defaults": state,
        "preview": marks.after_edit(parts, parts) | {"log": log.getvalue()},
        "bytes": sum((TARGET / name).stat().st_size for name in [*LOADED_BY_FETCH, "runner.zip"]),
        "words": words(page)["playground"],
    }
    html = (HERE / "page.html").read_text("utf-8")
    template: Template = Template(html, autoescape=True, undefined=StrictUndefined)
    return template.render(data, data=data, folder=relative("playground", page))
