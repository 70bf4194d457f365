"""Which half of a profile each direction of an interface gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._model.request import Edit
from .views import Key


def _resolved(edit: Edit) -> Edit:
    if not edit.profile:
        return edit
    return replace(edit, given=edit.profile.under(edit.given, edit.profile.is_upload(edit.place.direction)))


def resolve(edits: Mapping[Key, Sequence[Edit]]) -> dict[Key, list[Edit]]:
    return {key: list(map(_resolved, listed)) for key, listed in edits.items()}
