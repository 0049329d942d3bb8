"""In a built page, link each file and name to its source, and each option to its reference."""

import ast
import re
from collections import Counter
from pathlib import Path

from bs4 import BeautifulSoup, Tag

import promptsteps
from places import SITE, relative, url
from promptsteps.tooling.tutor import diffs
from source_pages import MODULES, PACKAGE, SCRIPTS, SOURCES, page_of, text_of

REFERENCE = "docs/command-line.md"
OPTION = re.compile(r"(?<![\w-])(--?[a-zA-Z][\w-]*)")
# A browser may wrap a line after a hyphen or before a bracket. A longer word may not fit a phone.
SHORT_WORD = re.compile(r"(?<!\S)(\S{2,24})(?!\S)")
COMMANDS = ":is(.language-sh, .language-bash, .language-console, .language-powershell) code"
MODULE = re.compile(r"\b(promptsteps(?:\.\w+)+)")
# The package defines these, but a page that has them alone means a command, a method or a block.
OTHER_MEANINGS = {"explain", "run", "tool_result"}
ABOUT_S03 = {"index", "playground"}  # On these pages, a name means the one in s03.
MAY_WRAP = "article code:not(pre *), :is(.language-sh, .language-bash, .language-console) code"
Targets = dict[str, str]  # A mention, and the URL that it leads to.


def link_pages(pages: list[str]) -> None:
    files = {page: SITE / url(page) / "index.html" for page in pages}
    soups = {page: BeautifulSoup(files[page].read_text("utf-8"), "html.parser") for page in pages}
    options, names = _anchor_options(soups[REFERENCE]), _unique_names()
    for page, soup in soups.items():
        in_manual = page.startswith("docs/")
        # On a lesson's page, the script's own ContextBuilder beats the package's.
        stem = Path(SCRIPTS[2] if Path(page).stem in ABOUT_S03 else page).stem
        script = next((each for each in SCRIPTS if Path(each).stem == stem), "")
        targets = names | _defined_in(script) if script else names
        for code in soup.select("article code:not(pre *, a *, h1 *, h2 *, h3 *)"):
            name = code.text.partition("(")[0].removeprefix("@").removeprefix("kit.")
            # Beside an exercise's file, a name is the exercise's own, and not the working one.
            beside = any(each.text.startswith("exercises/") for each in code.previous_siblings)
            if name in targets and code.text not in OTHER_MEANINGS and not beside:
                code.wrap(soup.new_tag("a", href=relative(targets[name], url(page))))
        for code in soup.select(MAY_WRAP):
            # In a command, a short option is as likely to be grep's or curl's.
            ours = {o: to for o, to in options.items() if o.startswith("--") or o == code.text}
            _link_words(soup, code, OPTION, {} if in_manual else ours, page)
        for code in soup.select(COMMANDS):
            _keep_words_whole(soup, code)
        for code in soup.select(":is(.language-diff, .language-python) code"):
            _link_words(soup, code, MODULE, names, page)
        for block in soup.select(".language-console, .language-text"):  # Output: nothing to paste.
            block["class"] = " ".join([*block.get_attribute_list("class"), "no-copy"])
        for code in soup.select("td code, th code"):
            code.attrs |= {} if " " in code.text else {"class": "whole"}
        for cell in soup.select("td"):
            cell.attrs |= {"class": "prose"} if len(cell.text) > 40 else {}
        files[page].write_text(str(soup), "utf-8")


def _link_words(
    soup: BeautifulSoup, code: Tag, word: re.Pattern[str], targets: Targets, page: str
) -> None:
    """Put each match in an element that the stylesheet keeps on one line: a link, if it has one."""
    for text in code.find_all(string=word):
        pieces: list[str | Tag] = []
        for number, piece in enumerate(word.split(str(text))):
            tag = soup.new_tag("span", attrs={"class": "whole"}, string=piece)
            if piece in targets and not code.find_parent("a"):
                tag.name, tag["href"] = "a", relative(targets[piece], url(page))
            pieces.append(tag if number % 2 else piece)
        text.replace_with(*pieces)


def _keep_words_whole(soup: BeautifulSoup, code: Tag) -> None:
    """Let a command wrap only between its words, so that `-Force` is never read as two."""
    for text in code.find_all(string=SHORT_WORD):
        pieces = SHORT_WORD.split(str(text))
        spans = [soup.new_tag("span", attrs={"class": "word"}, string=each) for each in pieces]
        text.replace_with(*(spans[n] if n % 2 else each for n, each in enumerate(pieces)))


def _anchor_options(reference: BeautifulSoup) -> Targets:
    """Give an id to the last row of the reference that starts with each option."""
    cells = reference.select("td:first-child code")
    rows = {option: code for code in cells for option in OPTION.findall(code.text)}
    for option, code in rows.items():
        code.insert_before(reference.new_tag("span", id=option))
    return {option: f"{url(REFERENCE)}#{option}" for option in rows}


def _unique_names() -> Targets:
    """Map each way to name a file, a module or a definition, unless two things share the name."""
    found = [("kit", url(page_of(f"{PACKAGE}kit.py")))]
    for name in SOURCES:
        folders = name.split("/")
        ends = ["/".join(folders[n:]) for n in range(len(folders))]
        if name.endswith(".py"):  # A bare SKILL.md is anyone's.
            found += [(each, url(page_of(name))) for each in ends]
    for name in MODULES:
        module = name.removeprefix("agents/").removesuffix(".py").removesuffix("/__init__")
        found += [(module.replace("/", "."), url(page_of(name)))] if "/" in module else []
    taught = " ".join(names for modules in diffs.IDEAS.values() for names in modules.values())
    known = {*taught.split(), *vars(promptsteps)["__all__"], *_defined_in(f"{PACKAGE}kit.py")}
    for name in [*MODULES, "public/examples/recipes.py"]:
        if "/tooling/" in name:  # The command's own code. No lesson uses it.
            continue
        # Any other plain word, such as `state` or `path`, is not meant as a function's name.
        defined = _defined_in(name).items()
        found += [(key, to) for key, to in defined if key in known or re.search("[A-Z_]", key)]
    count = Counter(key for key, _ in found)
    return {key: target for key, target in found if count[key] == 1}


def _defined_in(name: str) -> Targets:
    lines = {}
    for node in ast.parse(text_of(name)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            lines[node.name] = node.lineno
            methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
            lines |= {f"{node.name}.{each.name}": each.lineno for each in methods}
    return {key: f"{url(page_of(name))}#L-{line}" for key, line in lines.items()}
