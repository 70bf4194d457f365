"""The shell scripts in boot/, which set up guests and namespaces from the inside."""

from pathlib import Path


def text(*names: str) -> str:
    """Return the named scripts, one after another."""
    return "".join((Path(__file__).parent / "boot" / f"{name}.sh").read_text(encoding="utf-8") for name in names)
