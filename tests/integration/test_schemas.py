import pytest

from agentltl_guard.adapters.mcp.catalog import Catalog
from agentltl_guard.integration.schemas import as_received
from agentltl_guard.unknown import Unknown
from tests.adapters.shop import guard_of

CAT = {"properties": {"kind": {"const": "cat"}, "lives": {"type": "integer", "default": 9}}}
DOG = {"properties": {"kind": {"const": "dog"}, "lives": {"type": "integer", "default": 1}}}
SCHEMA = {
    "$defs": {"Cat": CAT},
    "properties": {
        "text": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "flag": {"type": "boolean"},
        "count": {"type": ["integer", "null"]},
        "cats": {"type": "array", "items": {"$ref": "#/$defs/Cat"}},
        "pet": {"oneOf": [CAT, DOG]},
    },
}


def shown(value):
    if isinstance(value, dict):
        return {name: shown(each) for name, each in value.items()}
    return "?" if isinstance(value, Unknown) else value


@pytest.mark.parametrize(
    ("given", "received"),
    [
        ({"text": "[1]", "count": "5", "flag": "true"}, {"text": "[1]", "count": 5, "flag": True}),
        ({"count": True, "flag": 1}, {"count": "?", "flag": "?"}),
        ({"cats": "[{}]"}, {"cats": [{"lives": 9}]}),
        ({"pet": {"kind": "dog"}}, {"pet": {"kind": "dog", "lives": 1}}),
        ({"pet": {}}, {"pet": {"lives": "?"}}),
        ({"Flag": True}, {"Flag": True, "flag": "?"}),
    ],
)
def test_arguments_are_read_by_their_schema(given, received):
    assert shown(as_received(given, SCHEMA)) == received


def test_a_schema_may_be_a_reference_and_may_refer_to_itself():
    assert as_received({}, {"$ref": "#/$defs/Cat", "$defs": {"Cat": CAT}}) == {"lives": 9}
    assert as_received({"a": 1}, {"$ref": "#"}) == {"a": 1}


@pytest.mark.parametrize(("closed", "fits"), [({}, True), ({"additionalProperties": False}, False)])
def test_a_schema_that_lists_no_argument_contradicts_no_rule_unless_it_is_closed(closed, fits):
    catalog = Catalog(guard_of({"never": {"tool": "pay", "with": {"amount": 5}}}))
    catalog.learn({"tools": [{"name": "pay", "inputSchema": {"type": "object", "properties": {}, **closed}}]})
    assert (catalog.mismatch == "") is fits
