"""A recipe for a page, with all that it needs from its file, so that it works as pasted."""

import ast

import cog

from places import ROOT
from snippets import caption

RECIPES = ROOT / "public/examples/recipes.py"


def recipe(name: str) -> None:
    source = RECIPES.read_text("utf-8")
    body = ast.parse(source).body
    defined = {each: node for node in body if (each := _name_of(node))}
    used: set[str] = set()
    waiting = {name}
    while waiting:
        used |= waiting
        nodes = [n for each in waiting & defined.keys() for n in ast.walk(defined[each])]
        waiting = {node.id for node in nodes if isinstance(node, ast.Name)} - used

    lines = source.splitlines()
    text, gap, end = "", 0, 0
    for node in body:
        first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
        gap = max(gap, first - end - 1)  # The widest run of blank lines since the last one kept.
        end = node.end_lineno or first
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [each for each in node.names if (each.asname or each.name) in used]
            part = ast.unparse(node) if node.names else ""
        else:
            part = "\n".join(lines[first - 1 : end]) if _name_of(node) in used else ""
        if part:
            text, gap = text + "\n" * gap + part + "\n", 0
    caption(RECIPES)
    cog.outl(f"```python\n{text.strip()}\n```")


def _name_of(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else ""
