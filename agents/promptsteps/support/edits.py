"""What the file tools make of a text. cog pastes this file's code into public/agent.py."""

import os
import re
import unicodedata

from promptsteps.support.errors import InputError

# One line end of any kind. It never matches half of a Windows \r\n.
LINE_END = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)")


def names_a_folder(path: str) -> bool:
    return os.path.split(path)[1] in ("", ".", "..")


def require_file_name(path: str) -> None:
    if names_a_folder(path):
        raise InputError(f"Not written: {path!r} names a folder. Name a file inside it.")


def created(text: str, content: str) -> str:
    """Return what `write_file` makes of a file's `text`. It never replaces any."""
    if text.strip():
        raise InputError("Not written: the file exists. Use edit_file to change it or add to it.")
    return content


def edited(text: str, old: str, new: str) -> str:
    """Return what `edit_file` makes of a file's `text`. New lines end as their neighbours do."""
    if not old:
        if not new:
            raise InputError("Not edited: `old` and `new` are both empty.")
        end = _line_end_near(text, len(text))
        gap = end if text and not text.endswith(("\r", "\n")) else ""
        return text + gap + LINE_END.sub(end, new).removesuffix(end) + end
    # The model was shown every line end as \n, so one in `old` matches any kind.
    pattern = re.compile(LINE_END.pattern.join(map(re.escape, LINE_END.split(old))))
    if not (found := pattern.search(text)):
        advice = _nearest_line(LINE_END.sub("\n", text), LINE_END.sub("\n", old))
        raise InputError(f"Not edited: `old` is not in the file. {advice}")
    if pattern.search(text, found.start() + 1):
        raise InputError("Not edited: `old` is in the file more than once. Give more of its text.")
    new = LINE_END.sub(_line_end_near(text, found.start()), new)
    return text[: found.start()] + new + text[found.end() :]


def _line_end_near(text: str, place: int) -> str:
    """Return the end of the line at `place`, or of the file's first line if that one has none."""
    found = LINE_END.search(text, place) or LINE_END.search(text)
    return found[0] if found else "\n"


def _nearest_line(text: str, old: str) -> str:
    """Quote the line where `old` stops matching, if just one differs only in spaces and quotes."""
    ends = (line.end() for line in re.finditer(r"\n|\Z", old))
    end = next(end for end in ends if old[:end] not in text)
    wanted = _folded(old[:end].removesuffix("\n").rpartition("\n")[2])
    lines = [line for line in text.split("\n") if wanted and wanted in _folded(line)]
    if len(lines) != 1 or len(line := lines[0]) > 300:
        return "Read it, and copy a part exactly."
    # Name odd characters beside the line. An escape inside it could hide an address from masking.
    odd = sorted({char for char in line if _folded(char) != char and char not in ' "'})
    names = ", ".join(f"{char!a} ({unicodedata.name(char, 'tab').lower()})" for char in odd)
    note = f", which has {names}" if odd else ""
    return f'The nearest line is "{line}"{note}. Try again with that, copied exactly.'


def _folded(text: str) -> str:
    text = re.sub(r"[\s\u200b]", "", unicodedata.normalize("NFKC", text))
    return re.sub('["\u2018\u2019\u201c\u201d]', "'", text)
