"""Writing a file without losing the old one, its encoding or its line ends."""

import codecs
import errno
import json
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from difflib import SequenceMatcher
from pathlib import Path

from promptsteps.support.errors import InputError

LINE_END = re.compile(r"(\r\n|\r|\n)")


def save_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Write a draft beside the file and rename it, so that a failure leaves the old file whole."""
    # If `path` is a link, write to the file behind it. The rename would replace the link itself.
    path = Path(os.path.realpath(path))
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "Not a writable file", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft") as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(data)
        if mode:
            draft.chmod(mode)
        elif path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def save_text(path: Path, text: str) -> None:
    """Save `text` in the form that the file has now. A new file is UTF-8."""
    save_file(path, _encode_like(path.read_bytes() if path.exists() else b"", text))


@contextmanager
def one_writer(file: Path) -> Iterator[None]:
    """Keep other agents from changing `file` between a check of its text and the write."""
    with ExitStack() as held:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # The folder may be new, or on a disk that has no locks.
                folder = os.open(file.parent, os.O_RDONLY)
                held.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def replace_once(text: str, old: str, new: str) -> str:
    """Replace `old` in a file's text, unless it stands there twice or not at all."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old or old not in text:
        raise InputError("Not edited: `old` is not in the file. Read it, and copy a part exactly.")
    if text.find(old) != text.rfind(old):
        raise InputError("Not edited: `old` is in the file more than once. Give more of its text.")
    return text.replace(old, new)


def _encode_like(data: bytes, text: str) -> bytes:
    """Encode `text` with the encoding, byte-order mark and line ends of `data`."""
    encoding: str = json.detect_encoding(data)
    if encoding in ("utf-16", "utf-32"):  # Python would write these in this machine's byte order.
        encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
    encoding = encoding.removesuffix("-sig")
    old = data.decode(encoding)
    marks = old[: len(old) - len(old.lstrip("\ufeff"))]
    text = marks + text.lstrip("\ufeff") if marks else text
    return _with_line_ends_of(old, text).encode(encoding)


def _with_line_ends_of(old: str, new: str) -> str:
    """Give each kept line the end that it had in `old`, and each new line the commonest end."""
    before, after = LINE_END.split(old), LINE_END.split(new)
    old_ends, counts = before[1::2], Counter(before[1::2])
    usual = max(counts, key=counts.__getitem__, default="\n")
    origins = _origins(before[::2], after[::2]) if len(counts) > 1 else {}
    for line, end in enumerate(after[1::2]):
        if end == "\n":
            origin = origins.get(line, len(old_ends))
            after[2 * line + 1] = old_ends[origin] if origin < len(old_ends) else usual
    return "".join(after)


def _origins(old: list[str], new: list[str]) -> dict[int, int]:
    """Map each kept or edited line's number to the number that it had."""
    # Pair the unchanged lines at the start and the end first. Given many equal lines, such as
    # blank ones, difflib alone may pair the wrong two.
    head = _equal_lines(old, new)
    tail = _equal_lines(old[head:][::-1], new[head:][::-1])
    origins = {n: n for n in range(head)}
    origins |= {len(new) - n: len(old) - n for n in range(1, tail + 1)}
    middle = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for _, a, a_end, b, b_end in middle.get_opcodes():
        origins |= {head + b + n: head + a + n for n in range(min(a_end - a, b_end - b))}
    return origins


def _equal_lines(old: list[str], new: list[str]) -> int:
    most = min(len(old), len(new))
    return next((n for n in range(most) if old[n] != new[n]), most)
