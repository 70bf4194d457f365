"""What this host can do."""

from __future__ import annotations

from typing import Any

from .._kernel import library, probe, stages, table_files
from .._model.options import BUILT_IN_DISTRIBUTIONS
from .._plan.features import INGRESS_HOOK, SCOPES, SEED, SEVERAL_DUPLICATING
from .._plan.objects import BFIFO, HTB, NETEM, PFIFO, PLUG, TBF

UNKNOWN = "unknown"

_KINDS = {NETEM: NETEM, TBF: TBF, PFIFO: TBF, BFIFO: TBF, HTB: SCOPES, PLUG: PLUG}
_FLAGS = {"cbpf": SCOPES, "ingress": INGRESS_HOOK, "seed": SEED, "duplicate_beside_netem": SEVERAL_DUPLICATING}


def capabilities() -> dict[str, Any]:
    version = library.load()[1]
    refused = probe.refusals({*_KINDS.values(), *_FLAGS.values()})
    modes = stages.loadable_modes()
    return {
        "backend": "pyroute2",
        "version": version,
        "kinds": UNKNOWN if refused is None else [kind for kind, feature in _KINDS.items() if feature not in refused],
        "distributions": [*BUILT_IN_DISTRIBUTIONS, *table_files.operator_names()],
        **{name: UNKNOWN if refused is None else feature not in refused for name, feature in _FLAGS.items()},
        "ebpf": UNKNOWN if refused is None else bool(modes),
        "ebpf_modes": UNKNOWN if refused is None else modes,
        "libpcap": stages.has_libpcap(),
    }
