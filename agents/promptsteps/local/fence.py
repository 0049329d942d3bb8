"""Noticing when the model takes words from the examples, which it mistakes for earlier turns."""

import re

from promptsteps.local.template import EXAMPLES

# These words of the examples tell nothing about any project, so every answer may use them.
_GRAMMAR = """about add all an and answer anything are as asks at be but by call called can code
    command could do does don each else every file files folder for from get go have help how if in
    is it keep know language line lines make md me my name need new no none not nothing now of ok on
    one only or project put rule rules run save say says should show something start step still text
    that the their them then there this time to tool tools try txt up use user wants was we what
    which with won write you your"""
# These report a deed. They are the model's own only when it has just had a tool's result.
_REPORTS = "added changed created denied edited exit failed ran read returned set wrote"


def stems(text: str) -> set[str]:
    """Return each word's first five letters, so that `thumbnail` matches `Thumbnails`."""
    # A lone digit or Latin letter says nothing. A Chinese character counts as a word.
    return {word[:5] for word in re.findall(r"[a-z0-9]{2,}|[^\W_a-z0-9]", text.lower())}


def borrowable(request_text: str, after_a_result: bool) -> set[str]:
    """Return the stems that the model could only have from the examples, and not the request."""
    own = stems(request_text) | stems(_GRAMMAR) | stems(_REPORTS if after_a_result else "")
    return stems(EXAMPLES) - own
