"""The checks that come before any write. Check mode runs them too."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from errno import EINVAL

from .._host.privilege import NET_ADMIN, has_capability, lacks_net_admin
from .._model.errors import KernelError, RefusedError, UnsupportedError
from .._model.rule import REFUSE, SPARE, Rule
from .._plan.steps import DELETE, REPLACE, FilterStep, QdiscStep, flat
from .._store import table_files
from .._tc import netem
from .._tc.objects import HTB, INGRESS_HOOK, NETEM, PLUG, SEVERAL_DUPLICATING, TBF, State
from . import probe, writer
from .management import ManagementPath
from .views import Change, View


def check_management(view: View, rules: Iterable[Rule], path: ManagementPath) -> None:
    index = view.state.link.index
    modes = {rule.management for rule in rules}
    if index in path.tunnels and modes & {REFUSE, SPARE}:
        raise RefusedError(
            f"{view.name} carries {path.carries[index]} inside the tunnel {path.tunnels[index]}, where it cannot be "
            f"spared. Impair {path.tunnels[index]} with `management: spare`, "
            "or use `management: impair` with `expire`.",
            "management",
        )
    if index in path.carries and REFUSE in modes:
        message = f"{view.name} carries {path.carries[index]}. Use `management: spare` to impair everything else on it."
        raise RefusedError(message, "management", REFUSE)


def check_ownership(change: Change, must_go_back: bool) -> None:
    if not change.destroys_foreign:
        return
    root = change.before.state.egress.foreign[0]
    whose = f"{change.before.name} has a root qdisc that someone else installed ({root.kind} {root.handle >> 16:x}:)"
    if must_go_back:
        raise RefusedError(
            f"{whose}, which could not be put back. Remove it with chaos_clear and `remove_foreign: true`."
        )
    if not (change.goal.force or change.goal.take_root or change.before.state.link.port):
        raise RefusedError(f"{whose}. Use `force: true` to destroy it: it cannot be put back.", "force", False)


def check_privilege(changes: Iterable[Change]) -> None:
    if any(change.steps for change in changes) and not has_capability(NET_ADMIN):
        raise lacks_net_admin()


def check_tables(changes: Iterable[Change]) -> None:
    """Refuses to build a netem without its table. Format 1 did not record tables, so one can be lost with its file."""
    for step in (step for change in changes for step in flat(change.steps) if isinstance(step, QdiscStep)):
        line = step.qdisc.settings
        is_built = step.action == REPLACE
        if is_built and isinstance(line, netem.Netem) and line.table_id and not netem.entries_of(line.table):
            raise UnsupportedError(
                f"A rule's distribution table ({line.table.name}) has to be loaded again, but its file in "
                f"{table_files.DIRECTORY} has changed or is gone. Put the file back, or set that rule with a "
                "`distribution` in the same task."
            )


def _check_programs(changes: Iterable[Change]) -> None:
    """Loads new eBPF programs first, since a rollback cannot bring back the counter of one that was replaced."""
    new = {
        (step.program, change.wanted.link.ethernet): step.program
        for change in changes
        for step in flat(change.steps)
        if isinstance(step, FilterStep) and step.action != DELETE and step.program.listing
    }
    writer.rehearse(new.values())


def _features(state: State) -> set[str]:
    """Names the features in use, without the seed, whose lack is a divergence and not a failure."""
    used = {INGRESS_HOOK} if state.ifb else set()
    for tree in (state.egress, state.ingress):
        qdiscs = [*tree.qdiscs(), *filter(None, [tree.root])]
        used |= {qdisc.kind for qdisc in qdiscs} & {HTB, NETEM, TBF, PLUG}
        duplicating = [one.settings.duplicate[0] for one in tree.qdiscs() if isinstance(one.settings, netem.Netem)]
        if len(duplicating) > 1 and any(duplicating):
            used.add(SEVERAL_DUPLICATING)
    return used


def _is_cheap_to_try(change: Change, feature: str) -> bool:
    """Whether the write can serve as the probe. On a clean interface a refusal costs nothing."""
    state = change.before.state
    return not (state.has_ours or state.egress.foreign or change.goal.steps or feature == SEVERAL_DUPLICATING)


def check_kernel(changes: Sequence[Change], check_mode: bool) -> None:
    """Tries what the changes need of the kernel. What an interface already uses needs no probe."""
    check_tables(changes)
    _check_programs(changes)
    untried = {
        feature: change
        for change in changes
        if change.steps
        for feature in _features(change.wanted) - _features(change.before.state)
        if check_mode or not _is_cheap_to_try(change, feature)
    }
    if not untried:
        return
    refusals = probe.refusals(set(untried)) or {}
    for feature, refusal in refusals.items():
        if feature != SEVERAL_DUPLICATING or not isinstance(refusal, KernelError) or refusal.code != EINVAL:
            raise refusal
    if refusals:
        raise UnsupportedError(
            "duplicate: this kernel refuses it beside a second rule that needs netem, in one direction of "
            f"{untried[SEVERAL_DUPLICATING].before.name}. Remove one of the two, or use another kernel.",
            "duplicate",
        )
