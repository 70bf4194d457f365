"""Which machines SSH passes through on its way to each inventory host."""

from __future__ import annotations

import functools
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..module_utils._kernel.logins import SSH_PORT

_REROUTING = re.compile(r"^\s*(proxyjump|proxycommand|hostname|include|port)\b", re.IGNORECASE | re.MULTILINE)
_JUMP = re.compile(r"(?:ssh://)?(?:.*@)?(?:\[(.+)\]|([^:]+))(?::([0-9]+))?")
_OPTIONS_WITH_VALUES = frozenset("BbcDEeFIiJLlmOoPpRSWw")
_MOST_JUMPS = 8


class Endpoint(NamedTuple):
    host: str
    port: int | None = None


def _config_option(arguments: Sequence[str]) -> tuple[str, ...]:
    return next((("-F", arguments[at + 1]) for at, word in enumerate(arguments[:-1]) if word == "-F"), ())


@functools.cache
def _may_reroute(arguments: tuple[str, ...]) -> bool:
    """Asking ssh costs a process for each host, so it is asked only where something could change the way."""
    if any(word.startswith("-J") or re.search("proxy|hostname", word, re.IGNORECASE) for word in arguments):
        return True
    config = Path((_config_option(arguments) or ["~/.ssh/config"])[-1]).expanduser()
    return config.is_file() and bool(_REROUTING.search(config.read_text(encoding="utf-8", errors="replace")))


@functools.cache
def _settings(endpoint: Endpoint, arguments: tuple[str, ...]) -> Mapping[str, str]:
    """What ssh itself makes of its arguments and files. With -G it connects to nothing."""
    if not _may_reroute(arguments):
        return {}
    command = ["ssh", "-G", *(("-p", str(endpoint.port)) if endpoint.port else ()), *arguments, "--", endpoint.host]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return {key: value for key, _space, value in (line.partition(" ") for line in done.stdout.splitlines())}


def _jumps(spelt: str) -> Iterator[Endpoint]:
    for found in filter(None, map(_JUMP.fullmatch, spelt.split(","))):
        yield Endpoint(found[1] or found[2], int(found[3]) if found[3] else None)


def _proxy_host(command: str) -> Iterator[Endpoint]:
    """The destination of a ProxyCommand that is itself ssh."""
    words = iter(shlex.split(command))
    port = None
    if any(Path(word).name == "ssh" for word in words):
        for word in words:
            if not word.startswith("-"):
                yield from (jump._replace(port=jump.port or port) for jump in _jumps(word))
                return
            takes = next((at for at, letter in enumerate(word) if letter in _OPTIONS_WITH_VALUES), 0)
            value = (word[takes + 1 :] or next(words, "")) if takes else ""
            port = int(value) if word[takes] == "p" and value.isdigit() else port


def route(endpoint: Endpoint, arguments: tuple[str, ...], jumps_left: int = _MOST_JUMPS) -> list[Endpoint]:
    """From the machine that the controller connects to, up to the host itself."""
    settings = _settings(endpoint, arguments)
    jumps = [*_jumps(settings.get("proxyjump", "")), *_proxy_host(settings.get("proxycommand", ""))]
    inherited = _config_option(arguments)
    routes = [route(jump, inherited, jumps_left - 1) for jump in jumps] if jumps_left else []
    before = [*routes[0], *(later[-1] for later in routes[1:])] if routes else []
    port = int(settings.get("port", endpoint.port or SSH_PORT))
    return [*before, Endpoint(settings.get("hostname", endpoint.host), port)]
