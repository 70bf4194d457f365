"""chaos: the command-line client of chaosd. docs/command.md describes it."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from .command import arguments, lines, monitor
from .command.client import Client, CommandError

_INTERRUPTED = 130


def _print(given: argparse.Namespace, answer: Any, as_lines: Callable[[Any], Iterable[str]]) -> None:
    print(json.dumps(answer, indent=2) if given.json else "\n".join(map(lines.printable, as_lines(answer))))


def _change(client: Client, given: argparse.Namespace) -> None:
    path = f"/v1/{given.command}{'?check=true' if given.check else ''}"
    outcome = client.call("POST", path, arguments.options_in(given))
    _print(given, outcome, lambda answer: lines.of_outcome(answer, given.check))
    for remark in () if given.json else lines.remarks(outcome):
        print(f"chaos: {lines.printable(remark)}", file=sys.stderr)


def _perform(client: Client, given: argparse.Namespace) -> None:
    if given.command == "show":
        ports = client.call("GET", "/v1/ports")
        _print(given, {port: ports[port] for port in given.ports or ports}, lines.of_ports)
    elif given.command == "capabilities":
        _print(given, client.call("GET", "/v1/capabilities"), lines.of_capabilities)
    elif given.command == "monitor":
        monitor.run(client, given.ports, given.interval, given.count, given.json)
    else:
        _change(client, given)


def main() -> int:
    given = arguments.parse(sys.argv[1:])
    try:
        _perform(Client(given.socket), given)
        sys.stdout.flush()
    except CommandError as error:
        if given.json:
            print(json.dumps({"error": error.problem}, indent=2))
        print(f"chaos: {lines.printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 0 if given.command == "monitor" else _INTERRUPTED
    except BrokenPipeError:
        # Python would report the closed pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
