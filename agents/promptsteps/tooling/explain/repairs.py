"""How to mend an import, so that the check can print a line to paste."""

import os
import re
from pathlib import Path

from promptsteps.support.files import project_root
from promptsteps.tooling.explain.status import FileStatus, Repair, is_file, read, real


def add_import(file: Path, target: Path, cause: str) -> Repair:
    advice = f"Add this line to {file.name}{'' if is_file(file) else ', creating it if need be'}:"
    return Repair(file, f"{cause} {advice}", f"@{_route(file, target)}")


def _route(importer: Path, target: Path) -> str:
    """Return an import's path. Both agents start it from the importing file's own folder."""
    route = Path(os.path.relpath(target, real(importer).parent)).as_posix().replace(" ", "\\ ")
    return route if re.match(r"[.A-Za-z]", route) else f"./{route}"


def broken_import(importer: Path, number: int, name: str, target: Path) -> list[FileStatus]:
    """Return a row for an `@name` that is no file, unless it is prose such as `@param`."""
    bare = name.rstrip(".,;:!?)。，")
    line = read(importer)[0].split("\n")[number - 1].rstrip()
    is_path = re.fullmatch(r"(\.\.?|~)/.+|[^*<{]+\.(md|mdc|mdx|rst|txt)", bare, re.IGNORECASE)
    if not (is_path or (line == f"@{name}" and os.path.isdir(target))):
        return []
    folder = real(importer).parent
    above = [f for f in folder.parents if f.is_relative_to(project_root(folder))]
    if os.path.isdir(target):
        cause, files = "names a folder, which can't be imported", sorted(target.glob("*.md"))
    elif is_file(folder / bare):
        cause, files = "takes the punctuation after it as a part of the path", [folder / bare]
    elif files := [f / bare for f in above if is_file(f / bare)][:1]:
        cause = "finds no file, because its path starts from the importing file's own folder"
    else:
        cause = "names no such file. Correct the path, unless it wasn't meant as an import"
    imports = "".join(f"@{_route(importer, file)} " for file in files) or bare
    reason = f"the import @{name} on line {number} of {importer.name} {cause}"
    mended = line.replace(f"@{name}", imports + name.removeprefix(bare)).rstrip()
    repair = Repair(importer, f"{reason}. Replace line {number} with this:", mended)
    return [FileStatus(target, "ignored", reason, lost=True, repair=repair)]


def hidden_import(importer: Path) -> list[FileStatus]:
    """Return a row for an import right after a byte-order mark, which Gemini CLI overlooks."""
    found = re.match(r"\ufeff@(\S+)", read(importer)[0])
    if not (found and is_file(target := Path(os.path.normpath(real(importer).parent / found[1])))):
        return []
    reason = f"a byte-order mark at the start of {importer.name} hides the import on its first line"
    repair = add_import(importer, target, f"{reason}.")
    return [FileStatus(target, "ignored", reason, lost=True, repair=repair)]
