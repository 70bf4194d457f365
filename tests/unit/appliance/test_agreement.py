"""The command, the OpenAPI document and the modules' documentation have all that the model has."""

import ast
import importlib
import re

import jsonschema
import pytest
import yaml
from hypothesis import given

from ansible_collections.chaos.network.appliance.command import arguments
from ansible_collections.chaos.network.appliance.daemon import bodies, openapi, routes
from ansible_collections.chaos.network.plugins.doc_fragments.impairment import ModuleDocFragment
from ansible_collections.chaos.network.plugins.module_utils._model import options, profiles, request, wire
from ansible_collections.chaos.network.plugins.module_utils._model.rows import FLAG
from ansible_collections.chaos.network.plugins.module_utils._model.wire import to_wire
from ansible_collections.chaos.network.plugins.module_utils._scenario import script
from tests.lab.cache import CHECKOUT
from tests.support import strategies

SCHEMAS = openapi.document()["components"]["schemas"]
FRAGMENT = yaml.safe_load(ModuleDocFragment.DOCUMENTATION)["options"]
COMMANDS = {"impair": request.IMPAIR_KEYS, "clear": request.CLEAR_KEYS}


def test_every_option_has_one_row_and_every_row_has_help():
    rows = [*request.SETTINGS.items(), *options.OPTIONS.items()]
    assert sorted(name for name, _row in rows) == sorted({*request.IMPAIR_KEYS, *request.CLEAR_KEYS})
    assert [name for name, row in rows if not row.help.strip()] == []


@pytest.mark.parametrize(("command", "keys"), COMMANDS.items())
def test_the_command_has_a_flag_with_the_help_of_each_row(command, keys, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    with pytest.raises(SystemExit):
        arguments.parse([command, "--help"])
    text, flagged = capsys.readouterr().out, set(keys) - set(arguments.LEFT_OUT)

    assert set(vars(arguments.parse([command]))) - set(vars(arguments.parse(["show"]))) == {*flagged, "check"}
    assert [key for key in flagged if request.describe(key) not in text] == []


@pytest.mark.parametrize("name", options.OPTIONS)
def test_a_flag_reaches_the_request_under_the_name_of_its_row(name):
    is_switch = options.OPTIONS[name].value is FLAG
    words = ["impair", "port1", f"--{name.replace('_', '-')}", *([] if is_switch else ["0"])]
    assert arguments.options_in(arguments.parse(words)) == {"interface": ["port1"], name: is_switch or "0"}


@pytest.mark.parametrize(("command", "keys"), COMMANDS.items())
def test_the_document_describes_each_option_by_its_row(command, keys):
    described = {key: found["description"] for key, found in SCHEMAS[f"{command.title()}Options"]["properties"].items()}
    assert described == {key: request.describe(key) for key in keys if key != "netns"}


def test_a_rule_in_the_wire_form_can_name_a_profile():
    assert {"profile", "uplink"} <= set(bodies.SCOPE_KEYS)


def typed_fields(schema, prefix=""):
    for variant in schema.get("oneOf", [schema]):
        for key, inner in variant["properties"].items():
            if "oneOf" in inner or "properties" in inner:
                yield from typed_fields(inner, f"{prefix}{key}.")
            else:
                yield prefix + key, inner.get("type", "tag")


def test_the_schema_has_the_wire_fields_of_the_rows_and_no_others():
    fields = {(field.path, field.json_type) for _path, row in options.leaves() for field in row.wire}
    tags = {(f"{section}.{key}", "tag") for section, key in wire.TAGS.items()}
    assert set(typed_fields(SCHEMAS["Impairment"])) == fields | tags


def test_the_doc_fragment_has_the_rows_and_names_their_keys():
    assert FRAGMENT.keys() - request.SETTINGS.keys() == options.OPTIONS.keys()
    for path, _row in options.leaves():
        name, *keys = path.split(".")
        assert set(keys) <= set(re.findall(r"C\((\w+)\)", str(FRAGMENT[name]["description"]))), path
    assert set(profiles.BUILT_IN) == set(re.findall(r"V\((\S+)\)", str(FRAGMENT["profile"]["description"])))


def documented_options(module):
    tree = ast.parse((CHECKOUT / "plugins" / "modules" / f"{module}.py").read_text())
    texts = {node.targets[0].id: node.value for node in tree.body if isinstance(node, ast.Assign)}
    documents = [yaml.safe_load(texts["DOCUMENTATION"].value)]
    for fragment in documents[0]["extends_documentation_fragment"]:
        name, _dot, part = fragment.removeprefix("chaos.network.").partition(".")
        found = importlib.import_module(f"ansible_collections.chaos.network.plugins.doc_fragments.{name}")
        documents.append(yaml.safe_load(getattr(found.ModuleDocFragment, part.upper() or "DOCUMENTATION")))
    return {name for document in documents for name in document.get("options", {})}


@pytest.mark.parametrize(
    ("module", "keys"),
    [
        ("chaos_impair", request.IMPAIR_KEYS),
        ("chaos_clear", request.CLEAR_KEYS),
        ("chaos_facts", request.FACTS_KEYS),
        ("chaos_scenario", script.KEYS),
    ],
)
def test_a_module_documents_every_option_that_it_reads(module, keys):
    assert set(keys) <= documented_options(module)


def test_the_document_has_every_route():
    documented = {(path, method) for path, methods in openapi.document()["paths"].items() for method in methods}
    served = {(path, method) for path, handlers in routes.ROUTES.items() for method in handlers}
    assert documented == served


@given(strategies.impairments)
def test_the_schema_takes_the_wire_form_of_any_impairment(impairment):
    burst_bytes, queue_packets = (3000, 10) if impairment.rate_bps else (0, 0)
    jsonschema.Draft202012Validator(SCHEMAS["Impairment"]).validate(to_wire(impairment, burst_bytes, queue_packets))
