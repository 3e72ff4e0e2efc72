import json
from pathlib import Path

import pytest

from agentcron.adapters.storage.sqlite import SqliteStore
from tests.entrypoints.test_admin import in_an_empty_folder, invoke  # noqa: F401

NEW_KEY = "n" * 32


def test_the_key_file_is_rotated_like_the_setting():
    invoke("admin member create ada")
    key_file = Path("site.db.key")
    old_key = key_file.read_text()
    assert f"write NEW,OLD in {key_file.resolve()}" in invoke("admin rekey").stderr

    key_file.write_text(f"\ufeff{NEW_KEY},\r\n{old_key}")
    result = invoke("admin rekey --json")
    assert json.loads(result.stdout) == {"records_rewritten": 0, "removable_keys": 1}
    assert f"Remove the rest from {key_file.resolve()}" in result.stderr
    assert old_key.strip() not in result.output and NEW_KEY not in result.output

    key_file.write_text(NEW_KEY)
    assert "ada" in invoke("admin member list").stdout
    assert "Wrong key" in invoke("admin member list", AGENTCRON_SECRET_KEY=old_key).stderr


@pytest.mark.parametrize(
    ("store", "cause"),
    [("site", "Wrong key"), ("typo", "There is no database"), ("empty", "holds no deployment")],
)
def test_a_refusal_is_one_line_and_changes_nothing(store, cause):
    invoke("admin member create ada")
    SqliteStore("empty.db").close()
    result = invoke(
        "admin rekey", AGENTCRON_STORE=f"sqlite:///{store}.db", AGENTCRON_SECRET_KEY=NEW_KEY
    )
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
    assert not Path("typo.db").exists()
    assert "ada" in invoke("admin member list").stdout
