"""Looking for a word in a text."""

import re
import unicodedata

UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff"  # Thai, Lao and East Asian words have no gap after them.


def has_word(text: str, word: str, *, joiners: str = "") -> bool:
    """Match whole words in any case or width, so that `3.12` doesn't pass for `3.1`.

    Any of `joiners` between two digits makes one number of them: given ".", `3.12` holds no `12`,
    and nor does `-12`. A guard gives none, since it must also find a part of a number.
    """
    word = _fold(word)
    edge = "(?!)" if re.search(f"[{UNSPACED}]", word) else rf"[^\W_{UNSPACED}]"
    before, after = f"(?<!{edge})", f"(?!{edge})"
    if joiners and word[:1].isdecimal():
        before += rf"(?<!\d)(?<!\d[{re.escape(joiners)}])(?<!(?<![^\s(*`=])[-\u2212])"
    if joiners and word[-1:].isdecimal():
        after += rf"(?![{re.escape(joiners)}]?\d)"
    return bool(word and re.search(before + re.escape(word) + after, _fold(text)))


def is_blank(word: str) -> bool:
    """Say whether a word has nothing visible in it, in which case `has_word` never finds it."""
    return not _fold(word)


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())
