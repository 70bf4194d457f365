"""The one rule for all that we store: a reader migrates an older format, and refuses a newer one by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._model.errors import UnsupportedError
from .._model.values import Json


class NewerFormatError(UnsupportedError):
    """Something was stored by a later release. It is never taken for damage."""

    def __init__(self, what: object, newer: str) -> None:
        super().__init__(f"{what} has {newer}, from a later release. Use that release on this host.")


def current(document: Any, what: object, migrations: Sequence[Callable[[Json], Json]] = ()) -> Json:
    """Brings a document to the present format. The first migration leads from format 1 to 2, and so on.

    Raises ValueError if it has no format at all.
    """
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("it has no valid `format`")
    if version > len(migrations) + 1:
        raise NewerFormatError(what, f"format {version}")
    for migrate in migrations[version - 1 :]:
        document = migrate(document)
    return dict(document)
