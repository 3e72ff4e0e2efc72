"""Neither the public surface nor the stored format changes unnoticed."""

import difflib

import pytest

from agentcron.entrypoints.rest.openapi import openapi_document
from tests.release.snapshots import SNAPSHOTS

ADVICE = """
What a release has published is kept for ever: see docs/reference/compatibility.md.
A line marked - is a promise broken, unless the line in its place allows all that it did.
A new stored field needs a default, and no stored default may change.
To accept an addition, run `python -m tests.release.snapshots`, and commit the result."""


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.name)
def test_it_matches_its_snapshot(path):
    promised, found = path.read_text().splitlines(), list(SNAPSHOTS[path]())
    if diff := list(difflib.unified_diff(promised, found, path.name, "the code", lineterm="")):
        pytest.fail("\n".join([*diff, ADVICE]), pytrace=False)


def test_no_openapi_schema_is_named_after_a_private_module():
    """That happens when two views share a name, and generated clients would inherit it."""
    names = openapi_document("https://cron.example")["components"]["schemas"]
    assert [name for name in names if not name.isalnum()] == []
