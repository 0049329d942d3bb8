"""Finding personal data in text. Patterns find candidates, and libraries check they are valid."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from promptsteps.production.words import UNSPACED

# Matches a placeholder for personal data, such as <EMAIL_ADDRESS> or <EMAIL_ADDRESS_abcdefgh>. The
# eight-letter tag says which value was replaced, so only a tagged placeholder can be restored.
PLACEHOLDER = re.compile(r"<(EMAIL_ADDRESS|PHONE_NUMBER|CREDIT_CARD|US_SSN|CN_ID)(?:_([a-z]{8}))?>")
# A phone number from one of these countries is recognised even without its country code.
PHONE_REGIONS = ("US", "GB", "CN")
LETTER = re.compile(rf"[^\W\d\x00-\x7f{UNSPACED}]")
CN_ID = r"[1-9]\d{5}(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d{4}[\dXx]"

_EMAIL = re.compile(r"\w[\w.%+'-]{0,63}(?<!')@((?:[\w-]{1,63}\.){1,8}[A-Za-z]{2,24})(?![^\W_])")
_PRIVATE_DOMAINS = ("corp", "example", "internal", "invalid", "lan", "local", "test")
# Matches code that only looks like an e-mail address: git@github.com, logo@2x.png or a@np.pi.
_CODE = re.compile(r"^git@|@\dx\.\w+$|@(self|np|torch)\.(?!com$|org$|net$|edu|gov)")
_CARD = (
    r"(?=[3-6]|2[2-7])(\d{15,16}|[46]\d{18}|4\d{12}|3\d{13}"
    r"|\d{4}([ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})"
)
_PHONE = (
    r"\+\d{1,3}[ .-]?(\(\d{1,4}\)[ .-]?)?\d([ .-]?\d){5,13}"
    r"|(1[ .-]?)?(\(\d{3}\)[ .-]?\d{3}[ .-]?|\d{3}-\d{3}-|\d{3}\.\d{3}\.)\d{4}"
    r"|(\(0\d{2,4}\) ?|0\d{2,4}[ -])\d{3,4}[ -]?\d{3,4}|07\d{9}"
    r"|1[3-9]\d[ -]?\d{4}[ -]?\d{4}"
)
# A bare run of digits is rarely a phone number, so it counts as one only after a word like "phone".
_DIGITS = r"\d([ .-]?\d){9,11}"
_CUE = re.compile(
    r"(?i)(phone|mobile|whatsapp|电话|手机|(?<![a-z])(tel|call|cell|fax|contact|dial|ring|reach"
    r"|text me|my number)(?![a-z]))[^\d\n]{0,24}$"
)


def mask(text: str) -> str:
    return swap(text, lambda kind, _: f"<{kind}>")


def mask_all(value: Any) -> Any:
    """Replace personal data with placeholders in every string of a JSON-like value."""
    return each_string(value, mask)


def each_string(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {each_string(k, change): each_string(v, change) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(each_string(each, change) for each in value)
    if isinstance(value, str | int) and (changed := change(str(value))) != str(value):
        return changed
    return value


def swap(text: str, change: Callable[[str, str], str]) -> str:
    """Replace each piece of personal data in `text` with the result of `change(kind, value)`."""
    pieces, done = [], 0
    for start, end, kind in spans(text):
        pieces += [text[done:start], change(kind, text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


@lru_cache(maxsize=256)
def spans(text: str) -> list[tuple[int, int, str]]:
    """Return (start, end, kind) for each piece of personal data, or placeholder, in `text`."""
    joined: list[tuple[int, int, str]] = []
    for start, end, kind in sorted(_find(text), key=lambda found: (found[0], -found[1])):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1]), joined[-1][2]
        else:
            joined.append((start, end, kind))
    return joined


def _narrow(match: re.Match[str]) -> str:
    """Return an ASCII replacement for one non-ASCII character that `re.sub` found.

    For example, `é` becomes `e`. A character with no ASCII form, such as `中`, becomes a space.
    """
    first = unicodedata.normalize("NFKD", match[0])[0]
    return first if first.isascii() else "-" if unicodedata.category(first) == "Pd" else " "


def _find(text: str) -> Iterator[tuple[int, int, str]]:
    from stdnum import luhn
    from stdnum.us import ssn

    yield from ((*found.span(), found[1]) for found in PLACEHOLDER.finditer(text))
    # The e-mail regex expects English letters, so put `x` in place of each other letter.
    spelt = re.sub(r"[^\x00-\x7f]", _narrow, LETTER.sub("x", text))
    for found in _EMAIL.finditer(spelt) if "@" in spelt else ():
        start, end = found.span()
        if "'" in found[0]:
            # In code, a quote mark may come just before an e-mail address. Start the address after
            # the quote mark, unless the mark is part of a name such as O'Brien.
            name = re.search(r"((?<![\w])[OoDd]')?[^']*$", found[0])
            start += name.start() if name else 0
        if _is_address(spelt, start, end, text[found.start(1) : end]):
            yield start, end, "EMAIL_ADDRESS"
    # Replace Chinese characters and escapes such as `\n` with spaces. A phone number that touched
    # such a character would look like part of a longer word, and would not be found.
    plain = re.sub(r"\\[nrt]", "  ", re.sub(r"[^\x00-\x7f]", _narrow, text))
    checks: list[tuple[str, str, Callable[[re.Match[str]], object]]] = [
        ("CN_ID", CN_ID, bool),
        ("CREDIT_CARD", _CARD, lambda m: luhn.is_valid(re.sub(r"\D", "", m[0]))),
        ("US_SSN", r"\d{3}([ .-])\d\d\1\d{4}", lambda m: _is_ssn(m[0], ssn.is_valid)),
    ]
    for kind, pattern, check in checks:
        yield from ((*found.span(), kind) for found in _numbers(pattern, plain) if check(found))
    for pattern in (_PHONE, _DIGITS):
        for found in _numbers(pattern, plain):
            start = found.start()
            likely = pattern is _PHONE or _CUE.search(text[max(0, start - 40) : start])
            if likely and (length := _phone_length(found[0])):
                yield start, start + length, "PHONE_NUMBER"


def _numbers(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Find `pattern` where it is a number by itself, not part of a name, a decimal or a UUID."""
    return re.finditer(rf"(?=[\d(+])(?<![^\W_])(?<!\d[.-])(?:{pattern})(?![^\W_]|\.\d)", text)


