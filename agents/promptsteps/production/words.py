"""Looking for a word in a text."""

import re
import unicodedata


def has_word(text: str, word: str) -> bool:
    """Match whole words in any case or width, so that `3.12` doesn't pass for `3.1`."""
    word = _fold(word)
    edge = "[a-z0-9]" if word.isascii() else "(?!)"  # Chinese doesn't mark where a word ends.
    return bool(word and re.search(f"(?<!{edge}){re.escape(word)}(?!{edge})", _fold(text)))


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join("".join(c for c in text if unicodedata.category(c) != "Cf").split())
