"""Our parsers, each fed raw bytes. Whatever the bytes, one may raise only ChaosError."""

import contextlib
import json
import tempfile
from collections.abc import Callable
from typing import Any

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._model import options, request, tables, wire
from ansible_collections.chaos.network.plugins.module_utils._model.match import format_match, read_match
from ansible_collections.chaos.network.plugins.module_utils._model.rule import EGRESS, Rule, RuleKey
from ansible_collections.chaos.network.plugins.module_utils._netlink import links, messages, tc
from ansible_collections.chaos.network.plugins.module_utils._scenario import script
from ansible_collections.chaos.network.plugins.module_utils._store import record
from ansible_collections.chaos.network.plugins.module_utils._tc import cls_bpf, htb, netem, stack
from ansible_collections.chaos.network.plugins.module_utils._tc.objects import Rate

_FRAME_BYTES = 1514
_FIXED_FIELDS_BYTES = 20


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return _text(data)


def _units(data: bytes) -> None:
    """Every option that takes the value writes it back in a form that reads the same."""
    for name, option in options.OPTIONS.items():
        with contextlib.suppress(api.ChaosError):
            value = option.read(name, _text(data))
            if value and option.read(name, option.format(value)) != value:
                raise AssertionError(name)


def _match(data: bytes) -> None:
    match = read_match("match", _json(data), [])
    if match and read_match("match", format_match(match), []) != match:
        raise AssertionError(match)


def _task(data: bytes) -> None:
    """As far as the settings of its qdiscs."""
    for _target, edits in request.read_impair(_json(data)).entries:
        for edit in edits:
            stack.settings_for(options.build(edit.prefix, edit.given, edit.stated), _FRAME_BYTES)


def _table(data: bytes) -> None:
    tables.parse("name", "file", _text(data))


def _trace(data: bytes) -> None:
    """As far as the impairment of its first step."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        with script.reading({"interface": "eth0", "trace": file.name}) as parsed:
            parsed.parts[True].timeline.step(0)


def _wire(data: bytes) -> None:
    api.from_wire(_json(data))


def _record(data: bytes) -> None:
    """A record that is read can be stored and read again."""
    found = record.from_document(_json(data), EGRESS, "The record")
    if found and not record.from_document(record.to_document(found), EGRESS, "The record"):
        raise AssertionError(found)


def _netlink(data: bytes) -> None:
    """Anyone with tc can give our qdiscs any settings, and they must still read as some rule."""
    for kind in ("netem", "tbf", "pfifo"):
        impairment = stack.impairment_of((stack.decode(kind, data),), _FRAME_BYTES, Rule(RuleKey()), Rate())
        stack.settings_for(impairment, _FRAME_BYTES)
        json.dumps([options.formatted(impairment), wire.to_wire(impairment, 0, 0)], allow_nan=False)
    cls_bpf.decode(data)
    htb.decode_class(data)
    dict(tc.counters(messages.Reply(tc.MESSAGE, data.ljust(_FIXED_FIELDS_BYTES))))
    link = {"IFLA_IFNAME": data, "IFLA_MTU": 0, "IFLA_PROP_LIST": messages.nest(IFLA_ALT_IFNAME=data)}
    message = messages.encode(messages.Request(links._LINK, links.NEW, link), 0, 0)
    links._link(messages.Reply(links._LINK, message[messages.HEADER.size :]))


def _netem_example() -> bytes:
    given = options.read_options("", {"delay": 5, "jitter": 1, "loss": 1, "loss_correlation": 9, "corrupt": 2}, False)
    return netem.encode(stack.settings_for(options.build("", given, ()), _FRAME_BYTES)[0], None)  # type: ignore[arg-type]


_RULE = b"""{"interface": "eth0", "delay": "5ms", "jitter": 1, "rate": "1mbit", "queue": "9ms", "gemodel": {"p": 1},
"duplicate": 1, "duplicate_correlation": 5, "drop": {"nth": 2, "window": {"start": "1s", "outage": "2s"}},
"rules": [{"profile": "3g", "expire": 5, "exclude": [{"vlan": 1}], "slot": {"min_delay": "1ms"}}]}"""
_WIRE = b"""{"latency": {"kind": "stochastic", "delay_ns": 5, "jitter_ns": 1},
"loss": {"model": "random", "percent": 1.5},
"rate": {"bits_per_second": 1000}, "queue": {"unit": "packets", "size": 8}, "seed": 0, "drop": {"nth": 2}}"""
_RECORD = b"""{"format": 2, "spared": [{"address": "::1", "port": 22, "inbound": true}], "classifier_crc": 9,
"tables": [{"name": "lte", "id": 5, "entries": "AQA=", "written_entries": 1}],
"rules": [{"class": 1, "match": {"port": 80}, "options": {"delay": "5ms"}, "deadline_ns": 7, "tables": [5],
"scenario": {"token": 1, "digest": "a", "start_ns": 2, "shape": ["netem"], "stalled": false},
"pending": {"name": "a", "deadline_ns": 3, "size": 1, "earlier": {"filters": {"tcp": "BgAAAAEAAAA="}}}}]}"""

# Each with the inputs that the search starts from.
TARGETS: dict[str, tuple[Callable[[bytes], None], list[bytes]]] = {
    "units": (_units, [b"1m30s", b"0,5 %", b"1.25 MB/s", b"32KiB", b"1e3ms", b"100 packets"]),
    "match": (_match, [b'{"host": ["10.0.0.0/8", "2001:db8::1"], "port": "80-90, 5", "proto": "tcp", "vlan": 7}']),
    "task": (_task, [_RULE]),
    "table": (_table, [b"Title\n# comment\n-32768 0\t5,6,7\r\n32767\n"]),
    "trace": (_trace, [b"1\n1\n5\n900\n", b"Title\ntime (s);delay_ms;loss;rate\n0,5;20;1%;2 Mbit/s\n00:00:02;;0;0\n"]),
    "wire": (_wire, [_WIRE]),
    "record": (_record, [_RECORD]),
    "netlink": (_netlink, [_netem_example(), bytes.fromhex("28000100") + bytes(range(36))]),
}
