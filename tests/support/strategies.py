"""Hypothesis strategies for what users write, right and wrong."""

from hypothesis import strategies as st

from ansible_collections.chaos.network.plugins.module_utils._model import options
from ansible_collections.chaos.network.plugins.module_utils._model.impairment import DISTRIBUTIONS


def _scaled(most_digits, units):
    return st.builds("{}{}".format, st.integers(1, 10**most_digits - 1), st.sampled_from(units))


def _group(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


percents = st.builds(lambda digits, places: digits / 10**places, st.integers(1, 100), st.integers(0, 4))
_correlations = st.sampled_from([0.5, 10, 25, 33.3, 75, 90, 99])
_times = _scaled(3, ["us", "ms"])


def _chance(name, **more):
    return _group({name: percents, **more}, **{f"{name}_correlation": _correlations})


_outages = {"start": _times, "percent": percents}
written_drops = st.fixed_dictionaries(
    {},
    optional={
        "nth": st.integers(1, 10**9),
        "quota": _group({"bytes": st.integers(1, 10**18)}, percent=percents),
        "window": _group({"outage": _times}, **_outages)
        | _group({"outage": st.just("364d"), "period": st.just("365d")}, jitter=_times, **_outages),
        "flow": _group(
            {"one_in": st.integers(1, 10**9)},
            fields=st.lists(st.sampled_from(["src", "dst_port", "proto"]), min_size=1),
        ),
        "filter": st.lists(st.sampled_from(["tcp", "vlan 7 and udp port 53", 'ether proto \\ip "']), min_size=1),
    },
).filter(bool)

_GROUPS = [
    _group({"delay": _scaled(3, ["ns", "us", "ms", "s"])}, limit=st.integers(1, 10**6), seed=st.integers(0, 2**64 - 1)),
    _group({"jitter": _times}, distribution=st.sampled_from(list(DISTRIBUTIONS)), keep_order=st.booleans()),
    _chance("loss", ecn=st.booleans())
    | _group({"gemodel": _group({"p": percents}, r=percents, bad_loss=percents, good_loss=percents)}),
    _chance("duplicate"),
    _chance("corrupt"),
    _chance("reorder", delay=_times, reorder_gap=st.integers(1, 1000)),
    _group({"slot": _group({"min_delay": _times}, max_delay=st.just("2s"), packets=st.integers(0, 99))}),
    _group(
        {"rate": _scaled(3, ["kbit", "mbit", "gbit"])},
        burst=st.sampled_from([1514, 3000, "32kB"]) | st.integers(1514, 34000),
        queue=st.integers(1, 10**6) | _times,
    ),
]

written_options = st.lists(st.one_of(_GROUPS), min_size=1, max_size=4).map(
    lambda groups: _without_rival_loss({name: value for group in groups for name, value in group.items()})
)


def _without_rival_loss(written):
    return {name: value for name, value in written.items() if name != "gemodel" or "loss" not in written}


def impairment(**written):
    given = options.read_options("", written, merging=False)
    return options.build("", given, given)


impairments = written_options.map(lambda written: impairment(**written))

_FRAGMENTS = [*"0159.,-+e%/: \0\u00b5\u0131\u0663", "ms", "s", "k", "M", "bit", "B", "ps", "1e999", "nan", "::", "10.0"]
_scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=6),
    st.binary(max_size=2),
    st.lists(st.sampled_from(_FRAGMENTS), max_size=5).map("".join),
)


def junk(keys=("a",)):
    """Anything that YAML or JSON can hold, with these keys in its mappings."""
    mappings = st.dictionaries(st.sampled_from([*keys, 1, None]), _scalars | st.lists(_scalars, max_size=2), max_size=3)
    return st.one_of(_scalars, mappings, st.lists(_scalars | mappings, max_size=2))
