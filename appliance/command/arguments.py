"""The command line. Its options are the model's, and their values go to chaosd as they were typed."""

from __future__ import annotations

import argparse
import functools
import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from ...plugins.module_utils._appliance.requests import read_port
from ...plugins.module_utils._appliance.stored import SOCKET
from ...plugins.module_utils._model import options, request, units, values
from ...plugins.module_utils._model.rows import FLAG
from .client import CommandError

LEFT_OUT = ("interface", "netns", "force", "profiles")

_KEYS = {"impair": request.IMPAIR_KEYS, "clear": request.CLEAR_KEYS}
_FLAGS = {name for name, option in options.OPTIONS.items() if option.value is FLAG}
_KEY = r"[A-Za-z][\w.-]*\s*="
_SHORTEST_INTERVAL_NS = 100 * units.MILLISECOND

_EXAMPLES = """\
examples:
  chaos impair port1 --delay 50ms --jitter 5ms --loss 1%
  chaos impair port1 port2 --rate 10mbit --match proto=tcp,port=80,443 --expire 10m
  chaos impair port1 --profile 3g
  chaos impair port2 --drop window.outage=2s,window.period=30s --drop 'filter=udp port 53'
  chaos clear

exit status:
  0 done, 1 failed, 2 bad input, 3 refused or not possible on this host, 4 chaosd cannot be reached
"""


def _typed(reader: Callable[[object], Any]) -> Callable[[str], Any]:
    def convert(word: str) -> Any:
        try:
            return reader(word)
        except ValueError as problem:
            raise argparse.ArgumentTypeError(f"{word!r} {problem}") from None

    return convert


_PORTS = _typed(lambda word: [read_port(name) for name in values.items(word)])


def _interval_s(word: object) -> float:
    interval_ns = units.duration(units.DAY, units.SECOND)(word)
    if interval_ns < _SHORTEST_INTERVAL_NS:
        raise ValueError("is too short. Give 100ms or more.")
    return float(interval_ns / units.SECOND)


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _add_options(parser: argparse.ArgumentParser, keys: Sequence[str]) -> None:
    impairment, rule = parser.add_argument_group("impairment"), parser.add_argument_group("rule")
    for key in (key for key in keys if key not in LEFT_OUT):
        group = impairment if key in (*options.OPTIONS, "profile", "uplink") else rule
        add = functools.partial(group.add_argument, _flag(key), help=request.describe(key).replace("%", "%%"))
        if key in _FLAGS:
            add(action=argparse.BooleanOptionalAction)
        elif key == "remove_foreign":
            add(action="store_true", default=None)
        else:
            add(
                action="append",
                metavar="KEY=VALUE" if key in request.MAPPINGS else "JSON" if key == "rules" else "VALUE",
            )
    parser.add_argument("--check", action="store_true", help="say what would happen, and change nothing")


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("--json", action="store_true", help="print JSON, in the wire form")
    common.add_argument("--socket", metavar="PATH", help=f"default: $CHAOS_SOCKET or {SOCKET}")
    style: dict[str, Any] = {
        "parents": [common],
        "allow_abbrev": False,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }
    about = "Impair the two ports of this appliance. A rule on a port acts on what leaves by that port."
    parser = argparse.ArgumentParser(prog="chaos", description=about, epilog=_EXAMPLES, **style)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, summary: str, ports: str = "", **more: Any) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.", **style, **more)
        if ports:
            command.add_argument("ports", nargs="*", metavar="PORT", type=_PORTS, help=ports)
        return command

    usage, either = "%(prog)s PORT [PORT] OPTION...", "port1 or port2; by default both"
    impair = add("impair", "set a rule, and show what the kernel holds", "port1, port2 or both of them", usage=usage)
    impair.epilog = _EXAMPLES
    _add_options(impair, _KEYS["impair"])
    _add_options(add("clear", "remove rules; by default all", either), _KEYS["clear"])
    add("show", "list the rules that the kernel holds", either)
    add("capabilities", "list what this kernel can do")
    monitor = add("monitor", "watch throughput, packets, drops and backlog", either)
    monitor.add_argument("--interval", type=_typed(_interval_s), default=1.0, metavar="TIME", help="default: 1s")
    monitor.add_argument("--count", type=_typed(values.integer(1, 10**9)), metavar="N", help="stop after N samples")
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    defaults = argparse.Namespace(json=False, socket=os.environ.get("CHAOS_SOCKET") or SOCKET, ports=[])
    given = _parser().parse_args(words or ["--help"], defaults)
    given.ports = list(dict.fromkeys(port for listed in given.ports for port in listed))
    return given


def _put(flag: str, mapping: dict[str, Any], path: str, value: str) -> None:
    """A key that comes again makes a list."""
    *outer, inner = path.strip().lower().replace("-", "_").split(".")
    for key in outer:
        mapping = mapping.setdefault(key, {})
        if not isinstance(mapping, dict):
            raise CommandError("invalid", f"{flag}: {key} has both a value and keys. Give one or the other.")
    earlier = mapping.get(inner)
    mapping[inner] = value if earlier is None else [*(earlier if isinstance(earlier, list) else [earlier]), value]


def _pairs(flag: str, words: Sequence[str]) -> dict[str, Any]:
    """A pcap expression has spaces and equals signs of its own, so it runs to the end of its word."""
    mapping: dict[str, Any] = {}
    for word in words:
        head, *expression = re.split(r"(?:^|[\s,]+)filter\s*=", word.strip(), maxsplit=1)
        for pair in filter(None, re.split(rf"[\s,]+(?={_KEY})", head)):
            path, _equals, value = pair.partition("=")
            _put(flag, mapping, path, value.strip())
        for text in expression:
            _put(flag, mapping, "filter", text)
    return mapping


def _value(key: str, words: Sequence[str]) -> Any:
    flag, paired = _flag(key), key in request.MAPPINGS
    if paired and all(re.match(_KEY, word.strip()) for word in words):
        return _pairs(flag, words)
    if len(words) > 1:
        raise CommandError("invalid", f"{flag} is given {len(words)} times. Give it once.")
    if (paired or key == "rules") and words[0].lstrip().startswith(("{", "[")):
        try:
            return json.loads(words[0])
        except (ValueError, RecursionError) as error:
            raise CommandError("invalid", f"{flag}: {words[0][:80]!r} is not valid JSON ({error}).") from None
    if paired and words[0].strip() != "0":
        raise CommandError("invalid", f"{flag}: {words[0][:80]!r} has no key. Write KEY=VALUE; --help has examples.")
    return words[0]


def options_in(given: argparse.Namespace) -> dict[str, Any]:
    """The body of the request."""
    if given.command == "impair" and not given.ports and not given.rules:
        raise CommandError("invalid", "Name port1, port2 or both of them, as in `chaos impair port1 --delay 50ms`.")
    body: dict[str, Any] = {"interface": given.ports} if given.ports else {}
    for key in _KEYS[given.command]:
        words = None if key in LEFT_OUT else getattr(given, key)
        if key == "exclude" and words:
            found = [_value(key, [word]) for word in words]
            body[key] = [match for item in found for match in (item if isinstance(item, list) else [item])]
        elif words is not None:
            body[key] = words if isinstance(words, bool) else _value(key, words)
    return body
