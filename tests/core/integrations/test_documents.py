import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcron.core.base.errors import Refusal
from agentcron.core.integrations.describing import describe
from agentcron.core.integrations.documents import MAX_DOCUMENT_BYTES, read_tree
from agentcron.core.integrations.integration import Scheme
from agentcron.core.integrations.parameters import encode
from agentcron.entrypoints.operations.catalog import OPERATIONS
from agentcron.entrypoints.rest.openapi import openapi_document

SAMPLE = Path(__file__).with_name("tracker.yaml").read_text(encoding="utf-8")
AS_JSON = json.dumps(read_tree(SAMPLE.encode()), indent="\t", ensure_ascii=False)


def with_paths(paths, **more):
    return json.dumps({"openapi": "3.0.0", "paths": paths, **more})


def with_parameter(parameter, **more):
    return with_paths({"/a": {"get": {"parameters": [parameter]}}}, **more)


def doubling(template):
    levels = (f"l{n}: &l{n} " + template.replace("X", f"*l{n - 1}") for n in range(1, 12))
    return "l0: &l0 {a: b}\n" + "\n".join(levels)


def test_a_document_is_read_as_its_author_meant():
    description = describe(SAMPLE.encode())
    assert (description.title, description.version) == ("Café tracker", "2024-01-05")
    assert description.server_url == "/api/v2"
    assert description.schemes == [Scheme(type="header", header="X-Api-Key")]
    issue, ping = description.operations
    assert (issue.id, issue.summary, issue.needs_credential) == ("getIssue", "One issue", True)
    assert (ping.id, ping.needs_credential) == ("GET /teams/{team}/ping", False)
    number, country, _ = issue.parameters
    assert (number.type, number.required, country.required) == ("integer", True, True)
    assert country.choices == ["NO", "SE", "2024-01-05"]
    values = {"number": 7, "country": "NO", "fields": ["a", "b,c"]}
    assert encode("", issue, values) == ("/issues/7?country=NO&fields=a,b%2Cc", {})
    assert encode("", ping, {"team": "x"})[0] == "/teams/x/ping"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", [SAMPLE, f"---\n{SAMPLE}---\n", f"\n{AS_JSON}"], ids=range(3))
def test_the_way_it_was_saved_makes_no_difference(text, encoding):
    assert describe(text.replace("\n", "\r\n").encode(encoding)) == describe(SAMPLE.encode())


@pytest.mark.parametrize("spelling", ["True", '"true"', "yes"])
def test_true_may_be_spelt_otherwise(spelling):
    respelt = SAMPLE.replace("required: true", f"required: {spelling}")
    assert describe(respelt.encode()) == describe(SAMPLE.encode())


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf", "allOf"])
def test_a_schema_that_only_wraps_another_is_read_as_that_one(keyword):
    def parameter(schema):
        declared = {"name": "n", "in": "query", "schema": schema}
        document = with_parameter(declared, components={"N": {"type": "integer", "enum": [1, 2]}})
        return describe(document.encode()).operations[0].parameters[0]

    number = {"$ref": "#/components/N"}
    beside = {"description": "Numbers"} if keyword == "allOf" else {"type": "null"}
    numbers = {"type": "array", "items": {keyword: [number]}}
    assert parameter({keyword: [numbers, beside]}) == parameter({"type": "array", "items": number})


def test_our_own_document_is_read_in_both_forms():
    document = openapi_document("https://cron.example")
    description = describe(json.dumps(document).encode())
    assert {operation.id for operation in description.operations} == set(OPERATIONS)
    assert describe(yaml.safe_dump(document, sort_keys=False).encode()) == description


CHOICES = [f"{n:0200}" for n in range(200)]
WIDE = {"get": {"parameters": [{"name": "n", "in": "query", "schema": {"enum": CHOICES}}]}}
REPEATING = {"get": {"parameters": [{"name": "n", "in": "query"}] * 200}}
REFUSED = {
    "over 2 MB": "#" * (MAX_DOCUMENT_BYTES + 1),
    "32 levels at line 1": "- " * 1_000_000,
    "JSON nests deeper than 32": '{"a":' * 100_000,
    "32 levels at line 2": f"a: &a {'[' * 20}{']' * 20}\nb: {'[' * 20}*a{']' * 20}",
    "aliases written out": doubling("[X, X, X, X, X, X, X, X, X]"),
    "over 500,000 values": doubling("{<<: [X, X, X, X, X, X, X, X, X]}"),
    "no finished anchor": "a: &a [*a]",
    "circle": with_parameter({"$ref": "#/a"}, a={"$ref": "#/b"}, b={"$ref": "#/a"}),
    "outside the document": with_parameter({"$ref": "https://elsewhere.invalid/a.json"}),
    "Bundle": with_paths({"/a": {"$ref": "./a.yaml"}}),
    "points to nothing": with_parameter({"$ref": "#/openapi/7"}),
    "quote it": "openapi: 3.0.0\npaths:\n  /a:\n    $ref: #/b",
    "references written out": with_paths({f"/{n}": {"$ref": "#/w"} for n in range(99)}, w=WIDE),
    "over 2,000 operations": with_paths({f"/{n}": {"get": {}} for n in range(2001)}),
    "over 200 parameters": with_paths({"/a": {"get": {"parameters": [{}] * 201}}}),
    "past 20,000": with_paths({f"/{n}": {"$ref": "#/w"} for n in range(101)}, w=REPEATING),
    "`in` as one of": with_parameter({"name": "a", "in": "Query"}),
    "operationId 'a'": with_paths({path: {"get": {"operationId": "a"}} for path in ("/a", "/b")}),
    "must start with /": with_paths({"@other.example/": {"get": {}}}),
    "no . or .. step": with_paths({"/../a": {"get": {}}}),
    "no operation": with_paths({}),
    "Swagger 2": '{"swagger": "2.0"}',
    "not an OpenAPI 3": "<html>Sign in</html>",
    "0 documents": "",
    "2 documents": f"{SAMPLE}---\n{SAMPLE}",
    "appears twice": f"{SAMPLE}paths: {{}}",
    "not YAML: .* at line 2": "a:\n\tb: c",
    "not JSON: .* at line 1": '{"a": 1,}',
    "not text": "? [a]\n: b",
    "UTF-8": SAMPLE.encode("cp1252"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause(cause):
    document = REFUSED[cause]
    with pytest.raises(Refusal, match=cause) as caught:
        describe(document if isinstance(document, bytes) else document.encode())
    assert caught.value.details == {"field": "document"}


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.data(), st.sampled_from([None, 1, 1.5, True, "", "\0", [], [[]], [{}], {}, {"a": []}]))
def test_a_value_of_the_wrong_type_is_passed_over_or_refused(data, wrong):
    document = json.loads(AS_JSON)
    holder, key = data.draw(st.sampled_from(list(places(document))))
    holder[key] = wrong
    try:
        assert describe(json.dumps(document).encode()).operations
    except Refusal as refusal:
        assert refusal.code == "invalid_request"
