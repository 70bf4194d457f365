"""Dates with a time of day."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from .._model.units import SECOND

_MOMENT = re.compile(
    r"(\d{4})[-./](\d\d?)[-./](\d\d?)[T _]+(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d{1,9})\d*)?)?"
    r"\s*(?:(Z|UTC|GMT)|([+-])(\d\d):?(\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)


def parse(text: str) -> tuple[int, bool] | None:
    """Nanoseconds since 1970, and whether a zone was given. Python 3.9 reads too few forms of ISO 8601."""
    found = _MOMENT.fullmatch(text)
    if not found:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    fraction, utc, sign, hours, minutes = found.groups("")[6:]
    try:
        seconds = int(datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc).timestamp())
    except ValueError as error:
        raise ValueError(f"is no real date: {error}. Write it like 2030-01-31T12:00:00Z.") from None
    if sign:
        seconds -= int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes or 0))
    return seconds * SECOND + int(fraction.ljust(9, "0")), bool(utc or sign)
