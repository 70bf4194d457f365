"""What this host can do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._engine import probe, writer
from .._host import pcap
from .._model.drop import FLOW, NTH, QUOTA, WINDOW, Flow, Quota, Window
from .._model.errors import UnsupportedError
from .._model.impairment import DISTRIBUTIONS
from .._netlink import library
from .._store import table_files
from .._tc import drop_class
from .._tc.objects import BFIFO, HTB, INGRESS_HOOK, NETEM, PFIFO, PLUG, SEED, SEVERAL_DUPLICATING, TBF

UNKNOWN = "unknown"

_KINDS = {NETEM: NETEM, TBF: TBF, PFIFO: TBF, BFIFO: TBF, HTB: HTB, PLUG: PLUG}
_FLAGS = {"cbpf": HTB, "ingress": INGRESS_HOOK, "seed": SEED, "duplicate_beside_netem": SEVERAL_DUPLICATING}
_SAMPLES = {NTH: 2, QUOTA: Quota(1, 50), WINDOW: Window(0, 1, 50, 2, 1), FLOW: Flow(2)}


def _works(attempt: Callable[..., object], *arguments: object) -> bool:
    try:
        attempt(*arguments)
    except UnsupportedError:
        return False
    return True


def capabilities() -> dict[str, Any]:
    version = library.load().version
    refused = probe.refusals({*_KINDS.values(), *_FLAGS.values()})
    programs = {mode: drop_class.program_for(mode, settings, None, 0, True, 1) for mode, settings in _SAMPLES.items()}
    modes = [mode for mode, program in programs.items() if _works(writer.rehearse, [program])]
    return {
        "backend": "pyroute2",
        "version": version,
        "kinds": UNKNOWN if refused is None else [kind for kind, feature in _KINDS.items() if feature not in refused],
        "distributions": [*DISTRIBUTIONS, *table_files.operator_names()],
        **{name: UNKNOWN if refused is None else feature not in refused for name, feature in _FLAGS.items()},
        "ebpf": UNKNOWN if refused is None else bool(modes),
        "ebpf_modes": UNKNOWN if refused is None else modes,
        "libpcap": _works(pcap.library),
    }
