"""Readers for plain option values, and the wording of their errors.

A reader takes what the user wrote and returns a clean value, or raises ValueError with the rest of a
sentence that `read` starts with the option's path and the value. A second argument is the wrong item of a list.
"""

from __future__ import annotations

import difflib
import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from .errors import InputError, UnknownKeyError, about

T = TypeVar("T")
Json = dict[str, Any]

_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = 80
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def invalid(option: str, value: object, problem: str) -> InputError:
    """Makes the error for a value. It is shown cut short, however long or deeply nested it is."""
    return about(option, f": {_SHOWN.repr(value)} {problem}", value)


def read(path: str, value: object, reader: Callable[[Any], T]) -> T:
    try:
        return reader(value)
    except ValueError as problem:
        raise invalid(path, problem.args[1] if len(problem.args) == 2 else value, str(problem.args[0])) from None


def each(written: Iterable[object], reader: Callable[[Any], T]) -> list[T]:
    """Reads every item, so that an error names the one that is wrong."""
    found = []
    for item in written:
        try:
            found.append(reader(item))
        except ValueError as problem:
            raise ValueError(problem.args[0], item) from None
    return found


def suggestion(word: object, known: Collection[str]) -> str:
    return "".join(f"Did you mean `{close}`?" for close in difflib.get_close_matches(str(word).lower(), known, 1))


def read_mapping(path: str, value: object, known: Collection[str], title: str = "options") -> Mapping[str, Any]:
    """Checks that a mapping has only known keys. Messages call the outermost one, which has no path, by `title`."""
    if not isinstance(value, Mapping):
        message = f"{path or title}: {_SHOWN.repr(value)} is not a mapping. Its keys can be {', '.join(known)}."
        raise InputError(message, path or None, value)
    for key in value:
        if key not in known:
            remedy = suggestion(key, known) or f"Use {', '.join(known)}."
            message = f"{path or title}: {_SHOWN.repr(key)} is not a known key. {remedy}"
            raise UnknownKeyError(message, f"{path}.{key}" if path else str(key), value[key])
    return value


def present(path: str, value: object, known: Collection[str], title: str = "options") -> dict[str, Any]:
    """Reads a mapping in which a null counts as left out."""
    return {key: item for key, item in read_mapping(path, value, known, title).items() if item is not None}


def listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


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
    return value == {} or (isinstance(value, (str, int)) and str(value).strip() in ("0", "0%"))


def items(value: object) -> list[str]:
    """One value, a list, or values with commas between them."""
    found = [part.strip() for item in listed(value) for part in text(item).split(",") if part.strip()]
    if listed(value) and not found:
        raise ValueError("holds only separators. Give a value, or leave the option out.")
    return found


def flag(value: object) -> bool:
    word = str(value).strip().lower() if isinstance(value, (str, int)) else ""
    if word not in _FLAGS:
        raise ValueError("is neither true nor false. Use one of the two.")
    return _FLAGS[word]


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