def _is_ssn(number: str, is_valid: Callable[[str], bool]) -> bool:
    digits = re.sub(r"\D", "", number)
    return digits != "123456789" and is_valid(digits)


def _is_address(text: str, start: int, end: int, domain: str) -> bool:
    before = text[max(0, start - 80) : start]
    in_url = re.search(r"://([\w.%-]*:)?$", before)
    decorator = before.endswith("\\") and text.startswith("n@", start)
    if in_url or decorator or _CODE.search(text[start:end]):
        return False
    domain = unicodedata.normalize("NFKC", domain).lower()
    if re.search(r"\.(com|org|net|edu|gov)\.", domain):
        # Text such as ann@example.com.txt still reveals an e-mail address.
        return True
    ending = domain.rpartition(".")[2]
    return (
        ending in _PRIVATE_DOMAINS or not ending.isascii() or bool(_domains().publicsuffix(domain))
    )


def _phone_length(number: str) -> int:
    """Return the length of the valid phone number at the start of the text, or 0 if none."""
    import phonenumbers

    if number.isdigit() and any((int(number) + n).bit_count() == 1 for n in (0, 1)):
        # Skip 2**n and 2**n - 1. They are common in code, and some look like valid phone numbers.
        return 0
    while len(re.sub(r"\D", "", number)) >= 9 and not re.fullmatch(r"\+\d+\.\d{1,8}", number):
        for region in PHONE_REGIONS:
            with suppress(phonenumbers.NumberParseException):
                if phonenumbers.is_valid_number(phonenumbers.parse(number, region)):
                    return len(number)
        # The digits after the last space may not be part of the phone number, so try without them.
        number = number.rpartition(" ")[0]
    return 0


@cache
def _domains() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=True)
