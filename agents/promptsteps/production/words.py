"""Looking for a whole word in a text, for blocked words and for checking a test's answer."""

import re
import unicodedata

# The characters of Thai, Lao and East Asian scripts, which put no spaces between words.
UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff"


def has_word(text: str, word: str, *, joiners: str = "") -> bool:
    """Return True if `text` has `word` as a whole word, ignoring case and Unicode variants.

    `joiners` lists characters that can be inside a number. With ".", `12` is not found in `3.12`.
    """
    word = _fold(word)
    edge = "(?!)" if re.search(f"[{UNSPACED}]", word) else rf"[^\W_{UNSPACED}]"
    before, after = f"(?<!{edge})", f"(?!{edge})"
    if joiners and word[:1].isdecimal():
        # A minus sign also counts as part of a number, so `12` is not found in `-12`.
        before += rf"(?<!\d)(?<!\d[{re.escape(joiners)}])(?<!(?<![^\s(*`=])[-\u2212])"
    if joiners and word[-1:].isdecimal():
        after += rf"(?![{re.escape(joiners)}]?\d)"
    return bool(word and re.search(before + re.escape(word) + after, _fold(text)))


def is_blank(word: str) -> bool:
    """Return True if `word` has no visible characters. `has_word` never finds such a word."""
    return not _fold(word)


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())
