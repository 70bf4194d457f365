"""The command and the OpenAPI document have all that the model has."""

import jsonschema
from hypothesis import given

from ansible_collections.chaos.network.appliance.command import arguments
from ansible_collections.chaos.network.appliance.daemon import bodies, openapi, routes
from ansible_collections.chaos.network.appliance.descriptions import DESCRIPTIONS
from ansible_collections.chaos.network.plugins.module_utils._model import request
from ansible_collections.chaos.network.plugins.module_utils._model.wire import to_wire
from tests.support import strategies

SCHEMAS = openapi.document()["components"]["schemas"]


def test_every_option_has_a_description_a_flag_and_a_place_in_the_document():
    assert set(DESCRIPTIONS) == {*request.IMPAIR_KEYS, *request.CLEAR_KEYS} - {"netns"}
    for command, keys, schema in (
        ("impair", request.IMPAIR_KEYS, "ImpairOptions"),
        ("clear", request.CLEAR_KEYS, "ClearOptions"),
    ):
        assert set(keys) - set(vars(arguments.parse([command]))) <= set(arguments.LEFT_OUT)
        assert set(SCHEMAS[schema]["properties"]) == set(keys) - {"netns"}
    assert {"profile", "uplink"} <= set(bodies.PLACE_KEYS)
    assert "drop" in SCHEMAS["Impairment"]["properties"]


def test_the_document_has_every_route():
    documented = {(path, method) for path, methods in openapi.document()["paths"].items() for method in methods}
    served = {
        (path, method)
        for path, suffix in routes.ROUTES.items()
        for method in ("get", "put", "post", "patch", "delete")
        if hasattr(routes._Resources, f"on_{method}_{suffix}")
    }
    assert documented == served


@given(strategies.impairments)
def test_the_schema_takes_the_wire_form_of_any_impairment(impairment):
    burst_bytes, queue_packets = (3000, 10) if impairment.rate_bps else (0, 0)
    jsonschema.Draft202012Validator(SCHEMAS["Impairment"]).validate(to_wire(impairment, burst_bytes, queue_packets))
