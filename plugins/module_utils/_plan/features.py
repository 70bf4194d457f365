"""What a kernel may lack, and which of that some kernel objects use."""

from __future__ import annotations

from .objects import NETEM, PLUG, TBF, State

SEED, SCOPES, INGRESS_HOOK, SEVERAL_DUPLICATING = "seed", "scopes", "ingress", "duplicate-beside-netem"


def used_by(state: State) -> set[str]:
    """Without the seed, whose lack is a divergence and not a failure."""
    used = {INGRESS_HOOK} if state.helper else set()
    for tree in (state.egress, state.ingress):
        used |= {qdisc.kind for stack in tree.stacks.values() for qdisc in stack} & {NETEM, TBF, PLUG}
        if tree.splitter:
            used.add(SCOPES)
        duplicating = [netem.duplicate[0] for _handle, netem in tree.netems()]
        if len(duplicating) > 1 and any(duplicating):
            used.add(SEVERAL_DUPLICATING)
    return used
