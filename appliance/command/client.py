"""Calls to chaosd."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
from typing import Any

UNREACHABLE = "unreachable"

_EXIT_STATUS = {"invalid": 2, "refused": 3, "unsupported": 3, UNREACHABLE: 4}
# A writer waits up to two minutes for its turn.
_PATIENCE_S = 180


class CommandError(Exception):
    """A failure that ends the command. `problem` is shaped as an error of the HTTP API."""

    def __init__(self, kind: str, message: str, **more: str) -> None:
        super().__init__(message)
        self.problem = {"kind": kind, "message": message, **more}
        self.exit_status = _EXIT_STATUS.get(kind, 1)


class Client:
    def __init__(self, path: str) -> None:
        self._path = path

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(_PATIENCE_S)
            connection.sock.connect(self._path)
            connection.request(method, path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, method: str, path: str, body: object = None) -> Any:
        try:
            status, data = self._exchange(method, path, None if body is None else json.dumps(body).encode())
            answer = json.loads(data)
        except PermissionError:
            remedy = "Join the group that owns its directory, usually `chaos`, and log in again."
            raise CommandError(UNREACHABLE, f"You may not open {self._path}. {remedy}") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or error
            message = f"chaosd does not answer at {self._path} ({reason}). See `systemctl status chaosd`."
            raise CommandError(UNREACHABLE, message) from None
        if status != http.client.OK:
            raise CommandError(**answer["error"])
        return answer
