"""Reading a request's JSON, and turning a rule in the wire form into options."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, NoReturn

import falcon

from ...plugins.module_utils import api
from ...plugins.module_utils._model import options, request, values

# The largest matches that a port can hold take about half of this.
MOST_BYTES = 4 << 20
_LONGEST_INTEGER = 100

EXPIRES = "expires_in_ns"
# All that a rule has besides its impairment, which is in the wire form, and its interface, which is in the path.
SCOPE_KEYS = tuple(key for key in request.RULE_KEYS if key not in (*options.OPTIONS, "interface", "netns", "expire"))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _value in pairs).most_common(1)[0][0][:80]!r} is there twice")
    return found


def _integer(digits: str) -> int:
    if len(digits) > _LONGEST_INTEGER:
        raise ValueError(f"a number has more than {_LONGEST_INTEGER} digits")
    return int(digits)


def _constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def read_json(http: falcon.Request) -> Any:
    """The content type is not looked at, so that `curl --data` works. No body is an empty object."""
    if (http.content_length or 0) > MOST_BYTES:
        raise falcon.HTTPContentTooLarge(description=f"body: it is over {MOST_BYTES >> 20} MiB. Send less at once.")
    data = http.bounded_stream.read() or b"{}"
    try:
        return json.loads(data, object_pairs_hook=_object, parse_int=_integer, parse_constant=_constant)
    except (ValueError, RecursionError) as error:
        raise falcon.HTTPBadRequest(description=f"body: it is not valid JSON ({error}).") from None


def rule_options(body: object) -> dict[str, Any]:
    given = dict(values.read_mapping("", body, ("impairment", *SCOPE_KEYS, EXPIRES), "body"))
    if "impairment" not in given and "profile" not in given:
        raise api.InputError("impairment is missing. Give one in the wire form, or a profile.", "impairment")
    impairment = given.pop("impairment", {})
    if impairment != {} or given.get("profile") is None:
        given.update(api.from_wire(impairment))
    if EXPIRES in given:
        given["expire"] = f"{values.read(EXPIRES, given.pop(EXPIRES), values.integer(1, request.MAX_EXPIRE_NS))}ns"
    return given
