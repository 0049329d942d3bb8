"""Looking for a whole word in a text, for blocked words and for checking a test's answer."""

import re
import unicodedata

# The characters of Thai, Lao and East Asian scripts, which put no spaces between words.
UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff"
_STRAIGHT = str.maketrans("\u2018\u2019\u02bc\u201c\u201d\u2010", "'''\"\"-")


def has_word(text: str, word: str, *, joiners: str = "") -> bool:
    """Return True if `text` has `word` as a whole word, however it is cased or typeset.

    `joiners` lists characters that can be inside a number. With ".", `12` is not found in `3.12`.
    """
    return any(_has(fold(text), fold(word), joiners) for fold in (_fold, _unformatted))


def _has(text: str, word: str, joiners: str) -> bool:
    edge = "(?!)" if re.search(f"[{UNSPACED}]", word) else rf"[^\W_{UNSPACED}]"
    # Only a letter or digit can run into its neighbour, so `@shop.com` is found in `ann@shop.com`.
    before, after = f"(?<!{edge})" * word[:1].isalnum(), f"(?!{edge})" * word[-1:].isalnum()
    if joiners and word[:1].isdecimal():
        # A minus sign also counts as part of a number, so `12` is not found in `-12`.
        before += rf"(?<!\d)(?<!\d[{re.escape(joiners)}])(?<!(?<![^\s(*`=])[-\u2212])"
    if joiners and word[-1:].isdecimal():
        after += rf"(?![{re.escape(joiners)}]?\d)"
    return bool(word and re.search(before + re.escape(word) + after, text))


def is_blank(word: str) -> bool:
    """Return True if `word` has no visible characters. `has_word` never finds such a word."""
    return not _fold(word)


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().translate(_STRAIGHT)
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())


def _unformatted(text: str) -> str:
    """Fold a text, and drop Markdown's emphasis and the trimmings of a sum such as 91,000.00."""
    text = re.sub(r"(?<!\d)[*_`~]|[*_`~](?!\d)", "", _fold(text))
    return re.sub(r"(?<=\d)(,(?=\d{3}(?!\d))|\.00(?!\d))", "", text)
