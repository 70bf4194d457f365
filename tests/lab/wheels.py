"""The wheels that chaos_service installs, fetched before the tests lose the network."""

import sys

from tests.lab.cache import CACHE, CHECKOUT
from tests.lab.processes import output_of

DIRECTORY = CACHE / "wheels"
REQUIREMENTS = CHECKOUT / "roles" / "chaos_service" / "files" / "requirements.txt"

_FETCH = """\
import pathlib, sys
from ansible_collections.chaos.network.plugins.plugin_utils import wheels
wheels.fetch(*map(pathlib.Path, sys.argv[1:]))
"""


def fetch() -> None:
    """With the role's own code."""
    output_of([sys.executable, "-P", "-c", _FETCH, REQUIREMENTS, DIRECTORY], timeout_s=700)
