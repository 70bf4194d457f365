"""Finding out, before the first step is written, what the host would make of all the others."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from .._kernel import probe, table_files
from .._model.divergence import Divergence
from .._model.errors import InputError
from .._model.impairment import UNIFORM, Impairment
from .._model.rule import Place
from .._plan import features, shortfalls, sizing
from .._plan.objects import Link
from .._plan.stack import needs_netem
from .._run import guards
from .._run.changes import Change
from .._run.outcome import Judge
from .._run.views import Key
from .script import Part


def _divergences(sample: Impairment, link: Link, ignores_seeds: Callable[[], bool]) -> list[Divergence]:
    shortfalls.check_possible(sample, link)
    table = None if sample.distribution == UNIFORM else table_files.by_name(sample.distribution)
    seed = None if sample.seed is not None and needs_netem(sample) and ignores_seeds() else sample.seed
    held = replace(sample, rate_bps=8 * sizing.bytes_per_second(sample.rate_bps), delay_correlation=0.0, seed=seed)
    return shortfalls.divergences(sample, held, table, link)


def _of_part(part: Part, link: Link, ignores_seeds: Callable[[], bool]) -> list[Divergence]:
    """Of each option, the first."""
    found: dict[str, Divergence] = {}
    for sample, prefix in part.samples.items():
        try:
            for divergence in _divergences(sample, link, ignores_seeds):
                found.setdefault(divergence.field, replace(divergence, field=prefix + divergence.field))
        except InputError as error:
            raise InputError(f"{prefix}{error}") from None
    return list(found.values())


def _hard_steps(change: Change, parts: Mapping[Place, Part]) -> Iterator[Change]:
    """As first steps, those that a kernel can refuse although it has every qdisc."""
    for place, part in parts.items():
        rule = change.goal.rules[place]
        needs = {
            (sample.drop, bool(sample.duplicate)): sample for sample in part.samples if sample.drop or sample.duplicate
        }
        for sample in needs.values():
            yield Change(
                change.before,
                replace(change.goal, rules={**change.goal.rules, place: replace(rule, impairment=sample)}),
            )


def rehearse(changes: Sequence[Change], parts_of: Callable[[Key], Mapping[Place, Part]]) -> Judge:
    ignores_seeds = functools.cache(lambda: features.SEED in (probe.refusals({features.SEED}) or {}))
    known: dict[tuple[str, int], list[Divergence]] = {}

    def of_part(part: Part, link: Link) -> list[Divergence]:
        key = part.timeline.digest, link.frame_bytes
        if key not in known:
            known[key] = _of_part(part, link, ignores_seeds)
        return known[key]

    found = {
        view.key: {place: of_part(part, view.state.link) for place, part in parts_of(view.key).items()}
        for view in (change.before for change in changes)
    }
    guards.check_privilege(changes)
    hard = [step for change in changes for step in _hard_steps(change, parts_of(change.before.key))]
    guards.check_kernel([*changes, *hard], check_mode=True)
    return lambda after: found[after.key]
