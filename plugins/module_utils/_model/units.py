"""Times, rates, sizes and percentages, as people write them and as we write them back."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from decimal import Decimal

from .values import text

MILLISECOND = 10**6
SECOND = 10**9
DAY = 86400 * SECOND

MIN_RATE_BPS = 100
MAX_RATE_BPS = 10**13

_NUMBER = r"(?:[0-9]{1,30}(?:[.,][0-9]{0,30})?|[.,][0-9]{1,30})(?:[eE][+-]?[0-9]{1,3})?"
_QUANTITY = re.compile(rf"\+?\s*({_NUMBER})\s*([^0-9.,]*)")
# After a unit and before a digit. An e that follows a digit starts an exponent.
_BETWEEN_TIMES = re.compile(r"(?<=[a-z])(?<![0-9.,]e)\s*(?=[0-9])", re.IGNORECASE)
_TIME_UNITS = {
    name: ns
    for ns, names in (
        (1, "ns nsec nsecs nanosecond nanoseconds"),
        (1000, "us \u00b5s \u03bcs usec usecs microsecond microseconds"),
        (MILLISECOND, "ms msec msecs millisecond milliseconds"),
        (SECOND, "s sec secs second seconds"),
        (60 * SECOND, "m min mins minute minutes"),
        (3600 * SECOND, "h hr hrs hour hours"),
        (DAY, "d day days"),
    )
    for name in names.split()
}
_PREFIXES: dict[str, int] = {
    "": 1,
    **{letter: 1000**power for power, letter in enumerate("kmgt", 1)},
    **{letter + "i": 1024**power for power, letter in enumerate("kmgt", 1)},
}
_DATA_UNIT = re.compile(r"((?:[kmgt]i?)?)(bits?|bytes?|b)(ps|/s|/sec)?", re.IGNORECASE | re.ASCII)


def _quantity(written: str, example: str) -> tuple[Decimal, str]:
    """The number, and the unit without its spaces."""
    if written.startswith(("-", "\u2212")):
        raise ValueError(f"is negative. Write it like {example}.")
    found = _QUANTITY.fullmatch(written)
    if not found:
        raise ValueError(f"is not one number with a unit. Write it like {example}.")
    digits = found[1]
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", digits):
        raise ValueError(f"is ambiguous. Write {digits.replace(',', '')} or {digits.replace(',', '.')}.")
    return Decimal(digits.replace(",", ".")), "".join(found[2].split())


def _whole(amount: Decimal, unit: str) -> int:
    """Rounding must not turn a small value into zero, which means "none"."""
    if 0 < amount < 1:
        raise ValueError(f"is less than one {unit}. Give more, or 0 for none.")
    return round(amount)


def duration(most_ns: int, bare_ns: int = 0) -> Callable[[object], int]:
    """A reader of times such as `50ms` or `1m30s`. `bare_ns` is the unit of a bare number, if it has one."""

    def reader(value: object) -> int:
        parts = _BETWEEN_TIMES.split(text(value))
        total = Decimal(0)
        for part in parts:
            number, unit = _quantity(part, "50ms or 1.5s")
            if unit and unit.lower() not in _TIME_UNITS:
                raise ValueError("has an unknown unit. Use ns, us, ms, s, m, h or d.")
            if number and not unit and (not bare_ns or len(parts) > 1):
                raise ValueError(f"needs a unit. Write {part}ms or {part}s.")
            total += number * _TIME_UNITS.get(unit.lower(), bare_ns)
        if total > most_ns:
            raise ValueError(f"is too long. Give at most {format_duration(most_ns)}.")
        return _whole(total, "nanosecond")

    return reader


def percent(value: object) -> float:
    number, unit = _quantity(text(value), "0.5%")
    if unit.lower() not in ("", "%", "percent") or number > 100:
        raise ValueError("is not a percentage from 0 to 100. Write it like 0.5%.")
    return float(number)


def rate(value: object) -> int:
    """Reads a rate, in bits a second."""
    number, unit = _quantity(text(value), "10mbit")
    if not number and not unit:
        return 0
    found = _DATA_UNIT.fullmatch(unit)
    if not found or (len(found[2]) == 1 and not found[3]):
        raise ValueError("needs a unit of rate. Write it like 10mbit, 10Mbps or 1.25MB/s.")
    prefix, base = found[1], found[2]
    if number and len(base) == 1 and (unit.islower() or unit.isupper()):
        raise ValueError(
            "means bytes to tc and bits to most people. "
            f"Write {number}{prefix.lower()}bit for bits or {number}{prefix.capitalize()}B/s for bytes."
        )
    bits = number * _PREFIXES[prefix.lower()] * (8 if base == "B" or base.lower().startswith("byte") else 1)
    if bits and not MIN_RATE_BPS <= bits <= MAX_RATE_BPS:
        raise ValueError(
            f"is out of range. The minimum is {format_rate(MIN_RATE_BPS)} and the maximum {format_rate(MAX_RATE_BPS)}."
        )
    return round(bits)


def size(most_bytes: int) -> Callable[[object], int]:
    """A reader of sizes in bytes, such as `3000`, `32kB` or `1MiB`."""

    def reader(value: object) -> int:
        number, unit = _quantity(text(value), "3000 or 32kB")
        found = _DATA_UNIT.fullmatch(unit + "B" if unit.lower() in _PREFIXES else unit)
        if not found or found[3]:
            raise ValueError("has no unit of size. Write it like 3000, 32kB or 1MiB.")
        prefix, base = found[1], found[2]
        if base == "b" and prefix[:1].isupper():
            raise ValueError(f"could be bits or bytes. Write {number}{prefix}B or {number}{prefix.lower()}bit.")
        amount = number * _PREFIXES[prefix.lower()] / (8 if base.lower().startswith("bit") else 1)
        if amount > most_bytes:
            raise ValueError(f"is too large. Give at most {most_bytes} bytes.")
        return _whole(amount, "byte")

    return reader


def _format(amount: int, units: Mapping[str, int]) -> str:
    """Writes the amount exactly, in the largest unit that needs at most two decimals."""
    unit = next((name for name, step in units.items() if amount >= step and amount * 100 % step == 0), "")
    return f"{Decimal(amount) / units.get(unit, 1):f}{unit}"


def format_duration(ns: int) -> str:
    if ns >= DAY and ns % DAY == 0:
        return f"{ns // DAY}d"
    return _format(ns, {"s": SECOND, "ms": MILLISECOND, "us": 1000, "ns": 1})


def format_rate(bps: int) -> str:
    return _format(bps, {"tbit": 10**12, "gbit": 10**9, "mbit": 10**6, "kbit": 1000, "bit": 1})


def format_percent(value: float) -> str:
    return f"{Decimal(repr(value)).normalize():f}%"


def simplest(estimate: float, fits: Callable[[float], bool]) -> float:
    """The number with the fewest digits near `estimate` that fits: undoes a lossy encoding of a typed value."""
    candidates = (float(f"{estimate:.{decimals}e}") for decimals in range(15))
    return next((candidate for candidate in candidates if fits(candidate)), estimate)
