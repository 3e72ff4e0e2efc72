"""Valid documents are read as they are meant, or an operation is left out with the reason."""

import json

import pytest

from agentcron.core.base.errors import Refusal
from agentcron.core.integrations.describing import describe
from agentcron.core.integrations.integration import Operation, Parameter
from agentcron.core.integrations.parameters import encode
from tests.support.console import signed_in
from tests.support.integrations import DOCUMENT

TEMPLATE = """
openapi: 3.1.0
paths:
  /fine: {get: {}}
  "/a/{n}": {get: {operationId: a, %s}}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
    app: {type: apiKey, in: header, name: X-App}
    query: {type: apiKey, in: query, name: key}
    token: {type: http, scheme: bearer}
    oauth: {type: oauth2}
  schemas:
    Count: {$anchor: count, $id: "urn:count", type: integer}
    Loop: {allOf: [{$ref: "#/components/schemas/Loop"}]}
    Tree: {oneOf: [{type: string}, {type: array, items: {$ref: "#/components/schemas/Tree"}}]}
    Twins: [{$anchor: twin}, {$anchor: twin}]
"""


def read(operation):
    return describe((TEMPLATE % operation).encode())


def sent(parameter, value, place="query"):
    """The end of the URL, or the refusal."""
    name = "n" if place == "path" else "q"
    _, operation = read(f"parameters: [{{name: {name}, in: {place}, {parameter}}}]").operations
    try:
        return encode("", operation, {"n": "n", name: value})[0].removeprefix("/a/")
    except Refusal as refusal:
        return refusal.message


@pytest.mark.parametrize(
    ("schema", "value", "query", "wrong", "advice"),
    [
        ("{allOf: [{type: integer}, {minimum: 1}]}", 5, "q=5", "x", "a whole number"),
        ("{allOf: [{type: number}, {$ref: '#count'}]}", 5, "q=5", 0.5, "a whole number"),
        ("{allOf: [{enum: [a, b]}, {enum: [b, c]}]}", "b", "q=b", "a", "one of: b."),
        ("{type: array, allOf: [{items: {type: integer}}]}", [1, 2], "q=1&q=2", ["x"], "whole"),
        ("{oneOf: [{const: a}, {const: b}]}", "b", "q=b", "c", "one of: a, b."),
        (
            "{oneOf: [{type: integer}, {enum: [all]}]}",
            "all",
            "q=all",
            "x",
            "number, or one of: all",
        ),
        ("{anyOf: [{type: integer}, {type: boolean}]}", True, "q=true", "x", "or true or false"),
        ("{oneOf: [{type: string}, {items: {type: integer}}]}", "x", "q=x", ["x"], "whole"),
        ("{oneOf: [{type: object}, {type: integer}]}", 1, "q=1", "x", "whole"),
        ("{type: [string, array]}", ["a", "b"], "q=a&q=b", {}, "must be a string"),
        ("{type: [integer, 'null']}", 1, "q=1", "x", "whole"),
        ("{$ref: '#/components/schemas/Tree'}", ["a"], "q=a", [["a"]], "must be a string"),
        ("{$ref: '#count'}", 1, "q=1", "x", "whole"),
        ("{$ref: 'urn:count', enum: [1, 2]}", 1, "q=1", 3, "one of: 1, 2"),
        ("{type: number, enum: [0.50, 1e3]}", 0.5, "q=0.5", 0.6, "one of: 0.50, 1e3"),
        ("{enum: [0.50, 1.0]}", 1, "q=1", 2, "one of"),
        ("{enum: [0.50, auto]}", 0.5, "q=0.5", "x", "one of: auto"),
        ("{type: string, enum: [1.10]}", "1.10", "q=1.10", "1.1", "one of: 1.10"),
        ("{enum: ['1.10']}", "1.10", "q=1.10", 1.1, "one of: 1.10"),
    ],
)
def test_a_schema_allows_what_it_says(schema, value, query, wrong, advice):
    assert sent(f"schema: {schema}", value) == f"n?{query}"
    assert advice in sent(f"schema: {schema}", wrong)


