"""chaosd and the chaos command, on a bridge whose ports are bound."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .processes import TIMEOUT_S, wait_until

_PACKAGE = "ansible_collections.chaos.network.appliance"


def bind(namespace, first="eth1", second="eth2"):
    """Only the binding, without chaos_bridge's other settings."""
    for name, port in ((first, "port1"), (second, "port2")):
        namespace.ip(f"link property add dev {name} altname {port} altname chaos-{port}")


@dataclass(frozen=True)
class Programs:
    """With a `library`, they see nothing else, as on a target."""

    python: str = sys.executable
    library: Path | None = None

    def command(self, name):
        start = f"import sys; from {_PACKAGE}.{name} import main; sys.exit(main())"
        if self.library:
            return [str(self.python), "-IS", "-c", f"import sys; sys.path.insert(0, {str(self.library)!r}); {start}"]
        return [str(self.python), "-c", start]


@dataclass(frozen=True)
class Answer:
    status: int
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)


class Daemon(contextlib.ExitStack):
    """It keeps its socket, its configuration and its log in `directory`."""

    def __init__(self, namespace, directory, programs=None):
        super().__init__()
        self.namespace = namespace
        self.programs = programs or Programs()
        self.socket = directory / "chaosd.sock"
        self.configuration = directory / "service.json"
        self.log = directory / "log"
        self.process = None
        self.callback(self.kill)

    def start(self):
        """Returns once it answers, or has exited."""
        command = [*self.programs.command("chaosd"), "--socket", self.socket, "--config", self.configuration]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SSH_")}
        with self.namespace.entered(), self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
        wait_until(lambda: self.process.poll() is not None or self._answers(), TIMEOUT_S)
        return self

    def _answers(self):
        with contextlib.suppress(OSError):
            return self.call("GET", "/v1/ports").status == 200

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait(TIMEOUT_S)

    def connect(self):
        with contextlib.ExitStack() as unless_connected:
            connection = unless_connected.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(str(self.socket))
            connection.settimeout(TIMEOUT_S)
            unless_connected.pop_all()
        return connection

    def call(self, method, path, body=None):
        """Over a new connection. Bytes are sent as they are."""
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = self.connect()
            connection.request(method, path, body if body is None or isinstance(body, bytes) else json.dumps(body))
            response = connection.getresponse()
            return Answer(response.status, response.read())

    def chaos_command(self, *words):
        return [*self.programs.command("chaos"), "--socket", str(self.socket), *words]

    def chaos(self, *words):
        command = self.chaos_command(*words)
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
