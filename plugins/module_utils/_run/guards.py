"""The checks that come before any write. Check mode runs them too."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Sized
from errno import EINVAL
from typing import TYPE_CHECKING, cast

from .._kernel.privilege import NET_ADMIN, has_capability, lacks_net_admin
from .._model.errors import InputError, KernelError, RefusedError, UnsupportedError
from .._model.rule import REFUSE, SPARE, Rule
from .._plan import features
from .._plan.objects import Netem
from .._plan.operations import CREATE, REPLACE, FilterStep, QdiscStep
from .changes import Change
from .management import ManagementPath
from .views import View

if TYPE_CHECKING:
    from .._plan.gates import Stage


def check_present(views: Sized, named: Sized) -> None:
    if len(views) < len(named):
        raise InputError("interface: one of them was deleted while the task ran. Try again.")


def others_run_first(view: View) -> str:
    return f"{view.name} has other ingress filters, which run first. What they claim is not impaired."


def check_management(view: View, rules: Iterable[Rule], path: ManagementPath) -> None:
    index = view.state.link.index
    modes = {rule.management for rule in rules}
    if index in path.tunnels and modes & {REFUSE, SPARE}:
        raise RefusedError(
            f"{view.name} carries {path.carries[index]} inside the tunnel {path.tunnels[index]}, where it cannot be "
            f"spared. Impair {path.tunnels[index]} with `management: spare`, or use `management: impair` with `expire`."
        )
    if index in path.carries and REFUSE in modes:
        raise RefusedError(
            f"{view.name} carries {path.carries[index]}. Use `management: spare` to impair everything else on it."
        )


def check_ownership(change: Change) -> None:
    if change.destroys_foreign and not change.before.state.link.port:
        root = change.before.state.egress.foreign[0]
        raise RefusedError(
            f"{change.before.name} has a root qdisc that someone else installed ({root.kind} {root.handle >> 16:x}:). "
            "Use `force: true` to destroy it: it cannot be put back."
        )


def check_privilege(changes: Iterable[Change]) -> None:
    if any(change.steps for change in changes) and not has_capability(NET_ADMIN):
        raise lacks_net_admin()


def _is_cheap_to_try(change: Change, feature: str) -> bool:
    """On a clean interface a refused write costs nothing, so it serves as the probe."""
    state = change.before.state
    return not (state.has_ours or state.egress.foreign or feature == features.SEVERAL_DUPLICATING)


def _check_stages(changes: Iterable[Change]) -> None:
    """Always tried first, since a rollback cannot bring back the counter of a stage that was already replaced."""
    new = {
        (cast("Stage", step.program), change.wanted.link.ethernet): None
        for change in changes
        if change.wanted.egress.gates or change.wanted.ingress.gates
        for _direction, step in change.steps
        if isinstance(step, FilterStep) and step.writes_stage
    }
    if new:
        from .._kernel.stages import rehearse

        rehearse(new)


def _check_tables(changes: Iterable[Change]) -> None:
    """A netem that is built anew needs its table's file, and so would the rollback."""
    steps = (step for change in changes for _direction, step in change.steps if isinstance(step, QdiscStep))
    built = (step.qdisc.settings for step in steps if step.action in (CREATE, REPLACE))
    for table_id in {settings.table_id for settings in built if isinstance(settings, Netem) and settings.table_id}:
        from .._kernel import table_files

        table_files.require(table_id)


def check_kernel(changes: Sequence[Change], check_mode: bool) -> None:
    """What an interface already uses needs no probe."""
    _check_tables(changes)
    _check_stages(changes)
    untried = {
        feature: change
        for change in changes
        if change.steps
        for feature in features.used_by(change.wanted) - features.used_by(change.before.state)
        if check_mode or not _is_cheap_to_try(change, feature)
    }
    if not untried:
        return
    from .._kernel import probe

    refusals = probe.refusals(set(untried)) or {}
    for feature, refusal in refusals.items():
        if feature != features.SEVERAL_DUPLICATING or not isinstance(refusal, KernelError) or refusal.code != EINVAL:
            raise refusal
    if refusals:
        raise UnsupportedError(
            "duplicate: this kernel refuses it beside a second rule that needs netem, in one direction of "
            f"{untried[features.SEVERAL_DUPLICATING].before.name}. Remove one of the two, or use another kernel."
        )
