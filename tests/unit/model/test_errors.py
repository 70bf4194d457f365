"""An error carries its option and its value as data, whatever the input."""

import functools
import pickle

import pytest

from ansible_collections.chaos.network.plugins.module_utils._host.locks import LockedError
from ansible_collections.chaos.network.plugins.module_utils._host.namespaces import NoSuchNamespaceError
from ansible_collections.chaos.network.plugins.module_utils._model import change, errors, options, request, wire
from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.module_utils._model.rule import EVERYTHING
from ansible_collections.chaos.network.plugins.module_utils._scenario import script
from ansible_collections.chaos.network.plugins.module_utils._store.versions import NewerFormatError

STEP = {"at": "1s", "delay": 1}
DEEP_LIST = functools.reduce(lambda inner, _level: [inner], range(5000), [])
DEEP_MAPPING = functools.reduce(lambda inner, _level: {"a": inner}, range(5000), {})
deep = pytest.mark.parametrize("value", [DEEP_LIST, DEEP_MAPPING], ids=["list", "mapping"])

OPTION_PATHS = sorted(
    {path.rsplit(".", cuts)[0] for path, _row in options.leaves() for cuts in range(3)}
    | {f"{scope}.{key}" for scope in ("match", "exclude") for key in vars(EVERYTHING)}
)


def impair(written):
    for _target, edits in request.read_impair({"interface": "eth0", "corrupt": 1, **written}).entries:
        for edit in edits:
            options.build(edit.prefix, edit.given, edit.stated)


def scenario(written):
    with script.reading({"interface": "eth0", "steps": [STEP], **written}):
        pass


def refusal(reader, written):
    with pytest.raises(InputError) as caught:
        reader(written)
    return caught.value


def nested(path, value, rows=options.OPTIONS):
    """The options that have this value at this path, and all else that its groups require."""
    name, _dot, rest = path.partition(".")
    inner = getattr(rows[name].value, "rows", {}) if name in rows else {}
    required = {key: row.example for key, row in inner.items() if row.example}
    return {name: {**required, **nested(rest, value, inner)} if rest else value}


@pytest.mark.parametrize(
    ("reader", "written", "option", "value"),
    [
        (impair, {"delay": "soon"}, "delay", "soon"),
        (impair, {"dealy": 5}, "dealy", 5),
        (impair, {"limit": 0}, "limit", 0),
        (impair, {"state": "gone"}, "state", "gone"),
        (impair, {"interface": None}, "interface", None),
        (impair, {"rules": "x"}, "rules", "x"),
        (impair, {"rules": [{}, 7]}, "rules[1]", 7),
        (impair, {"rules": [{}, {"loss": 101}]}, "rules[1].loss", 101),
        (impair, {"rules": [{"match": {"port": [80, "http"]}}]}, "rules[0].match.port", "http"),
        (impair, {"rules": [{"match": {"ports": 80}}]}, "rules[0].match.ports", 80),
        (impair, {"rules": [{"queue": 5}]}, "rules[0].queue", 5),
        (impair, {"rules": [{"profile": "6g"}]}, "rules[0].profile", "6g"),
        (impair, {"exclude": [{"port": 1}, {"host": "db1"}]}, "exclude[1].host", "db1"),
        (impair, {"loss": 1, "gemodel": {"p": 2}}, "gemodel", {"p": 2}),
        (impair, {"gemodel": {"r": 1}}, "gemodel.p", None),
        (impair, {"slot": {"min_delay": "2ms", "max_delay": "1ms"}}, "slot.max_delay", "1ms"),
        (impair, {"drop": {"window": {"outage": "2s", "period": "1s"}}}, "drop.window.period", "1s"),
        (impair, {"drop": {"filter": ["tcp", "\0"]}}, "drop.filter", "\0"),
        (impair, {"uplink": "ingress"}, "uplink", "ingress"),
        (impair, {"profile": "mine", "profiles": {"mine": {"up": {"rate": 5}}}}, "profiles.mine.up.rate", 5),
        (request.read_clear, {"direction": "up"}, "direction", "up"),
        (request.read_clear, {"delay": 5}, "delay", 5),
        (request.read_clear, {"match": {"vlan": "1, 5000"}}, "match.vlan", "5000"),
        (request.read_clear, {"remove_foreign": True}, "remove_foreign", True),
        (wire.from_wire, [], "impairment", []),
        (wire.from_wire, {"delay": 5}, "impairment.delay", 5),
        (wire.from_wire, {"latency": {"kind": "wobbly"}}, "impairment.latency.kind", "wobbly"),
        (wire.from_wire, {"latency": {"kind": "constant"}}, "impairment.latency.delay_ns", None),
        (wire.from_wire, {"latency": {"kind": "constant", "delay_ns": "5"}}, "impairment.latency.delay_ns", "5"),
        (wire.from_wire, {"latency": {"kind": "constant", "delay_ns": -1}}, "impairment.latency.delay_ns", -1),
        (wire.from_wire, {"loss": {"model": "random", "percent": 101}}, "impairment.loss.percent", 101),
        (wire.from_wire, {"rate": {"bits_per_second": 1}}, "impairment.rate.bits_per_second", 1),
        (wire.from_wire, {"queue": {"unit": "packets", "size": 5}}, "impairment.queue.size", 5),
        (wire.from_wire, {"drop": {"flow": {"one_in": 2, "fields": ["x"]}}}, "impairment.drop.flow.fields", "x"),
        (scenario, {"steps": "x"}, "steps", "x"),
        (scenario, {"steps": [{"delay": 1}]}, "steps[0].at", None),
        (scenario, {"steps": [STEP, {"at": 5}]}, "steps[1].at", 5),
        (scenario, {"steps": [STEP, STEP]}, "steps[1].at", "1s"),
        (scenario, {"steps": [{**STEP, "drop": {"nth": -1}}]}, "steps[0].drop.nth", -1),
        (scenario, {"steps": [{**STEP, "queue": 5}]}, "steps[0].queue", 5),
        (scenario, {"duration": "1s"}, "duration", "1s"),
        (scenario, {"duration": "5us"}, "duration", "5us"),
        (scenario, {"repeat": 0}, "repeat", 0),
        (scenario, {"start_at": "10s"}, "start_at", "10s"),
        (scenario, {"match": {"port": "x"}}, "match.port", "x"),
        (scenario, {"steps": None, "trace": "/absent"}, "trace", "/absent"),
    ],
    ids=lambda part: getattr(part, "__name__", None) or repr(part),
)
def test_an_error_has_the_path_of_the_option_and_its_value(reader, written, option, value):
    error = refusal(reader, written)
    assert (error.option, error.value) == (option, value)


