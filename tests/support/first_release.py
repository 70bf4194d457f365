"""The release that wrote format 1, unpacked from git's history and run in processes of its own."""

import contextlib
import functools
import json
import select
import subprocess
import sys
from pathlib import Path

from tests.lab.cache import CACHE, CHECKOUT, cached
from tests.lab.processes import output_of

from .processes import TIMEOUT_S

COMMIT = "9d28e79"

_SERVER = Path(__file__).with_name("first_release_server.py")


def _unpack(directory):
    if output_of(["git", "rev-parse", "--is-shallow-repository"], cwd=CHECKOUT).strip() == "true":
        output_of(["git", "fetch", "--unshallow"], cwd=CHECKOUT)
    archive = directory / "release.tar"
    prefix = "--prefix=ansible_collections/chaos/network/"
    output_of(["git", "archive", prefix, "--output", archive, COMMIT, "plugins", "appliance"], cwd=CHECKOUT)
    output_of(["tar", "--extract", "--no-same-permissions", "--file", archive], cwd=directory)
    archive.unlink()


def _library():
    return str(cached(CACHE / f"release-{COMMIT}", _unpack))


class FirstPrograms:
    """Its chaosd and chaos, for a `Daemon`."""

    def command(self, name):
        start = f"from ansible_collections.chaos.network.appliance.{name} import main; sys.exit(main())"
        return [sys.executable, "-I", "-c", f"import sys; sys.path.insert(0, {_library()!r}); {start}"]


class FirstRelease(contextlib.ExitStack):
    """Has each function of first_release_server.py as a method. It starts in the caller's namespace.

    Python would merge the two collections into one package, so `-I` keeps the checkout off that process's path.
    """

    def __init__(self):
        super().__init__()
        command = [sys.executable, "-I", _SERVER, _library()]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.enter_context(self._process)
        self.callback(self._process.kill)

    def __getattr__(self, function):
        return functools.partial(self._call, function)

    def _call(self, function, *arguments, **options):
        print(json.dumps([function, arguments, options]), file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], TIMEOUT_S)[0]:
            raise TimeoutError(f"{COMMIT} did not finish {function} in {TIMEOUT_S} s")
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"{COMMIT} failed in {function}. Its traceback is on stderr.")
        return json.loads(answer)
