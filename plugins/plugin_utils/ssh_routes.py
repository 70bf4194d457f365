"""Which machines SSH passes through on its way to each inventory host."""

from __future__ import annotations

import contextlib
import functools
import os
import pwd
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..module_utils._host.logins import SSH_PORT

SYSTEM_CONFIG = Path("/etc/ssh/ssh_config")

_REROUTING = re.compile(r"^\s*(proxyjump|proxycommand|hostname|port)\b", re.IGNORECASE | re.MULTILINE)
_REROUTING_ARGUMENT = re.compile(r"^-[A-Za-z]*[Jp]|(?i:proxy|hostname|port\b)")
_INCLUDE = re.compile(r"^\s*include[\s=]+(.*)", re.IGNORECASE | re.MULTILINE)
_JUMP = re.compile(r"(?:ssh://)?(?:.*@)?(?:\[(.+)\]|([^:]+|.*:.*:.*))(?::([0-9]+))?")
_OPTIONS_WITH_VALUES = frozenset("BbcDEeFIiJLlmOoPpRSWw")
_MOST_JUMPS = 8


class Endpoint(NamedTuple):
    host: str
    port: int | None = None


def _config_option(arguments: Sequence[str]) -> tuple[str, ...]:
    """Picks ssh's -F option from its arguments. The last one counts."""
    following = [*arguments[1:], ""]
    files = [word[2:] or following[at] for at, word in enumerate(arguments) if word.startswith("-F")]
    return ("-F", files[-1]) if files else ()


def _reroutes(config: Path, depth: int = 0) -> bool:
    """Whether an ssh config, or a file that it includes, may change the way. A relative include is left to ssh."""
    try:
        text = config.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    patterns = [word for line in _INCLUDE.findall(text) for word in line.split()]
    if _REROUTING.search(text) or depth == _MOST_JUMPS or not all(word.startswith("/") for word in patterns):
        return True
    return any(_reroutes(path, depth + 1) for word in patterns for path in Path("/").glob(word.lstrip("/")))


@functools.cache
def _may_reroute(arguments: tuple[str, ...]) -> bool:
    """Whether anything could change ssh's way to a host. Only then is ssh asked, at a process for each host."""
    if any(_REROUTING_ARGUMENT.search(word) for word in arguments):
        return True
    usual = [SYSTEM_CONFIG]
    # ssh takes the home directory from the account, whatever $HOME says.
    with contextlib.suppress(KeyError):
        usual.append(Path(pwd.getpwuid(os.getuid()).pw_dir, ".ssh/config"))
    named = [Path(name).expanduser() for name in _config_option(arguments)[1:]]
    return any(map(_reroutes, named or usual))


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


def _jumps(formatted: str) -> Iterator[Endpoint]:
    for found in filter(None, map(_JUMP.fullmatch, formatted.split(","))):
        yield Endpoint(found[1] or found[2], int(found[3]) if found[3] else None)


def _proxy(command: str) -> Iterator[tuple[Endpoint, tuple[str, ...]]]:
    """The destination of a ProxyCommand that is itself ssh, with those of its options that can change its way."""
    words = iter(shlex.split(command))
    for word in words:
        if Path(word).name == "ssh":
            break
        if re.search(r"\bssh\s", word):
            yield from _proxy(word)
    options: dict[str, list[str]] = {letter: [] for letter in "FJop"}
    destination = ""
    for word in words:
        if word.startswith("-"):
            takes = next((at for at, letter in enumerate(word) if letter in _OPTIONS_WITH_VALUES), 0)
            value = (word[takes + 1 :] or next(words, "")) if takes else ""
            options.get(word[takes], []).append(value)
        elif destination:
            break
        else:
            destination = word
    port = next((int(value) for value in options.pop("p") if value.isdecimal()), None)
    arguments = tuple(word for letter, given in options.items() for value in given for word in (f"-{letter}", value))
    yield from ((jump._replace(port=jump.port or port), arguments) for jump in _jumps(destination))


def route(endpoint: Endpoint, arguments: tuple[str, ...], jumps_left: int = _MOST_JUMPS) -> list[Endpoint]:
    """Lists SSH's hops, from the machine that the controller connects to up to the host itself."""
    settings = _settings(endpoint, arguments)
    jumps = [(jump, _config_option(arguments)) for jump in _jumps(settings.get("proxyjump", ""))]
    jumps += _proxy(settings.get("proxycommand", ""))
    routes = [route(*jump, jumps_left - 1) for jump in jumps] if jumps_left else []
    before = [*routes[0], *(later[-1] for later in routes[1:])] if routes else []
    port = int(settings.get("port", endpoint.port or SSH_PORT))
    return [*before, Endpoint(settings.get("hostname", endpoint.host), port)]
