"""The repairs that the check prints. People paste them, so none may lose text or change a rule.

A line to paste adds an import, corrects one, changes a setting or renames a file. All other advice
is in words.
"""

import os
import re
from pathlib import Path

from promptsteps.tooling.explain.finding import is_personal
from promptsteps.tooling.explain.status import FileStatus, Repair, is_file, read, real, short_name

PUNCTUATION = ".,;:!?)]}。，"
_LINK_AS_TEXT = (
    "This file holds only the name {}, which is how git checks out a link where links are off, as "
    "on Windows. Don't add to it, or others get a broken link. Turn on git's core.symlinks and "
    "check the file out again, or take the link out with git rm and commit a plain file instead."
)


def to_paste(file: Path, cause: str, advice: str, line: str, in_words: str, root: Path) -> Repair:
    """Offer a line to paste into `file`, unless that would change some other file too."""
    if target := link_as_text(file):
        return Repair(file, f"{cause} {_LINK_AS_TEXT.format(target)}")
    if real(file) != file or (is_file(file) and file.stat().st_nlink > 1):
        target = short_name(real(file), root)
        link = "has a second name, by a hard link" if real(file) == file else f"links to {target}"
        return Repair(file, f"{cause} This file {link}, so an edit changes both. {in_words}")
    if not line.isprintable():  # A tab would be printed as `\t`.
        return Repair(file, f"{cause} {in_words}")
    return Repair(file, f"{cause} {advice}", line)


def link_as_text(file: Path) -> str:
    name = read(file)[0].strip()
    return name if re.fullmatch(r"[^@\n]+", name) and is_file(file.parent / name) else ""


def add_import(file: Path, target: Path, cause: str, root: Path) -> Repair:
    name, line = short_name(file, root), f"@{route(file, target)}"
    advice = f"Add this line at the end of {name}, after a blank one:"
    in_words = f"Put a plain file in its place, which imports its old text and also {line}."
    create = f"Create {name} with this line:"
    return to_paste(file, cause, advice if os.path.lexists(file) else create, line, in_words, root)


def move_text(path: Path, shared: Path, cause: str, root: Path) -> Repair:
    if target := link_as_text(shared):
        return Repair(shared, f"{cause} {_LINK_AS_TEXT.format(target)}")
    source, home = short_name(path, root), short_name(real(shared), root)
    advice = f"the whole text of {source}, headings included, into {home}"
    if path.name in ("CLAUDE.md", "GEMINI.md"):
        leave = f"leave only @{route(path, shared)} in {source}"
        return Repair(path, f"{cause} Move {advice}, and {leave}.")
    return Repair(path, f"{cause} Copy {advice}.")


def copy_import(path: Path, importer: Path, homes: list[Path], cause: str, root: Path) -> Repair:
    """Never move an imported file's text, since other importers and readers still need it."""
    for home in homes:
        if target := link_as_text(home):
            return Repair(home, f"{cause} {_LINK_AS_TEXT.format(target)}")
    names = " and ".join(dict.fromkeys(short_name(real(home), root) for home in homes))
    advice = f"Copy the whole text of {short_name(path, root)}, headings included, into {names}"
    return Repair(importer, f"{cause} {advice}, in place of its import.")


def route(importer: Path, target: Path) -> str:
    """Return an import's path. Both agents start it from the importing file's own folder."""
    path = Path(os.path.relpath(target, importer.parent)).as_posix().replace(" ", "\\ ")
    return path if re.match(r"[.A-Za-z]", path) else f"./{path}"


def broken_import(
    importer: Path, number: int, name: str, target: Path, root: Path
) -> list[FileStatus]:
    """Return a row for an `@name` that is no file, unless it is prose such as `@param`."""
    bare, folder = name.rstrip(PUNCTUATION), real(importer).parent
    line = read(importer)[0].split("\n")[number - 1].removesuffix("\r")
    is_path = re.fullmatch(r"(?i)(\.\.?|~|https?:)/.+|[^*<{]+\.(md|mdc|mdx|rst|txt)", bare)
    if not (is_path or (line.strip() == f"@{name}" and os.path.isdir(target))):
        return []
    if is_personal(target, root) and bare == name:  # No clone has it until its owner makes one.
        return []
    places = [folder, *(f for f in folder.parents if f.is_relative_to(root))]
    file = next((f / bare for f in places if is_file(f / bare)), None)
    if "://" in name:
        cause = "is a URL, which can't be imported. Copy that file into the repository"
    elif os.path.isdir(target):
        cause = "names a folder. Import each of its files by name"
    elif not file:
        cause = "names no such file. Correct the path, unless it wasn't meant as an import"
    elif is_file(folder / bare):
        cause = "takes the punctuation after it as a part of the path"
    else:
        cause = "finds no file, because its path starts from the importing file's own folder"
    reason = f"the import @{name} on line {number} of {importer.name} {cause}"
    repair = Repair(importer, f"{reason}.")
    if file:
        right = f"@{route(real(importer), file)} {name.removeprefix(bare)}".rstrip()
        before, wrong, after = line.partition(f"@{name}")
        in_words = f"Change that import to {right}"
        repair = Repair(importer, f"{reason}. {in_words}")
        if wrong and wrong not in after:
            advice, mended = f"Replace line {number} with this:", before + right + after
            repair = to_paste(importer, f"{reason}.", advice, mended, in_words, root)
    return [FileStatus(target, "ignored", reason, lost=True, repair=repair)]


def hidden_import(importer: Path, root: Path) -> list[FileStatus]:
    """Return a row for an import right after a byte-order mark, which Gemini CLI overlooks."""
    found = re.match(r"\ufeff@(\S+)", read(importer)[0])
    if not (found and is_file(target := Path(os.path.normpath(real(importer).parent / found[1])))):
        return []
    reason = f"a byte-order mark at the start of {importer.name} hides the import on its first line"
    repair = add_import(importer, target, f"{reason}.", root)
    return [FileStatus(target, "ignored", reason, lost=True, repair=repair)]
