"""What a kernel may lack, and which of that some kernel objects use."""

from __future__ import annotations

from .._tc.netem import Netem
from .._tc.objects import HTB, NETEM, PLUG, TBF, State

SEED, INGRESS_HOOK, SEVERAL_DUPLICATING = "seed", "ingress", "duplicate-beside-netem"


def used_by(state: State) -> set[str]:
    """Names the features in use, without the seed, whose lack is a divergence and not a failure."""
    used = {INGRESS_HOOK} if state.ifb else set()
    for tree in (state.egress, state.ingress):
        qdiscs = [*tree.qdiscs(), *filter(None, [tree.root])]
        used |= {qdisc.kind for qdisc in qdiscs} & {HTB, NETEM, TBF, PLUG}
        duplicating = [one.settings.duplicate[0] for one in tree.qdiscs() if isinstance(one.settings, Netem)]
        if len(duplicating) > 1 and any(duplicating):
            used.add(SEVERAL_DUPLICATING)
    return used
