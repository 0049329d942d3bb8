"""Finding personal data with Presidio's pattern recognisers, which need no language model."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from promptsteps.production.words import UNSPACED

PLACEHOLDER = re.compile(r"<(EMAIL_ADDRESS|PHONE_NUMBER|CREDIT_CARD|US_SSN|CN_ID)>")
PHONE_REGIONS = ("US", "GB", "CN")  # A number with a +prefix is found for any country.
CN_ID = r"\b[1-9]\d{5}(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d{4}[\dX]\b"
LETTER = re.compile(rf"[^\W\d\x00-\x7f{UNSPACED}]")
# Presidio takes seconds to import, so it sees only text that might hold something.
MAYBE_EMAIL = re.compile(r"[^\s@]{1,64}@[\w.-]{1,255}")
MAYBE_NUMBER = re.compile(r"(\d[ ().-]{0,3}){9}")


@lru_cache(maxsize=256)
def mask(text: str) -> str:
    pieces, done = [], 0
    for start, end, kind in sorted(_find(text), key=lambda found: (found[0], -found[1])):
        if start >= done:
            pieces += [text[done:start], f"<{kind}>"]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def mask_all(value: Any) -> Any:
    """Mask every string in a JSON-like value."""
    if isinstance(value, dict):
        return {mask_all(key): mask_all(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(mask_all, value))
    if isinstance(value, str | int) and (masked := mask(str(value))) != str(value):
        return masked
    return value


def _narrow(match: re.Match[str]) -> str:
    """Return the ASCII character that this one is a form of, or else a space."""
    first = unicodedata.normalize("NFKD", match[0])[0]
    return first if first.isascii() else "-" if unicodedata.category(first) == "Pd" else " "


def _find(text: str) -> Iterator[tuple[int, int, str]]:
    # Recognisers look for word boundaries, and Chinese has none. Offsets stay the same.
    plain = re.sub(r"[^\x00-\x7f]", _narrow, text)
    # An address may be in any alphabet.
    spelt = re.sub(r"[^\x00-\x7f]", _narrow, LETTER.sub("x", text))
    windows = [("email", each.start(), each[0]) for each in MAYBE_EMAIL.finditer(spelt)]
    if MAYBE_NUMBER.search(plain):
        windows.append(("number", 0, plain))
    for group, offset, window in windows:
        for recogniser in _recognisers()[group]:
            for found in recogniser.analyze(window, recogniser.supported_entities):
                if found.score >= 0.4:  # Below this, any nine digits count as an ID.
                    yield offset + found.start, offset + found.end, found.entity_type


@cache
def _recognisers() -> dict[str, list[Any]]:
    from presidio_analyzer import Pattern, PatternRecognizer
    from presidio_analyzer import predefined_recognizers as known

    class Email(known.EmailRecognizer):
        def validate_result(self, pattern_text: str) -> bool:
            # Presidio's own check downloads a list of domains. This one spares `react@18.2.0`
            # and a git remote.
            return pattern_text.rpartition(".")[2].isalpha() and not pattern_text.startswith("git@")

    return {
        "email": [Email()],
        "number": [
            PatternRecognizer("CN_ID", patterns=[Pattern("resident ID", CN_ID, 0.6)]),
            known.CreditCardRecognizer(),
            known.UsSsnRecognizer(),
            known.PhoneRecognizer(supported_regions=PHONE_REGIONS),
        ],
    }