def test_a_number_that_is_already_stored_is_compared_by_value():
    parameter = Parameter(name="q", location="query", type="number", choices=["0.50"])
    operation = Operation(id="a", method="GET", path="/", parameters=[parameter])
    assert encode("", operation, {"q": 0.5})[0] == "/?q=0.5"


@pytest.mark.parametrize(
    ("style", "one", "several"),
    [
        ("style: simple, explode: true", "5", "3,a%3Bb"),
        ("style: label", ".5", ".3,a%3Bb"),
        ("style: label, explode: true", ".5", ".3.a%3Bb"),
        ("style: matrix", ";n=5", ";n=3,a%3Bb"),
        ("style: matrix, explode: true", ";n=5", ";n=3;n=a%3Bb"),
    ],
)
def test_path_styles(style, one, several):
    assert sent(style, 5, "path") == one
    assert sent(f"{style}, schema: {{type: array}}", [3, "a;b"], "path") == several


def test_a_label_cannot_make_a_step_up():
    assert "another path" in sent("style: label", ".", "path")


def with_schema(schema):
    return f"parameters: [{{name: q, in: query, schema: {schema}}}]"


@pytest.mark.parametrize(
    ("operation", "reason"),
    [
        ("security: [{key: [], app: []}]", "needs key and app together"),
        ("security: [{token: [], query: []}, {query: []}]", "needs token and query together"),
        ("parameters: [{name: q, in: querystring}]", "whole query string"),
        (with_schema("{$ref: '#nowhere'}"), "points to nothing"),
        (with_schema("{$ref: '#twin'}"), "several schemas"),
        (with_schema("{oneOf: [{type: string}, {$ref: other.yaml}]}"), "outside the document"),
        (with_schema("{$ref: '#/components/schemas/Loop'}"), "circle"),
        (with_schema("{allOf: [{type: integer}, {type: boolean}]}"), "allows no value"),
    ],
)
def test_only_that_operation_is_left_out(operation, reason):
    description = read(operation)
    assert [kept.id for kept in description.operations] == ["GET /fine"]
    [left_out] = description.left_out
    assert left_out.route == "GET /a/{n}"
    assert reason in left_out.reason


@pytest.mark.parametrize("security", ["[{token: [], oauth: []}]", "[{key: [], app: []}, {}]"])
def test_one_credential_or_none_may_be_enough(security):
    assert read(f"security: {security}").left_out == []


def test_schemas_that_multiply_are_refused():
    levels = {f"{n}": {"anyOf": [{"$ref": f"#/l/{n + 1}"}] * 30} for n in range(7)}
    parameter = {"name": "q", "in": "query", "schema": {"$ref": "#/l/0"}}
    paths = {"/a": {"get": {"parameters": [parameter]}}}
    document = {"openapi": "3.1.0", "paths": paths, "l": levels | {"7": {}}}
    with pytest.raises(Refusal, match="too large"):
        describe(json.dumps(document).encode())


def with_security(*security):
    header = {"type": "apiKey", "in": "header", "name": "X-Key"}
    schemes = DOCUMENT["components"]["securitySchemes"] | {"key": header}
    status = {"get": {"operationId": "getStatus", "security": security}}
    paths = DOCUMENT["paths"] | {"/status": status}
    return DOCUMENT | {"components": {"securitySchemes": schemes}, "paths": paths}


def test_half_of_a_pair_is_not_sent(scene):
    scene.it.upload(with_security({"token": [], "key": []}, {"key": []}))
    scene.it.publish()
    with pytest.raises(Refusal, match="not by itself"):
        scene.it.call()
    scene.it.enter_credential("k", type="header", header="X-Key")
    scene.it.grant()
    scene.it.bind(credential_id=scene.it.credential_id)
    assert scene.it.call().headers == {"X-Key": "k"}


def test_the_publish_page_says_what_is_left_out(scene):
    scene.it.upload(with_security({"token": [], "key": []}))
    path = f"/integrations/{scene.organization.id}/{scene.it.id}/publish"
    page = signed_in(scene.world, scene.owner).get(path)
    assert "It needs token and key together" in page.text
