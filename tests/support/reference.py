"""Checks against the Jobs API's published contract, when AGENTCRON_REFERENCE_DIR has it."""

import json
import os
import re
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator


@cache
def document():
    """None if the variable is unset. A folder without the file is an error."""
    folder = os.environ.get("AGENTCRON_REFERENCE_DIR")
    return json.loads(Path(folder, "jobs-api.openapi.json").read_text()) if folder else None


needed = pytest.mark.skipif(document() is None, reason="AGENTCRON_REFERENCE_DIR is not set")


def check_response(method, path, status, body):
    """The id of the operation whose success it checked, if any. It needs the reference for that."""
    if document() is None:
        return None
    if status >= 400:
        _validate({"$ref": "#/components/schemas/Error"}, body)
        return None
    path = path.partition("?")[0].rstrip("/") or "/"
    for template, operations in document()["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path) and (
            operation := operations.get(method.lower())
        ):
            _validate(_json_schema(operation["responses"][str(status)]), body)
            return operation["operationId"]
    return None


def check_webhook(headers, body):
    if document() is None:
        return
    body = json.loads(body) if isinstance(body, bytes | str) else body
    name = "trigger" if body["type"] == "trigger" else "urlVerification"
    operation = document()["webhooks"][name]["post"]
    _validate(_json_schema(operation["requestBody"]), body)
    required = {header["name"].lower() for header in operation["parameters"] if header["required"]}
    assert required <= {name.lower() for name in headers}


def _json_schema(holder):
    return holder["content"]["application/json"]["schema"]


def _validate(schema, value):
    Draft202012Validator({**schema, "components": document()["components"]}).validate(value)
