"""The YAML block at the top of a skill or a template."""

import re
from functools import lru_cache
from typing import Any

from promptsteps.errors import InputError

BLOCK = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)


@lru_cache(maxsize=1024)
def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the fields and the text below them. Values stay as typed: `1.10` is not `1.1`."""
    import yaml

    if not (match := BLOCK.match(text)):
        return {}, text
    try:
        # The added line makes YAML's line numbers those of the file.
        fields = yaml.load(f"\n{match[1]}", yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split()).replace('in "<unicode string>", ', "at ")
        raise InputError(f"its front matter is not valid YAML: {cause}") from None
    if not isinstance(fields, dict):
        raise InputError("its front matter must be `key: value` lines, with a space after the `:`.")
    return fields, text[match.end() :]
