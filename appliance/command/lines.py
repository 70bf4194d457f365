"""chaosd's answers as lines for people."""

from __future__ import annotations

import datetime
from collections.abc import Iterator

from ...plugins.module_utils._model.options import words
from ...plugins.module_utils._model.rule import DEFAULT_LAYER
from ...plugins.module_utils._model.values import Json


def printable(text: str) -> str:
    """Escapes control characters, so that a name cannot steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def of_rule(state: Json) -> str:
    notable = {key: state.get(key) for key in ("layer", "match", "exclude", "priority")}
    scope = words({key: value for key, value in notable.items() if value and value != DEFAULT_LAYER})
    left = datetime.timedelta(seconds=-(-state.get("expires_in_ns", 0) // 10**9))
    expiry = f" (expires in {left})" if "expires_in_ns" in state else ""
    return f"{state['port']} {state['direction']} {scope}".rstrip() + f": {state['summary']}{expiry}"


def _of_divergence(found: Json) -> str:
    asked = "" if found["requested"] is None else f" instead of {words(found['requested'])}"
    held = "absent" if found["applied"] is None else words(found["applied"])
    return f"{found['interface']} {found['direction']}: {found['field']} is {held}{asked} ({found['reason']})"


def of_outcome(outcome: Json, check: bool) -> Iterator[str]:
    yield from map(of_rule, outcome["applied"])
    if not outcome["changed"]:
        yield "Nothing would change." if check else "Nothing changed."
    elif check:
        yield "This is a prediction. Nothing changed."
    elif not outcome["applied"]:
        yield "Cleared."


def remarks(outcome: Json) -> list[str]:
    return [*outcome.get("warnings", ()), *map(_of_divergence, outcome.get("divergences", ()))]


def of_ports(ports: Json) -> Iterator[str]:
    for port, state in ports.items():
        yield f"{port} ({', '.join(filter(None, (state['interface'], state['bdf'])))}): {state['status']}"
        yield from (f"  {of_rule(rule).removeprefix(f'{port} ')}" for rule in state["applied"])
        yield from (f"  {remark}" for remark in remarks(state))


def of_capabilities(capabilities: Json) -> Iterator[str]:
    width = max(map(len, capabilities))
    for name, value in capabilities.items():
        shown = ("yes" if value else "no") if isinstance(value, bool) else words(value).replace(",", ", ") or "none"
        yield f"{name:{width}}  {shown}"
