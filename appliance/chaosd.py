"""chaosd: serves api.py for port1 and port2, as HTTP on a Unix socket. docs/http-api.md describes it."""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator
from pathlib import Path

from waitress.server import create_server

from ..plugins.module_utils import api
from ..plugins.module_utils._appliance import stored
from .daemon import bodies, declared, routes
from .daemon.backend import MOST_WRITERS, Backend

# The unit does not restart the daemon after this status.
_BAD_CONFIGURATION = os.EX_CONFIG
_MOST_CONNECTIONS = 1000
_IDLE_S = 30


@contextlib.contextmanager
def _listening(path: Path) -> Iterator[socket.socket]:
    """Only our user and group can connect. A socket that a killed daemon left behind is replaced."""
    with path.with_suffix(".lock").open("wb") as lock, socket.socket(socket.AF_UNIX) as listener:
        try:
            # Unlike flock, this kind of lock does not pass to the forked runner.
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise api.RefusedError(f"Another chaosd serves {path}. Stop that one first.") from None
        if path.is_socket():
            path.unlink()
        listener.bind(str(path))
        path.chmod(0o660)
        yield listener


def _tell_systemd_ready() -> None:
    address = os.environ.pop("NOTIFY_SOCKET", "")
    if address:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", f"\0{address[1:]}" if address.startswith("@") else address)


def _serve(path: Path, configuration: Path) -> None:
    service = stored.read(configuration, "rules", "profiles", "tables") or {"rules": [], "profiles": {}, "tables": {}}
    backend = Backend(service["profiles"])
    # This checks the ports, and revives the runner if that was killed too.
    backend.read()
    with _listening(path) as listener:
        declared.apply(backend, service, path.with_name("declared.json"))
        server = create_server(
            routes.application(backend),
            sockets=[listener],
            ident="chaosd",
            threads=2 * MOST_WRITERS + 16,
            connection_limit=_MOST_CONNECTIONS,
            asyncore_use_poll=True,
            channel_timeout=_IDLE_S,
            max_request_header_size=16 << 10,
            max_request_body_size=2 * bodies.MOST_BYTES,
        )
        _tell_systemd_ready()
        server.run()


def main() -> int:
    parser = argparse.ArgumentParser(prog="chaosd", description="Serve the HTTP API of an appliance.")
    parser.add_argument("--socket", type=Path, default=stored.SOCKET, help="default: %(default)s")
    parser.add_argument("--config", type=Path, default=stored.SERVICE, help="default: %(default)s")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    os.umask(0o077)
    signal.signal(signal.SIGTERM, lambda _number, _frame: sys.exit(0))
    try:
        _serve(arguments.socket, arguments.config)
    except api.ChaosError as error:
        print(f"chaosd: {error}", file=sys.stderr)
        return 1 if isinstance(error, api.KernelError) else _BAD_CONFIGURATION
    except OSError as error:
        print(f"chaosd: cannot serve {arguments.socket}: {error.strerror or error}.", file=sys.stderr)
        return 1
    return 0
