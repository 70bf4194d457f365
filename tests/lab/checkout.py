"""Copies of the checkout, for the tools that cannot work on it in place."""

import shutil
from pathlib import Path

from tests.lab import packages
from tests.lab.cache import CHECKOUT
from tests.lab.processes import output_of


def copy_checkout(to: Path) -> Path:
    """Copy the files that git has or would add."""
    packages.require(packages.GIT)
    listing = output_of(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=CHECKOUT)
    for name in listing.split("\0"):
        if (CHECKOUT / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, to / name)
    return to
