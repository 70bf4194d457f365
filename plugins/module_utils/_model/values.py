"""Readers for plain option values, and the wording of their errors.

A reader takes what the user wrote and returns a clean value, or raises ValueError with the rest of a
sentence that `read` starts with the option's path and the value.
"""

from __future__ import annotations

import re
import reprlib
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from .errors import InputError

T = TypeVar("T")

_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = 80
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def read(path: str, value: object, reader: Callable[[Any], T]) -> T:
    try:
        return reader(value)
    except ValueError as problem:
        raise InputError(f"{path}: {_SHOWN.repr(value)} {problem}") from None


def read_mapping(path: str, value: object, known: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{path}: {_SHOWN.repr(value)} is not a mapping. Its keys can be {', '.join(known)}.")
    for key in value:
        if key not in known:
            import difflib

            close = difflib.get_close_matches(str(key).lower(), known, 1)
            remedy = f"Did you mean `{close[0]}`?" if close else f"Use {', '.join(known)}."
            raise InputError(f"{path or 'options'}: {_SHOWN.repr(key)} is not a known key. {remedy}")
    return value


def text(value: object) -> str:
    """A scalar as trimmed text. YAML turns `no` and `off` into booleans, which are never what was meant."""
    if isinstance(value, bool):
        raise ValueError("is a YAML boolean. Give a real value, or leave the option out.")
    if not isinstance(value, (str, int, float)):
        raise ValueError("is not a single value. Give one number or one piece of text.")
    trimmed = str(value).strip()
    if not trimmed:
        raise ValueError("is empty. Give a value, or leave the option out.")
    return trimmed


def is_cleared(value: object) -> bool:
    """Whether an option that takes a mapping was given as zero."""
    return value == {} or str(value).strip() in ("0", "0%")


def items(value: object) -> list[str]:
    """One value, a list, or values with commas between them."""
    listed = value if isinstance(value, (list, tuple)) else [value]
    found = [part.strip() for item in listed for part in text(item).split(",") if part.strip()]
    if listed and not found:
        raise ValueError("holds only separators. Give a value, or leave the option out.")
    return found


def flag(value: object) -> bool:
    try:
        return _FLAGS[str(value).strip().lower()]
    except KeyError:
        raise ValueError("is neither true nor false. Use one of the two.") from None


def choice(*choices: str) -> Callable[[object], str]:
    def reader(value: object) -> str:
        word = text(value).lower()
        if word not in choices:
            raise ValueError(f"is not a choice. Use one of {', '.join(choices)}.")
        return word

    return reader


def integer(lowest: int, highest: int) -> Callable[[object], int]:
    def reader(value: object) -> int:
        found = re.fullmatch(r"([+-]?[0-9]{1,30})(?:\.0)?", text(value))
        if not found or not lowest <= int(found[1]) <= highest:
            raise ValueError(f"is not a whole number from {lowest} to {highest}. Write one, with no separators.")
        return int(found[1])

    return reader