def test_a_bad_cell_of_a_trace_is_the_value_of_that_option(tmp_path):
    (tmp_path / "trace").write_text("time_s,delay\n0,soon\n")
    error = refusal(scenario, {"steps": None, "trace": tmp_path / "trace"})
    assert (error.option, error.value) == ("trace", "soon")


@pytest.mark.parametrize("path", [path for path, _row in options.leaves()])
def test_every_option_is_named_by_its_path_in_a_task_a_rule_and_a_step(path):
    written = nested(path, "\0")
    found = [
        refusal(impair, written),
        refusal(impair, {"rules": [written]}),
        refusal(scenario, {"steps": [{**STEP, **written}]}),
    ]
    assert [(error.option, error.value) for error in found] == [
        (prefix + path, "\0") for prefix in ("", "rules[0].", "steps[0].")
    ]


def refuses_briefly(reader, written, path):
    error = refusal(reader, written)
    return error.option.replace("[0]", "").startswith(path) and len(str(error)) < 1000


@deep
def test_deep_nesting_in_a_task_is_an_input_error(value):
    for path in (*request.IMPAIR_KEYS, *OPTION_PATHS):
        written = {"profile": "a", "profiles": {"a": value}} if path == "profiles" else nested(path, value)
        assert refuses_briefly(impair, written, path), path
    for path in (*request.RULE_KEYS, *OPTION_PATHS):
        assert refuses_briefly(impair, {"rules": [nested(path, value)]}, f"rules.{path}"), path
    for path in request.CLEAR_KEYS:
        assert refuses_briefly(request.read_clear, {path: value}, path), path
    assert refuses_briefly(request.read_subsets, value, "gather_subset")
    for path in ("step", "name", "within"):
        assert refuses_briefly(change.read_step, {"step": "verify", "name": "a", path: value}, path), path


@deep
def test_deep_nesting_in_a_scenario_is_an_input_error(value):
    for path in ("at", "stall", "profile", *options.OPTIONS):
        assert refuses_briefly(scenario, {"steps": [{**STEP, path: value}]}, f"steps.{path}"), path
    for path in script.KEYS:
        more = {"profiles": {"profile": "a", "profiles": {"a": value}}, "trace": {"steps": None}}.get(path, {})
        assert refuses_briefly(scenario, {path: value, **more}, path), path


@deep
def test_deep_nesting_in_the_wire_form_is_an_input_error(value):
    assert refuses_briefly(wire.from_wire, value, "impairment")
    samples = {"integer": 1, "number": 1}
    for section, variants in wire.SECTIONS.items():
        for variant, fields in variants.items():
            tag = {wire.TAGS[section]: variant} if variant else {}
            required = {key: samples[field.json_type] for key, (_option, field) in fields.items() if field.required}
            for key in (*tag, *fields, *wire.subsections(section)):
                names = section.split(".")[::-1] if section else ()
                written = functools.reduce(lambda inner, name: {name: inner}, names, {**tag, **required, key: value})
                assert refuses_briefly(wire.from_wire, written, ".".join(filter(None, ("impairment", section, key))))


@pytest.mark.parametrize(
    "error",
    [
        errors.ChaosError("It failed."),
        errors.InputError("It is wrong.", "rules[0].match", {"port": [1]}),
        errors.UnknownKeyError("It is unknown.", "dealy", 5),
        errors.RefusedError("It is refused.", "force", False),
        errors.UnsupportedError("It is lacking.", "drop.nth"),
        errors.MissingLibraryError("It is absent."),
        errors.PartlyAppliedError("It is half done."),
        errors.KernelError(28, "No room."),
        LockedError("It is held."),
        NoSuchNamespaceError("It is gone.", "netns", "blue"),
        NewerFormatError("The record", "format 9"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_survives_pickling(error):
    error.result["before"] = [{"interface": "eth0"}]
    copied = pickle.loads(pickle.dumps(error))
    assert (type(copied), str(copied), vars(copied)) == (type(error), str(error), vars(error))
