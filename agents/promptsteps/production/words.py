"""Looking for a word in a text."""

import re
import unicodedata

UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff"  # Thai, Lao and East Asian words have no gap after them.


def has_word(text: str, word: str) -> bool:
    """Match whole words in any case or width, so that `3.12` doesn't pass for `3.1`."""
    word = _fold(word)
    edge = "(?!)" if re.search(f"[{UNSPACED}]", word) else rf"[^\W_{UNSPACED}]"
    return bool(word and re.search(f"(?<!{edge}){re.escape(word)}(?!{edge})", _fold(text)))


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())
