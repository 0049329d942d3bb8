"""The kinds of value that an option takes."""

import argparse
import os
import re
from pathlib import Path


def folder(text: str) -> Path:
    real = os.path.realpath(os.path.expanduser(text))  # noqa: PTH111  (Path's raises on ~typo)
    if not (text and os.access(f"{real}/.", os.R_OK) and Path(real).is_dir()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a folder that you can read")
    try:
        real.encode()
    except UnicodeEncodeError:
        raise argparse.ArgumentTypeError(
            f"{real} is not text in this locale: rename it, or set PYTHONUTF8=1"
        ) from None
    return Path(real)


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111


def count(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,2}([,_]?\d{3}){0,3}", text.strip()):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text.replace(",", ""))


def percent(text: str) -> float:
    value = float(text.removesuffix("%"))
    if not (value == 0 or 1 < value <= 100):  # 0.8 was surely meant as 80%.
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage such as 80")
    return value


def names(text: str) -> list[str]:
    return [name.strip() for name in re.split("[,，]", text) if name.strip()]
